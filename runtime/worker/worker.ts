import { once } from "node:events";
import { createServer } from "node:net";
import { join } from "node:path";
import { Frame, valueFrame } from "../io/frames";
import { answerFrom, type IncomingCall, Peer } from "../io/peer";
import { BUNDLE_FILE, type Workspace } from "../io/workspace";
import { deferred, settlesWithin } from "../protocol/deferred";
import type { HandleRef } from "../protocol/handle-ref";
import type { CodeRef } from "../protocol/target";
import type { ExportDescription, HostSpec, StopReason, WorkerApi, WorkerSetup } from "../protocol/worker";
import { SUPERVISOR_FD } from "../protocol/worker";
import { homeClient } from "../sdk/connect";
import { ActorHost } from "./actors/actor-host";
import { describeExport } from "./actors/instance";
import { BatcherHost } from "./data/batcher-host";
import { ReplicaHost } from "./deployments/replica-host";
import type { Host, HostServices } from "./host";
import { loadExport } from "./loader";
import { endWithOwner } from "./owner";

const GOODBYE_MS = 1000;

/** A process that hosts actors for the runtime, and takes calls to them directly from their callers. */
export class Worker implements WorkerApi {
  readonly #hosts = new Map<string, Host>();
  readonly #callers = new Map<Peer, Promise<void>>();
  readonly #supervisor: Peer;
  readonly #listening: Promise<unknown>;

  constructor(
    private readonly workspace: Workspace,
    socketPath: string,
  ) {
    this.#supervisor = new Peer({ fd: SUPERVISOR_FD }, { onCall: answerFrom(this), onClose: endWithOwner });
    const server = createServer({ pauseOnConnect: true }, (accepted) => {
      const closed = deferred();
      const onClose = (): void => {
        this.#callers.delete(peer);
        closed.resolve();
      };
      const peer = new Peer({ accepted }, { revive, onCall: (call) => this.#deliver(call), onClose });
      this.#callers.set(peer, closed.promise);
    });
    this.#listening = once(server.listen(socketPath), "listening");
    // If user code ends the process, the calls that had finished still get their answers.
    process.on("exit", () => this.#callers.forEach((_, peer) => peer.channel.flush()));
  }

  setUp({ env }: WorkerSetup): Promise<void> {
    Object.assign(process.env, env);
    return Promise.resolve();
  }

  async describe(code: CodeRef): Promise<ExportDescription> {
    return describeExport(await this.#load(code));
  }

  async create(spec: HostSpec): Promise<string[]> {
    const host = await startHost(spec, {
      workspace: this.workspace,
      revive,
      load: (code) => this.#load(code),
      report: async (report) => void (await this.#supervisor.request("report", spec.address, report)),
    });
    this.#hosts.set(spec.address, host);
    await this.#listening;
    return host.methods;
  }

  async stop(address: string, reason: StopReason): Promise<void> {
    const host = this.#hosts.get(address);
    await host?.stop(reason);
    if (this.#hosts.get(address) === host) this.#hosts.delete(address);
  }

  remove(address: string): Promise<void> {
    this.#hosts.get(address)?.abandon();
    this.#hosts.delete(address);
    return Promise.resolve();
  }

  async leave(): Promise<void> {
    for (const { channel } of this.#callers.keys()) {
      channel.send(valueFrame(Frame.goodbye, 0));
      channel.end();
    }
    await settlesWithin(Promise.all(this.#callers.values()), GOODBYE_MS);
    process.exit(0);
  }

  #deliver(call: IncomingCall): void {
    const host = this.#hosts.get(call.address);
    if (host) host.receive(call);
    else call.giveUp(Frame.returned);
  }

  #load(code: CodeRef): Promise<unknown> {
    return loadExport(join(this.workspace.bundleFolder(code.bundle), BUNDLE_FILE), code);
  }
}

function revive(ref: HandleRef): unknown {
  return homeClient().handle(ref);
}

function startHost(spec: HostSpec, services: HostServices): Promise<Host> {
  switch (spec.role) {
    case "actor":
      return ActorHost.start(spec, services);
    case "replica":
      return ReplicaHost.startReplica(spec, services);
    case "batcher":
      return BatcherHost.start(spec, services);
  }
}
