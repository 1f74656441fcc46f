import { ignore } from "../../base/deferred";
import { isClass, type UserMethod } from "../../contracts/actors/classes";
import { troupeError } from "../../contracts/errors/errors";
import { SystemMethod } from "../../contracts/system-methods";
import { type CodeRef, formatTarget } from "../../contracts/target";
import type { PoolHostSpec, StopReason } from "../../contracts/worker";
import type { StageRequest } from "../../data/execute/task";
import { Frame } from "../../rpc/frames";
import type { IncomingCall } from "../../rpc/incoming-call";
import { setAssignment } from "../../rpc/process-role";
import type { Probe } from "../../rpc/run";
import { type CallHandler, Mailbox } from "../actors/mailbox";
import { StageRunner } from "../data/stage-runner";
import type { Host, HostServices } from "../host";

/** A caller sends quick calls in bulk. If a call takes this long after all, the calls behind it are handed back. */
const SLOW_MS = 20;
const MEMORY_CHECK_MS = 5;

/**
 * Runs one caller's parallel functions and the tasks of its pipelines, one call at a time. Calls do not wait here for
 * long: the calls behind a slow call are handed back, so that the caller's pool can give them to another worker.
 */
export class PoolHost implements Host, CallHandler {
  /** By key. A function that is loading, or that failed to load, is a promise. */
  readonly #functions = new Map<string, UserMethod | Promise<UserMethod>>();
  readonly #mailbox = new Mailbox({}, this);
  /** The calls that a function makes to its own process cannot wait for that function's slot. */
  readonly #nested = new Mailbox({ maxConcurrency: Infinity }, this);
  readonly #ownKeyPrefix = `${process.pid}.`;
  readonly #awaitingCode = new Set<IncomingCall>();
  #stages: StageRunner | undefined;
  /** Functions are loaded one after another. This is the end of that chain. */
  #loading: Promise<unknown> = Promise.resolve();
  /** When the latest call began. */
  #startedMs = 0;
  #memoryCheckedMs = 0;
  #isShedding = false;
  #slowTimer: NodeJS.Timeout | undefined;

  constructor(
    private readonly spec: PoolHostSpec,
    private readonly services: HostServices,
  ) {}

  start(): Promise<string[]> {
    setAssignment({ kind: "pool", socket: this.services.socket });
    this.#mailbox.resume();
    this.#nested.resume();
    return Promise.resolve([]);
  }

  receive(call: IncomingCall): void {
    if (call.method === SystemMethod.define) return this.#define(call);
    const loading = this.#functions.get(call.key);
    // Runs are tracked from when loaded code imports the SDK, so a call must not begin before its code has been loaded.
    if (loading instanceof Promise) return this.#receiveAfter(loading, call);
    if (this.#isNested(call)) return this.#nested.post(call);
    if (this.#isShedding) return call.giveUp(Frame.returned);
    this.#mailbox.post(call);
    if (!this.#slowTimer && !call.isAnswered && this.#mailbox.queued > 0) {
      this.#slowTimer = setTimeout(() => this.#shedIfSlow(), SLOW_MS);
    }
  }

  probe(call: IncomingCall, probe: Probe): void {
    const mailbox = this.#isNested(call) ? this.#nested : this.#mailbox;
    mailbox.probe(call, probe);
  }

  /**
   * This does not wait for a running call, whose result nobody wants any more. Only a pipeline's class has a clean-up.
   */
  async stop(reason: StopReason): Promise<void> {
    this.#mailbox.close(reason);
    await this.#stages?.stop();
  }

  abandon(): void {
    this.#mailbox.interrupt();
    // These calls never started, but count as lost. If loading their code is what ends this process, then returning
    // them would end one worker after another.
    for (const call of this.#awaitingCode) call.giveUp(Frame.lost);
  }

  /** If a function ends the process, only its own call has to fail. */
  onProcessExit(): "goodbye" {
    this.abandon();
    return "goodbye";
  }

  labelOf({ method }: IncomingCall): string {
    return method;
  }

  perform(call: IncomingCall): unknown {
    const { key, method, args } = call;
    this.#startedMs = performance.now();
    if (method === SystemMethod.stage) {
      this.#stages ??= new StageRunner(this.services);
      return this.#stages.run(args[0] as StageRequest, call.signal);
    }
    return (this.#functions.get(key) as UserMethod)(...args);
  }

  finish(call: IncomingCall, frame: Uint8Array): void {
    call.answerWith(frame);
    const nowMs = performance.now();
    if (nowMs - this.#startedMs > SLOW_MS) this.#shed();
    // After a nested call, the function that made the call is still running, so the worker cannot leave yet.
    if (nowMs - this.#memoryCheckedMs < MEMORY_CHECK_MS || this.#isNested(call)) return;
    this.#memoryCheckedMs = nowMs;
    this.#leaveIfTooLarge();
  }

  /** Whether this process made the call itself. A function's key begins with the id of the calling process. */
  #isNested({ key }: IncomingCall): boolean {
    return key.startsWith(this.#ownKeyPrefix);
  }

  #receiveAfter(loading: Promise<unknown>, call: IncomingCall): void {
    this.#awaitingCode.add(call);
    void loading
      .then(() => this.receive(call))
      .catch((error: unknown) => call.reject(error))
      .finally(() => this.#awaitingCode.delete(call));
  }

  #leaveIfTooLarge(): void {
    const residentMb = Math.round(process.memoryUsage.rss() / 1024 ** 2);
    if (residentMb <= this.spec.maxMemoryMb) return;
    this.#mailbox.pause();
    const exit = `it had grown to ${residentMb} MiB, past its limit of ${this.spec.maxMemoryMb}.`;
    this.services.report({ exit }).catch(ignore);
  }

  #define(call: IncomingCall): void {
    const code = call.args[0] as CodeRef;
    const load = async (): Promise<UserMethod> => {
      const loaded = await this.services.load(code);
      if (typeof loaded !== "function" || isClass(loaded)) {
        throw troupeError("INVALID_TARGET", `${formatTarget(code)} is not a function, so it cannot run on the pool.`);
      }
      this.#functions.set(call.key, loaded as UserMethod);
      return loaded as UserMethod;
    };
    const loading = this.#loading.then(load);
    this.#loading = loading.catch(ignore);
    this.#functions.set(call.key, loading);
    call.resolve(undefined);
  }

  #shedIfSlow(): void {
    this.#slowTimer = undefined;
    if (this.#mailbox.queued === 0) return;
    if (performance.now() - this.#startedMs >= SLOW_MS) this.#shed();
    else this.#slowTimer = setTimeout(() => this.#shedIfSlow(), SLOW_MS);
  }

  /** Hands back the queued calls, and any further calls that arrive in this turn of the event loop. */
  #shed(): void {
    for (const call of this.#mailbox.takeQueued()) call.giveUp(Frame.returned);
    this.#isShedding = true;
    setImmediate(() => {
      this.#isShedding = false;
    });
  }
}
