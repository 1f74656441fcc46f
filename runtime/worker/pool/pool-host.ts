import { ignore } from "../../base/deferred";
import { isClass, type UserMethod } from "../../contracts/actors/classes";
import { troupeError } from "../../contracts/errors/errors";
import { SystemMethod } from "../../contracts/system-methods";
import { type CodeRef, formatTarget } from "../../contracts/target";
import type { PoolHostSpec, StopReason } from "../../contracts/worker";
import type { Task } from "../../data/execute/task";
import { Frame } from "../../rpc/frames";
import type { IncomingCall } from "../../rpc/incoming-call";
import { setAssignment } from "../../rpc/process-role";
import type { Probe } from "../../rpc/run";
import { Mailbox, type CallHandler } from "../actors/mailbox";
import { StageRunner } from "../data/stage-runner";
import type { Host, HostServices } from "../host";

/** A caller sends quick calls in bulk. If one takes this long after all, the others are better off elsewhere. */
const SLOW_MS = 20;
const MEMORY_CHECK_MS = 5;

/** Runs one caller's parallel functions and the blocks of its pipelines, one call at a time. */
export class PoolHost implements Host, CallHandler {
  readonly #functions = new Map<string, UserMethod | Promise<UserMethod>>();
  readonly #mailbox = new Mailbox({}, this);
  /** The calls that a function makes to its own process cannot wait for that function's slot. */
  readonly #nested = new Mailbox({ maxConcurrency: Infinity }, this);
  readonly #ownKeys = `${process.pid}.`;
  readonly #awaitingCode = new Set<IncomingCall>();
  #stages: StageRunner | undefined;
  #loading: Promise<unknown> = Promise.resolve();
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
    // The mailbox learns of the SDK's use only from loading, so a call must not begin before that.
    if (loading instanceof Promise) {
      this.#awaitingCode.add(call);
      void loading
        .then(() => this.receive(call))
        .catch((error: unknown) => call.reject(error))
        .finally(() => this.#awaitingCode.delete(call));
    } else if (call.key.startsWith(this.#ownKeys)) this.#nested.post(call);
    else if (this.#isShedding) call.giveUp(Frame.returned);
    else {
      this.#mailbox.post(call);
      if (!this.#slowTimer && !call.isAnswered && this.#mailbox.queued > 0) {
        this.#slowTimer = setTimeout(() => this.#shedIfSlow(), SLOW_MS);
      }
    }
  }

  probe(call: IncomingCall, probe: Probe): void {
    (call.key.startsWith(this.#ownKeys) ? this.#nested : this.#mailbox).probe(call, probe);
  }

  /** Nobody is left to want a running call's result. Only a pipeline's class has anything to clean up. */
  async stop(reason: StopReason): Promise<void> {
    this.#mailbox.close(reason);
    await this.#stages?.stop();
  }

  abandon(): void {
    this.#mailbox.interrupt();
    // If loading is what ends the process, it would end the next one too.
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
      return (this.#stages ??= new StageRunner(this.services)).run(args[0] as Task, call.signal);
    }
    return (this.#functions.get(key) as UserMethod)(...args);
  }

  finish(call: IncomingCall, frame: Uint8Array): void {
    call.answerWith(frame);
    const nowMs = performance.now();
    if (nowMs - this.#startedMs > SLOW_MS) this.#shed();
    if (nowMs - this.#memoryCheckedMs < MEMORY_CHECK_MS || call.key.startsWith(this.#ownKeys)) return;
    this.#memoryCheckedMs = nowMs;
    const residentMb = Math.round(process.memoryUsage.rss() / 1024 ** 2);
    if (residentMb <= this.spec.maxMemoryMb) return;
    this.#mailbox.pause();
    this.services
      .report({ exit: `it had grown to ${residentMb} MiB, past its limit of ${this.spec.maxMemoryMb}.` })
      .catch(ignore);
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

  /** Hands back the calls that wait here, and those that are being read along with them. */
  #shed(): void {
    for (const call of this.#mailbox.takeQueued()) call.giveUp(Frame.returned);
    this.#isShedding = true;
    setImmediate(() => (this.#isShedding = false));
  }
}
