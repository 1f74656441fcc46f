import { existsSync, mkdirSync } from "node:fs";
import type { Socket } from "node:net";
import { join } from "node:path";
import { systemClock } from "../base/clock";
import { settlesWithin } from "../base/deferred";
import type { SocketDelivery } from "../contracts/actors/socket-traffic";
import { REPLICA_ADDRESS } from "../contracts/system-methods";
import type { CodeRef } from "../contracts/target";
import type { HandleRef } from "../contracts/values/handle-ref";
import {
  type CodeUse,
  type ExportDescription,
  type HostSpec,
  type ReplicaCommand,
  type StartInfo,
  type StopReason,
  SUPERVISOR_FD,
  type SupervisorApi,
  type WorkerApi,
  type WorkerSetup,
} from "../contracts/worker";
import { Channel } from "../rpc/channel";
import { Frame, valueFrame } from "../rpc/frames";
import type { IncomingCall } from "../rpc/incoming-call";
import { answerFrom, Peer } from "../rpc/peer";
import { clusterRelay } from "../rpc/process-role";
import { type Probe, trackRuns } from "../rpc/run";
import { SocketListener } from "../rpc/socket-listener";
import { homeClient, loadExport } from "../sdk/hosting";
import { writeFileAtomicSync } from "../storage/atomic-file";
import { BUNDLE_FILE, PORTABLE_FILE, type Workspace } from "../storage/workspace";
import { ActorHost } from "./actors/actor-host";
import { FamilyHost } from "./actors/family-host";
import { describeExport } from "./actors/user-class";
import { BatcherHost } from "./batchers/batcher-host";
import type { Deployable } from "./deployments/load-deployable";
import { ReplicaHost } from "./deployments/replica-host";
import { endWithSupervisor } from "./end-with-supervisor";
import type { Host, HostServices } from "./host";
import { closeInspector, openInspector } from "./inspector";
import { outliveStopSignals } from "./outlive-stop-signals";
import { PoolHost } from "./pool/pool-host";
import { untilIdle } from "./until-idle";

/** How long a worker that is leaving waits for its last frames to be written. */
const GOODBYE_MS = 1000;

/**
 * A process that hosts actors for the runtime. User code runs here, and never in the runtime. The runtime calls the
 * methods of `WorkerApi` over a pipe of its own, and callers connect to the worker's socket directly.
 */
export class Worker implements WorkerApi {
  /** By address. */
  readonly #hosts = new Map<string, Host>();
  readonly #callers = new Set<Peer>();
  readonly #supervisor: Peer;
  readonly #listener: SocketListener;
  #deployable: Promise<Deployable> | undefined;

