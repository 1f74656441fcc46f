import { once } from "node:events";
import { existsSync, mkdirSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { settlesWithin } from "../base/deferred";
import { REPLICA_ADDRESS } from "../contracts/system-methods";
import type { CodeRef } from "../contracts/target";
import type { HandleRef } from "../contracts/values/handle-ref";
import {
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
import { loadExport } from "../sdk/bundles";
import { homeClient } from "../sdk/connect";
import { writeFileAtomicSync } from "../storage/atomic-file";
import { BUNDLE_FILE, PORTABLE_FILE, type Workspace } from "../storage/workspace";
import { ActorHost } from "./actors/actor-host";
import { FamilyHost } from "./actors/family-host";
import { describeExport } from "./actors/user-class";
import { BatcherHost } from "./batchers/batcher-host";
import { ReplicaHost } from "./deployments/replica-host";
import type { Host, HostServices } from "./host";
import { closeInspector, openInspector } from "./inspection";
import { endWithOwner } from "./owner";
import { PoolHost } from "./pool/pool-host";

const GOODBYE_MS = 1000;

/** A process that hosts actors for the runtime, and takes calls to them directly from their callers. */
export class Worker implements WorkerApi {
  readonly #hosts = new Map<string, Host>();
  readonly #callers = new Set<Peer>();
  readonly #supervisor: Peer;
  readonly #listening: Promise<unknown>;

  constructor(
    private readonly workspace: Workspace,
    private readonly socket: string,
  ) {
    this.#supervisor = new Peer({ fd: SUPERVISOR_FD }, { onCall: answerFrom(this), onClose: endWithOwner });
    const onCall = (call: IncomingCall): void => this.#deliver(call);
    const onProbe = (call: IncomingCall, probe: unknown): void => this.#hostOf(call)?.probe?.(call, probe as Probe);
    const server = createServer({ pauseOnConnect: true }, (accepted) => {
      const peer: Peer = new Peer(
        { accepted },
        { revive, onCall, onProbe, onClose: () => void this.#callers.delete(peer) },
      );
      this.#callers.add(peer);
    });
    this.#listening = once(server.listen(socket), "listening");
    // If user code ends the process, the calls that had finished still get their answers.
    process.on("exit", () => {
      if ([...this.#hosts.values()].some((host) => host.onProcessExit?.())) this.#sayGoodbye();
      Channel.flushAll();
    });
  }

  setUp({ env, cwd }: WorkerSetup): Promise<void> {
    for (const [name, value] of Object.entries(env)) {
      if (value === undefined) Reflect.deleteProperty(process.env, name);
      else process.env[name] = value;
    }
    // A node of a cluster may not have the caller's folder.
    if (cwd !== undefined && (clusterRelay() === undefined || existsSync(cwd))) process.chdir(cwd);
    return Promise.resolve();
  }

  async describe(code: CodeRef): Promise<ExportDescription> {
    return describeExport(await this.#load(code));
  }

  async create(spec: HostSpec, start: StartInfo): Promise<string[]> {
    const { address } = spec;
    const host = hostFor(spec, {
      start,
      socket: this.socket,
      revive,
      load: (code) => this.#load(code),
      report: async (report) => {
        if (this.#hosts.get(address) === host) await this.#supervisor.request("report", address, report);
      },
    });
    this.#hosts.set(address, host);
    try {
      const methods = await host.start();
      await this.#listening;
      return methods;
    } finally {
      // It may have been removed while it started, and have acquired more since.
      if (this.#hosts.get(address) !== host) host.abandon();
    }
  }

  async command(address: string, command: ReplicaCommand): Promise<void> {
    await this.#hosts.get(address)?.command?.(command);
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

  readonly openInspector = openInspector;
  readonly closeInspector = closeInspector;

  async leave(): Promise<void> {
    this.#sayGoodbye();
    for (const { channel } of this.#callers) channel.end();
    await settlesWithin(Promise.all([...this.#callers].map(({ whenClosed }) => whenClosed)), GOODBYE_MS);
    process.exit(0);
  }

  #sayGoodbye(): void {
    for (const { channel } of this.#callers) channel.send(valueFrame(Frame.goodbye, 0));
  }

  #deliver(call: IncomingCall): void {
    const host = this.#hostOf(call);
    if (host) host.receive(call);
    else call.giveUp(Frame.returned);
  }

  #hostOf({ address }: IncomingCall): Host | undefined {
    return address === REPLICA_ADDRESS ? this.#hosts.values().next().value : this.#hosts.get(address);
  }

  async #load(code: CodeRef): Promise<unknown> {
    const folder = this.workspace.bundleFolder(code.bundle);
    if (clusterRelay() === undefined) return loadExport(join(folder, BUNDLE_FILE), code);
    // The workers of one allocation share what they have fetched.
    const path = join(folder, PORTABLE_FILE);
    if (!existsSync(path)) {
      const fetched = (await this.#supervisor.request("bundle", code.bundle)) as Awaited<
        ReturnType<SupervisorApi["bundle"]>
      >;
      mkdirSync(folder, { recursive: true });
      writeFileAtomicSync(`${path}.map`, fetched.sourceMap, { sync: false });
      writeFileAtomicSync(path, fetched.code, { sync: false });
    }
    return loadExport(path, code);
  }
}

function revive(ref: HandleRef): unknown {
  trackRuns();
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
