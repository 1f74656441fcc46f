import { setTimeout as sleep } from "node:timers/promises";
import { ignore } from "../../base/deferred";
import { isClass, methodsOf, type UserMethod } from "../../contracts/actors/classes";
import type { HttpRequest } from "../../contracts/deployments/http";
import type { HttpTraits } from "../../contracts/deployments/metrics";
import { troupeError } from "../../contracts/errors/errors";
import { DEFAULT_NAMESPACE } from "../../contracts/names";
import { SystemMethod } from "../../contracts/system-methods";
import { resolveArguments } from "../../contracts/values/argument-resolver";
import type {
  ClosedConnections,
  HostReport,
  ReplicaCommand,
  ReplicaHostSpec,
  StopReason,
} from "../../contracts/worker";
import { Frame, valueFrame } from "../../rpc/frames";
import type { IncomingCall, ReplyChannel } from "../../rpc/incoming-call";
import { setAssignment } from "../../rpc/process-role";
import type { Probe } from "../../rpc/run";
import { userCodeFailed } from "../../rpc/user-errors";
import type { Host, HostServices } from "../host";
import { Reporter } from "../reporter";
import { ActivityCounter } from "./activity-counter";
import { describeFailure, snapshotArguments } from "./failures";
import { httpTraitsOf } from "./http-traits";
import { ReplicaInstance, tooManyConnections } from "./replica-instance";
import type { NodeServer } from "./servers/node-server";
import { Slots } from "./slots";

/** How long clients get to answer the notice of a restart, before their connections are cut. */
const RESTART_NOTICE_MS = 1000;
const RESTART_POLL_MS = 10;

/**
 * Serves the calls and HTTP requests of one replica. At most `maxConcurrentQueries` run at once, however many callers
 * there are. `Slots` says what counts apart from those.
 *
 * A full replica does not queue a request. It hands the request back, and tells that caller when a slot is free. The
 * request can then go to whichever replica is free first, and does not die with this one. Health checks come as
 * commands over the runtime's own pipe to the worker, past all requests, so a full replica still answers them.
 */