  constructor(
    private readonly workspace: Workspace,
    private readonly socket: string,
  ) {
    this.#supervisor = new Peer({ fd: SUPERVISOR_FD }, { onCall: answerFrom(this), onClose: endWithSupervisor });
    this.#listener = new SocketListener(socket, { pauseOnConnect: true }, (accepted) => this.#accept(accepted));
    // A worker that cannot listen is of no use, so the failure is left to end it.
    void this.listen();
    if (clusterRelay() !== undefined) this.#listener.keepListening();
    // If user code ends the process, the calls that had finished still get their answers.
    process.on("exit", () => {
      const mayReturnCalls = [...this.#hosts.values()].some((host) => host.onProcessExit?.() === "goodbye");
      if (mayReturnCalls) this.#sayGoodbye();
      Channel.flushAll();
    });
  }

  setUp({ env, cwd, outlivesStopSignals }: WorkerSetup): Promise<void> {
    if (outlivesStopSignals) outliveStopSignals(() => this.#ask("isSignalled"));
    for (const [name, value] of Object.entries(env)) {
      if (value === undefined) Reflect.deleteProperty(process.env, name);
      else process.env[name] = value;
    }
    // A node of a cluster may not have the caller's folder.
    if (cwd !== undefined && (clusterRelay() === undefined || existsSync(cwd))) process.chdir(cwd);
    return Promise.resolve();
  }

  listen(): Promise<void> {
    return this.#listener.listen();
  }

  async describe(code: CodeRef, use: CodeUse): Promise<ExportDescription> {
    const exported = use === "replica" ? (await this.#loadDeployable(code)).exported : await this.#load(code);
    return describeExport(exported);
  }

  async create(spec: HostSpec, start: StartInfo): Promise<string[]> {
    const { address } = spec;
    const host = hostFor(spec, {
      start,
      socket: this.socket,
      clock: systemClock,
      revive,
      socketKeeper: {
        resume: (stored) => this.#ask("resumeSockets", address, stored),
        carryOut: (output) => this.#ask("carryOut", address, output),
      },
      load: (code) => this.#load(code),
      loadDeployable: (code) => this.#loadDeployable(code),
      partFromCallers: () => this.#partFromCallers(),
      report: async (report) => {
        if (this.#hosts.get(address) === host) await this.#ask("report", address, report);
      },
    });
    this.#hosts.set(address, host);
    try {
      const methods = await host.start();
      // The socket may have been removed while this worker waited as a spare.
      await this.listen();
      return methods;
    } finally {
      // If the host was removed while it started, it has been abandoned once, but its start may have acquired more
      // since.
      if (this.#hosts.get(address) !== host) host.abandon();
    }
  }

  async command(address: string, command: ReplicaCommand): Promise<unknown> {
    return await this.#hosts.get(address)?.command?.(command);
  }

  deliver(address: string, delivery: SocketDelivery): Promise<void> {
    this.#hosts.get(address)?.deliver?.(delivery);
    return Promise.resolve();
  }

  async stop(address: string, reason: StopReason): Promise<void> {
    const host = this.#hosts.get(address);
    await host?.stop(reason);
    if (this.#hosts.get(address) === host) await this.remove(address);
  }

  remove(address: string): Promise<void> {
    this.#hosts.get(address)?.abandon();
    this.#hosts.delete(address);
    return Promise.resolve();
  }

  ping(): Promise<void> {
    return Promise.resolve();
  }

  readonly openInspector = openInspector;
  readonly closeInspector = closeInspector;

  async leave(): Promise<void> {
    await this.#partFromCallers();
    process.exit(0);
  }

  #ask<M extends keyof SupervisorApi>(method: M, ...args: Parameters<SupervisorApi[M]>): ReturnType<SupervisorApi[M]> {
    return this.#supervisor.request(method, ...args) as ReturnType<SupervisorApi[M]>;
  }

  async #partFromCallers(): Promise<void> {
    this.#sayGoodbye();
    for (const { channel } of this.#callers) channel.end();
    const closed = [...this.#callers].map(({ whenClosed }) => whenClosed);
    // An exit drops whatever output has not fitted into the pipes yet.
    const printed = [process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write("", done)));
    await settlesWithin(Promise.all([...closed, ...printed]), GOODBYE_MS);
  }

  #accept(accepted: Socket): void {
    const peer: Peer = new Peer(
      { accepted },
      {
        revive,
        onCall: (call) => this.#receive(call),
        onProbe: (call, probe) => this.#hostOf(call)?.probe?.(call, probe as Probe),
        onClose: () => this.#callers.delete(peer),
      },
    );
    this.#callers.add(peer);
  }

  #sayGoodbye(): void {
    for (const { channel } of this.#callers) channel.send(valueFrame(Frame.goodbye, 0));
  }

  #receive(call: IncomingCall): void {
    const host = this.#hostOf(call);
    if (host) host.receive(call);
    else call.giveUp(Frame.returned);
  }

  #hostOf({ address }: IncomingCall): Host | undefined {
    // A request does not name its replica, and a replica has its worker to itself.
    return address === REPLICA_ADDRESS ? this.#hosts.values().next().value : this.#hosts.get(address);
  }

  async #load(code: CodeRef): Promise<unknown> {
    return loadExport(await this.#bundlePath(code), code);
  }

  /** A replica has its worker to itself, and that worker may have loaded the code already, to describe it. */
  #loadDeployable(code: CodeRef): Promise<Deployable> {
    const load = async (): Promise<Deployable> => {
      // This brings in node:http, which other workers need not wait for.
      const { loadDeployable } = await import("./deployments/load-deployable");
      return loadDeployable(await this.#bundlePath(code), code, {
        catchesThrows: true,
        untilIdle: (signal) => untilIdle((isHeld) => this.#hold(isHeld), signal),
      });
    };
    this.#deployable ??= load();
    return this.#deployable;
  }

  /** Sets whether the worker's own connections keep the process alive. */
  #hold(isHeld: boolean): void {
    this.#listener.hold(isHeld);
    for (const { channel } of [this.#supervisor, ...this.#callers]) channel.hold(isHeld);
  }

  /** On a cluster, this fetches the bundle first. */
  async #bundlePath(code: CodeRef): Promise<string> {
    const folder = this.workspace.bundleFolder(code.bundle);
    if (clusterRelay() === undefined) return join(folder, BUNDLE_FILE);
    // The workers of one allocation share what they have fetched.
    const path = join(folder, PORTABLE_FILE);
    if (!existsSync(path)) {
      const fetched = await this.#ask("bundle", code.bundle);
      mkdirSync(folder, { recursive: true });
      // The code is written last, since other workers take it as the sign that both files are there.
      writeFileAtomicSync(`${path}.map`, fetched.sourceMap, { sync: false });
      writeFileAtomicSync(path, fetched.code, { sync: false });
    }
    return path;
  }
}

function revive(ref: HandleRef): unknown {
  // Code that is given a handle can make calls without importing the SDK, and those calls may form a deadlock.
  if (ref.kind !== "value") trackRuns();
  return homeClient().handle(ref);
}

function hostFor(spec: HostSpec, services: HostServices): Host {
  switch (spec.role) {
    case "actor":
      return new ActorHost(spec, services);
    case "family":
      return new FamilyHost(spec, services);
    case "replica":
      return new ReplicaHost(spec, services);
    case "pool":
      return new PoolHost(spec, services);
    case "batcher":
      return new BatcherHost(spec, services);
  }
}
