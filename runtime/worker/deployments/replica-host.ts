import { ignore } from "../../base/deferred";
import { isClass, methodsOf, type UserMethod } from "../../contracts/actors/classes";
import type { HttpRequest } from "../../contracts/deployments/http";
import { troupeError } from "../../contracts/errors/errors";
import { trimHostFrames } from "../../contracts/errors/stack";
import { DEFAULT_NAMESPACE } from "../../contracts/names";
import { SystemMethod } from "../../contracts/system-methods";
import type { HostReport, ReplicaCommand, ReplicaHostSpec, StopReason } from "../../contracts/worker";
import { Frame, kindOf, valueFrame } from "../../rpc/frames";
import type { IncomingCall, ReplyChannel } from "../../rpc/incoming-call";
import { setAssignment } from "../../rpc/process-role";
import type { Probe } from "../../rpc/run";
import { userCodeFailed } from "../../rpc/user-errors";
import { Instance, type InstanceSpec } from "../actors/instance";
import { constructorOf, methodOf } from "../actors/user-class";
import type { Host, HostServices } from "../host";
import { Reporter } from "../reporter";
import { ActivityCounter } from "./activity-counter";
import { type ArgumentSnapshot, describeFailure, snapshotArguments } from "./failures";
import { toHttpResponse, toRequest } from "./http";

/**
 * Serves the calls and HTTP requests of one replica. At most `maxConcurrentQueries` run at once, however many callers
 * there are.
 *
 * A full replica does not queue a request. It hands the request back, and tells that caller when a slot is free. The
 * request can then go to whichever replica is free first, and does not die with this one. Health checks come as
 * commands over the runtime's own pipe to the worker, past all requests, so a full replica still answers them.
 */
