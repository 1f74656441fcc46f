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
import { Activity } from "./activity-counter";
import { argumentsOf, failureOf } from "./failures";
import { toHttpResponse, toRequest } from "./http";

/** Serves the calls and HTTP requests of one replica, up to its limit, however many callers it has. */
export class ReplicaHost implements Host {
  readonly #instance: Replica;
  readonly #reporter: Reporter;
  readonly #activity = new Activity(() => this.#reporter.touch());
  readonly #ongoing = new Map<IncomingCall, { startedMs: number; args: ReturnType<typeof argumentsOf> }>();
  /** The callers that were turned away, and wait to hear of a free slot. */
  readonly #refused = new Map<ReplyChannel, IncomingCall>();
  #limit = 0;
  #isStopping = false;
  /** Health checks have a slot of their own, so a replica at its limit still answers them. */
  #healthSlot: Promise<unknown> = Promise.resolve();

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
    this.#instance = new Replica(instanceSpec, (call, failure) => this.#finished(call, failure));
    this.#reporter = new Reporter(services, () => this.#report());
    setAssignment({ kind: "replica", application: spec.application, batchWatcher: this.#activity });
  }

  async start(): Promise<string[]> {
    const { code, userConfig, maxConcurrentQueries } = this.spec;
    const exported = await this.services.load(code);
    if (typeof exported === "function" && "listen" in exported && "handle" in exported) {
      throw troupeError(
        "INVALID_TARGET",
        "it is an Express app, which takes (req, res). A deployment takes a Request and returns a Response.",
      );
    }
    const object = (): object => (typeof exported === "function" ? { fetch: exported } : (exported as object));
    await this.#instance.start(isClass(exported) ? await constructorOf(this.spec, this.services) : object);
    if (userConfig !== undefined) await this.command({ kind: "reconfigure", userConfig });
    await this.command({ kind: "checkHealth" });
    this.#limit = maxConcurrentQueries;
    // Node takes a while to load its Request class, which the first request should not have to wait for.
    void Request;
    await this.services.report(this.#report());
    return methodsOf(this.#instance.object ?? {});
  }

  async command(command: ReplicaCommand): Promise<void> {
    const object = this.#instance.object as { reconfigure?: UserMethod; checkHealth?: UserMethod };
    const hook = async (name: string, run: () => unknown): Promise<void> => {
      try {
        await run();
      } catch (error) {
        throw userCodeFailed("ACTOR_DIED", name, error);
      }
    };
    if (command.kind === "limit") {
      this.#limit = command.maxConcurrentQueries;
      this.#announceRoom();
    } else if (command.kind === "checkHealth") {
      const check = this.#healthSlot.then(() => hook("checkHealth", () => object.checkHealth?.()));
      this.#healthSlot = check.catch(ignore);
      await check;
    } else if (object.reconfigure) await hook("reconfigure", () => object.reconfigure?.(command.userConfig));
    else throw troupeError("METHOD_NOT_FOUND", "it has a userConfig, but no reconfigure(config) method to take it.");
  }

  receive(call: IncomingCall): void {
    if (call.method === SystemMethod.inspect) return call.resolve(this.#instance.inspect());
    if (this.#isStopping) return this.#instance.mailbox.post(call);
    if (this.#ongoing.size >= this.#limit) {
      this.#refused.set(call.replyChannel, call);
      return call.giveUp(Frame.busy);
    }
    this.#ongoing.set(call, { startedMs: performance.now(), args: argumentsOf(call) });
    this.#reporter.touch();
    this.#instance.mailbox.post(call);
    // The mailbox may have refused it without running it.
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

  /** `failure` is the answer of a request that failed. */
  #finished(call: IncomingCall, failure: Uint8Array | "refused" | undefined): void {
    const { startedMs, args } = this.#ongoing.get(call) ?? {};
    if (startedMs === undefined) return;
    this.#ongoing.delete(call);
    const describe = failure instanceof Uint8Array ? () => failureOf(call, failure, args) : undefined;
    this.#activity.finished(performance.now() - startedMs, failure !== undefined, describe);
    if (this.#refused.size > 0) this.#announceRoom();
  }

  #announceRoom(): void {
    for (const [replyChannel, call] of this.#refused) replyChannel.reply(call, valueFrame(Frame.free, 0));
    this.#refused.clear();
  }

  #report(): HostReport {
    return { mailbox: this.#ongoing.size, activity: this.#activity.take(this.#ongoing.size) };
  }
}

/** An instance that also answers HTTP requests, through its `fetch` method. */
class Replica extends Instance {
  readonly #serverErrors = new WeakSet<IncomingCall>();

  constructor(
    spec: InstanceSpec,
    private readonly onFinish: (call: IncomingCall, failure: Uint8Array | undefined) => void,
  ) {
    super(spec);
  }

  override perform(call: IncomingCall, isSynchronous: boolean): unknown {
    return call.method === SystemMethod.http ? this.#answer(call) : super.perform(call, isSynchronous);
  }

  override finish(call: IncomingCall, frame: Uint8Array): void {
    const hasFailed = !call.isCancelled && (kindOf(frame) === Frame.error || this.#serverErrors.has(call));
    super.finish(call, frame);
    this.onFinish(call, hasFailed ? frame : undefined);
  }

  async #answer(call: IncomingCall): Promise<unknown> {
    try {
      const value = await methodOf(this.object as object, "fetch", this.spec.label).call(this.object, toRequest(call));
      if (value instanceof Response && value.status >= 500) this.#serverErrors.add(call);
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