export class ReplicaHost implements Host {
  readonly #instance: ReplicaInstance;
  readonly #reporter: Reporter;
  readonly #activity = new ActivityCounter(() => this.#reporter.touch());
  readonly #slots = new Slots(() => this.#announceFreeSlot());
  /** Each caller that waits to hear of a free slot, with the last call that it got back. */
  readonly #waitingCallers = new Map<ReplyChannel, IncomingCall>();
  /** Known once the constructor, `onStart` and the first `reconfigure` are over. */
  #httpTraits: HttpTraits | undefined;
  #isStopping = false;
  #hasClosedConnections = false;
  /** Health checks run one at a time, each after this promise. */
  #lastHealthCheck: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly spec: ReplicaHostSpec,
    private readonly services: HostServices,
  ) {
    const instanceSpec = {
      label: spec.deployment,
      namespace: DEFAULT_NAMESPACE,
      rules: { maxConcurrency: Infinity },
      ...services.start,
    };
    this.#instance = new ReplicaInstance(instanceSpec, this.#slots, (call, failure) => this.#finished(call, failure));
    this.#reporter = new Reporter(services, () => this.#report());
    setAssignment({ kind: "replica", application: spec.application, batchWatcher: this.#activity });
  }

  async start(): Promise<string[]> {
    const { code, userConfig, limits } = this.spec;
    const deployable = await this.services.loadDeployable(code);
    const { exported, server } = deployable;
    await runHook("the server's start", () => server?.start());
    this.#instance.server = server;
    await this.#instance.start(await this.#constructorOf(exported));
    if (userConfig !== undefined) await this.command({ kind: "reconfigure", userConfig });
    // Node takes a while to load its Request class, which the first request should not have to wait for.
    if (!server) void Request;
    // The runtime times the first health check from this report, since a check that never yields cannot be timed here.
    this.#httpTraits = httpTraitsOf(this.#instance.object ?? {}, deployable);
    await this.services.report(this.#report());
    await this.command({ kind: "checkHealth" });
    this.#slots.setLimits(limits);
    return methodsOf(this.#instance.object ?? {});
  }

  async command(command: ReplicaCommand): Promise<unknown> {
    const object = this.#instance.object as { reconfigure?: UserMethod; checkHealth?: UserMethod };
    switch (command.kind) {
      case "limit":
        return this.#slots.setLimits(command.limits);
      case "checkHealth": {
        this.#instance.server?.checkHealth();
        const check = this.#lastHealthCheck.then(() => runHook("checkHealth", () => object.checkHealth?.()));
        this.#lastHealthCheck = check.catch(ignore);
        return check;
      }
      case "reconfigure":
        if (!object.reconfigure) {
          throw troupeError("METHOD_NOT_FOUND", "it has a userConfig, but no reconfigure(config) method to take it.");
        }
        return runHook("reconfigure", () => object.reconfigure?.(command.userConfig));
      case "closeConnections":
        return this.#closeConnections();
    }
  }

  receive(call: IncomingCall): void {
    if (call.method === SystemMethod.inspect) return call.resolve(this.#instance.inspect());
    // The closed mailbox hands the call back or fails it, according to the reason for the stop.
    if (this.#isStopping) return this.#instance.mailbox.post(call);
    const slots = this.#slots;
    if (!slots.hasFreeSlot) {
      this.#waitingCallers.set(call.replyChannel, call);
      return call.giveUp(Frame.busy);
    }
    if (!slots.hasRoomForConnection && asksForUpgrade(call)) {
      return call.reject(tooManyConnections(this.spec.deployment, slots.limits.maxConnections));
    }
    slots.admit(call, { startedMs: performance.now(), args: snapshotArguments(call) });
    this.#reporter.touch();
    this.#instance.mailbox.post(call);
    // The mailbox may have refused the call without running it.
    if (call.isAnswered) this.#finished(call, "refused");
  }

  probe(call: IncomingCall, probe: Probe): void {
    this.#instance.mailbox.probe(call, probe);
  }

  async stop(reason: StopReason): Promise<void> {
    this.#isStopping = true;
    this.#instance.mailbox.close(reason);
    await this.#instance.stop();
    const { server } = this.#instance;
    if (server) await this.#stopServer(server);
    else await this.services.report(this.#report());
  }

  abandon(): void {
    this.#instance.abandon();
    this.#reporter.stop();
  }

  /** An exported object is served as it is, and a function as the `fetch` method of an object. */
  async #constructorOf(exported: unknown): Promise<() => object> {
    if (!isClass(exported)) return () => (typeof exported === "function" ? { fetch: exported } : (exported as object));
    const args = await resolveArguments(this.spec.args, this.services.revive, "runtime");
    return () => new exported(...args);
  }

  /** Frees a call's place, once. `failure` is the answer of a call that ran and failed. */
  #finished(call: IncomingCall, failure: Uint8Array | "refused" | undefined): void {
    const served = this.#slots.get(call);
    if (!served) return;
    const { startedMs, releasedMs } = served;
    const describe = failure instanceof Uint8Array ? () => describeFailure(call, failure, served) : undefined;
    this.#activity.finished((releasedMs ?? performance.now()) - startedMs, failure !== undefined, describe);
    this.#slots.remove(call);
    if (releasedMs !== undefined) this.#reporter.touch();
    if (this.#hasClosedConnections) this.#instance.stopWaitingForAnswered();
    // A failed request is often the last thing that a process does.
    if (describe) this.#reporter.hurry();
  }

  #announceFreeSlot(): void {
    if (this.#waitingCallers.size === 0) return;
    for (const [replyChannel, call] of this.#waitingCallers) replyChannel.reply(call, valueFrame(Frame.free, 0));
    this.#waitingCallers.clear();
  }

  /** Ends the connections and streams that have outlasted the grace period, so that the stop can go on. */
  async #closeConnections(): Promise<ClosedConnections> {
    const slots = this.#slots;
    const streams = [...slots.requests].filter(([call]) => call.isStreaming);
    const open = [...slots.connections, ...streams];
    const warned = open.filter(([, served]) => served.announceRestart?.()).map(([call]) => call);
    const deadlineMs = performance.now() + RESTART_NOTICE_MS;
    while (warned.some((call) => !call.isAnswered) && performance.now() < deadlineMs) await sleep(RESTART_POLL_MS);

    const message = `A replica of "${this.spec.deployment}" was stopped, and this call had outlasted gracefulShutdownTimeoutS.`;
    for (const [call] of open) {
      call.reject(troupeError("ACTOR_DIED", message));
      call.abort();
    }
    // A handler that takes no notice of the abort must not keep the close hooks from running.
    this.#hasClosedConnections = true;
    this.#instance.stopWaitingForAnswered();
    return { closed: warned.length, cutOff: open.length - warned.length };
  }

  /** The server's own handlers of SIGTERM come last, since they commonly end the process. */
  async #stopServer(server: NodeServer): Promise<void> {
    await server.close().catch((error: unknown) => console.error(`${this.spec.deployment}: closing threw`, error));
    if (!server.hasSignalHandlers) return this.services.report(this.#report());
    // A later report would take `mayExit` back.
    this.#reporter.stop();
    await this.services.report({ ...this.#report(), mayExit: true });
    await this.services.partFromCallers();
    await server.signalStop();
  }

  #report(): HostReport {
    const { requests, connections } = this.#slots;
    const activity = { ...this.#activity.take(requests.size, connections.size), httpTraits: this.#httpTraits };
    return { mailbox: requests.size, activity };
  }
}

function asksForUpgrade({ method, args }: IncomingCall): boolean {
  const [, , , body] = args as HttpRequest;
  return method === SystemMethod.http && body === "upgrade";
}

async function runHook(name: string, hook: () => unknown): Promise<void> {
  try {
    await hook();
  } catch (error) {
    throw userCodeFailed("ACTOR_DIED", name, error);
  }
}