export class ReplicaHost implements Host {
  readonly #instance: ReplicaInstance;
  readonly #reporter: Reporter;
  readonly #activity = new ActivityCounter(() => this.#reporter.touch());
  readonly #ongoing = new Map<IncomingCall, { startedMs: number; args: ArgumentSnapshot }>();
  /** Each caller that waits to hear of a free slot, with the last call that it got back. */
  readonly #waitingCallers = new Map<ReplyChannel, IncomingCall>();
  /** Stays 0 until the replica has started. */
  #limit = 0;
  #isSetUp = false;
  #isStopping = false;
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
    this.#instance = new ReplicaInstance(instanceSpec, (call, failure) => this.#finished(call, failure));
    this.#reporter = new Reporter(services, () => this.#report());
    setAssignment({ kind: "replica", application: spec.application, batchWatcher: this.#activity });
  }

  async start(): Promise<string[]> {
    const { code, userConfig, maxConcurrentQueries } = this.spec;
    const exported = await this.services.load(code);
    if (isExpressApp(exported)) {
      throw troupeError(
        "INVALID_TARGET",
        "it is an Express app, which takes (req, res). A deployment takes a Request and returns a Response.",
      );
    }
    const construct = isClass(exported) ? await constructorOf(this.spec, this.services) : () => asHandler(exported);
    await this.#instance.start(construct);
    if (userConfig !== undefined) await this.command({ kind: "reconfigure", userConfig });
    // Node takes a while to load its Request class, which the first request should not have to wait for.
    void Request;
    // The runtime times the first health check from this report, since a check that never yields cannot be timed here.
    this.#isSetUp = true;
    await this.services.report(this.#report());
    await this.command({ kind: "checkHealth" });
    this.#limit = maxConcurrentQueries;
    return methodsOf(this.#instance.object ?? {});
  }

  async command(command: ReplicaCommand): Promise<void> {
    const object = this.#instance.object as { reconfigure?: UserMethod; checkHealth?: UserMethod };
    switch (command.kind) {
      case "limit":
        this.#limit = command.maxConcurrentQueries;
        return this.#announceFreeSlot();
      case "checkHealth": {
        const check = this.#lastHealthCheck.then(() => runHook("checkHealth", () => object.checkHealth?.()));
        this.#lastHealthCheck = check.catch(ignore);
        return check;
      }
      case "reconfigure":
        if (!object.reconfigure) {
          throw troupeError("METHOD_NOT_FOUND", "it has a userConfig, but no reconfigure(config) method to take it.");
        }
        return runHook("reconfigure", () => object.reconfigure?.(command.userConfig));
    }
  }

  receive(call: IncomingCall): void {
    if (call.method === SystemMethod.inspect) return call.resolve(this.#instance.inspect());
    // The closed mailbox hands the call back or fails it, according to the reason for the stop.
    if (this.#isStopping) return this.#instance.mailbox.post(call);
    if (this.#ongoing.size >= this.#limit) {
      this.#waitingCallers.set(call.replyChannel, call);
      return call.giveUp(Frame.busy);
    }
    this.#ongoing.set(call, { startedMs: performance.now(), args: snapshotArguments(call) });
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
    await this.services.report(this.#report());
  }

  abandon(): void {
    this.#instance.abandon();
    this.#reporter.stop();
  }

  /** Frees a request's slot, once. `failure` is the answer of a request that ran and failed. */
  #finished(call: IncomingCall, failure: Uint8Array | "refused" | undefined): void {
    const ongoing = this.#ongoing.get(call);
    if (!ongoing) return;
    this.#ongoing.delete(call);
    const { startedMs, args } = ongoing;
    const describe =
      failure instanceof Uint8Array
        ? () => describeFailure(call, failure, args, this.#instance.serverErrors.get(call))
        : undefined;
    this.#activity.finished(performance.now() - startedMs, failure !== undefined, describe);
    // A failed request is often the last thing that a process does.
    if (describe) this.#reporter.hurry();
    if (this.#waitingCallers.size > 0) this.#announceFreeSlot();
  }

  #announceFreeSlot(): void {
    for (const [replyChannel, call] of this.#waitingCallers) replyChannel.reply(call, valueFrame(Frame.free, 0));
    this.#waitingCallers.clear();
  }

  #report(): HostReport {
    const activity = { ...this.#activity.take(this.#ongoing.size, 0), isSetUp: this.#isSetUp };
    return { mailbox: this.#ongoing.size, activity };
  }
}

/** An instance that also answers HTTP requests, through its `fetch` method. */
class ReplicaInstance extends Instance {
  /** The statuses of 500 or more that the handler returned. Those requests count as failed, although nothing was thrown. */
  readonly serverErrors = new WeakMap<IncomingCall, number>();

  constructor(
    spec: InstanceSpec,
    private readonly onFinish: (call: IncomingCall, failure: Uint8Array | undefined) => void,
  ) {
    super(spec);
  }

  override perform(call: IncomingCall, isSynchronous: boolean): unknown {
    return call.method === SystemMethod.http ? this.#serveHttp(call) : super.perform(call, isSynchronous);
  }

  override finish(call: IncomingCall, frame: Uint8Array): void {
    const hasFailed = !call.isCancelled && (kindOf(frame) === Frame.error || this.serverErrors.has(call));
    super.finish(call, frame);
    this.onFinish(call, hasFailed ? frame : undefined);
  }

  async #serveHttp(call: IncomingCall): Promise<unknown> {
    try {
      const handler = methodOf(this.object as object, "fetch", this.spec.label);
      const value = await handler.call(this.object, toRequest(call));
      if (value instanceof Response && value.status >= 500) this.serverErrors.set(call, value.status);
      return await toHttpResponse(value, call);
    } catch (error) {
      // The client gets only the message; the stack belongs in the log.
      const [method, url] = call.args as HttpRequest;
      trimHostFrames(error);
      if (!call.isCancelled) console.error("%s %s failed:", method, url, error);
      throw error;
    }
  }
}

function isExpressApp(exported: unknown): boolean {
  return typeof exported === "function" && "listen" in exported && "handle" in exported;
}

/** An exported object is served as it is, and a function as the `fetch` method of an object. */
function asHandler(exported: unknown): object {
  return typeof exported === "function" ? { fetch: exported } : (exported as object);
}

async function runHook(name: string, hook: () => unknown): Promise<void> {
  try {
    await hook();
  } catch (error) {
    throw userCodeFailed("ACTOR_DIED", name, error);
  }
}
