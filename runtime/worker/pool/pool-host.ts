import { ignore } from "../../base/deferred";
import { isClass, type UserMethod } from "../../contracts/actors/classes";
import { runMark } from "../../contracts/data/run-marks";
import { hasCode, troupeError } from "../../contracts/errors/errors";
import { markLoadFailure } from "../../contracts/pool/load-failure";
import { SystemMethod } from "../../contracts/system-methods";
import { type CodeRef, formatTarget } from "../../contracts/target";
import type { PoolHostSpec, StopReason } from "../../contracts/worker";
import type { CallRequest, StageRequest } from "../../data/execute/task";
import { Frame } from "../../rpc/frames";
import type { IncomingCall } from "../../rpc/incoming-call";
import { setAssignment } from "../../rpc/process-role";
import type { Probe } from "../../rpc/run";
import { homeClient } from "../../sdk/hosting";
import { type CallHandler, Mailbox } from "../actors/mailbox";
import { StageRunner } from "../data/stage-runner";
import type { Host, HostServices } from "../host";
import { isPaced, runPaced } from "./taking-turns";

/** A caller sends quick calls in bulk. If a call takes this long after all, the calls behind it are handed back. */
const SLOW_MS = 20;
const MEMORY_CHECK_MS = 5;

/**
 * Runs one caller's parallel functions and the tasks of its pipelines, one call at a time unless the caller lets
 * them overlap. Calls do not wait here for long: the calls behind a slow call are handed back, so that the caller's
 * pool can give them to another worker.
 */
export class PoolHost implements Host, CallHandler {
  /** By key. */
  readonly #functions = new Map<string, UserMethod>();
  /** The code of the functions that have been defined and not yet loaded, by key. */
  readonly #unloaded = new Map<string, CodeRef>();
  readonly #mailbox = new Mailbox({}, this);
  /** The calls that a function makes to its own process cannot wait for that function's slot. */
  readonly #nested = new Mailbox({ maxConcurrency: Infinity }, this);
  /** For the calls of a paced stage, and of a `map` with `inFlight`. The caller limits their number. */
  readonly #overlapping = new Mailbox({ maxConcurrency: Infinity }, this);
  readonly #ownKeyPrefix = `${process.pid}.`;
  readonly #awaitingCode = new Set<IncomingCall>();
  #stages: StageRunner | undefined;
  /** The pipeline run to which this worker's output belongs at present. It is empty for any other work. */
  #runId = "";
  /** Functions are loaded one after another. This is the end of that chain. */
  #loading: Promise<unknown> = Promise.resolve();
  /** Set once this worker is to be replaced. */
  #exitReason: string | undefined;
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
    this.#overlapping.resume();
    return Promise.resolve([]);
  }

  receive(call: IncomingCall): void {
    if (call.method === SystemMethod.define) return this.#define(call);
    // Runs are tracked from when loaded code imports the SDK, so a call must not begin before its code has been loaded.
    if (this.#needsCode(call)) return this.#receiveOnceLoaded(call);
    if (this.#isNested(call)) return this.#nested.post(call);
    if (call.headers?.overlaps) return this.#overlapping.post(call);
    if (this.#isShedding && !isForThisWorker(call)) return call.giveUp(Frame.returned);
    this.#mailbox.post(call);
    if (!this.#slowTimer && !call.isAnswered && this.#mailbox.queued > 0) {
      this.#slowTimer = setTimeout(() => this.#shedIfSlow(), SLOW_MS);
    }
  }

  probe(call: IncomingCall, probe: Probe): void {
    if (this.#isNested(call)) this.#nested.probe(call, probe);
    else if (call.headers?.overlaps) this.#overlapping.probe(call, probe);
    else this.#mailbox.probe(call, probe);
  }

  /**
   * This does not wait for a running call, whose result nobody wants any more. Only a pipeline's class has a clean-up.
   */
  async stop(reason: StopReason): Promise<void> {
    this.#mailbox.close(reason);
    this.#overlapping.close(reason);
    await this.#stages?.stop();
  }

  abandon(): void {
    this.#mailbox.interrupt();
    this.#overlapping.interrupt();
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
    // A driver of the first release does not name its run.
    this.#printFor(call, method === SystemMethod.stage ? ((args[1] as string | undefined) ?? "") : "");
    if (method === SystemMethod.stage) return this.#stageRunner().run(args[0] as StageRequest, call);
    const work = this.#functions.get(key) as UserMethod;
    return isPaced(call) ? runPaced(call, () => work(...args)) : work(...args);
  }

  finish(call: IncomingCall, frame: Uint8Array): void {
    call.answerWith(frame);
    const nowMs = performance.now();
    if (nowMs - this.#startedMs > SLOW_MS) this.#shed();
    // After a nested call, the function that made the call is still running, so the worker cannot leave yet.
    if (nowMs - this.#memoryCheckedMs >= MEMORY_CHECK_MS && !this.#isNested(call)) {
      this.#memoryCheckedMs = nowMs;
      this.#checkMemory();
    }
    this.#leaveIfDue();
  }

  get #isRunning(): boolean {
    return this.#mailbox.isRunning || this.#overlapping.isRunning;
  }

  #stageRunner(): StageRunner {
    this.#stages ??= new StageRunner({ revive: this.services.revive, load: (code) => this.#load(code) });
    return this.#stages;
  }

  /** Whether this process made the call itself. A function's key begins with the id of the calling process. */
  #isNested({ key }: IncomingCall): boolean {
    return key.startsWith(this.#ownKeyPrefix);
  }

  /** Tells the runtime whose output follows. What a nested call prints belongs to the call that made it. */
  #printFor(call: IncomingCall, runId: string): void {
    if (runId === this.#runId || this.#isNested(call)) return;
    const mark = runMark(this.#runId, runId);
    this.#runId = runId;
    process.stdout.write(mark);
    process.stderr.write(mark);
  }

  /** A worker that is leaving loads nothing more, unless the call that it still runs needs that. */
  #needsCode(call: IncomingCall): boolean {
    const isMissing = isStageCall(call)
      ? !this.#stageRunner().isLoaded(call.args[0] as CallRequest)
      : this.#unloaded.has(call.key);
    return isMissing && (this.#exitReason === undefined || this.#isNested(call));
  }

  #receiveOnceLoaded(call: IncomingCall): void {
    this.#awaitingCode.add(call);
    this.#loading = this.#loading.then(async () => {
      try {
        if (this.#needsCode(call)) await (isStageCall(call) ? this.#loadStage(call) : this.#loadFunction(call));
        this.receive(call);
      } catch (error) {
        if (mayPass(error)) markLoadFailure(error, call.key);
        call.reject(error);
      }
      this.#awaitingCode.delete(call);
      this.#leaveIfDue();
    });
  }

  async #loadStage(call: IncomingCall): Promise<void> {
    const [request, runId] = call.args as [CallRequest, string];
    this.#printFor(call, runId);
    await this.#stageRunner().preload(request);
  }

  async #loadFunction(call: IncomingCall): Promise<void> {
    const { key } = call;
    // A task that is still running keeps its output.
    if (!this.#isRunning) this.#printFor(call, "");
    const code = this.#unloaded.get(key) as CodeRef;
    const loaded = await this.#load(code);
    if (typeof loaded !== "function" || isClass(loaded)) {
      throw troupeError("INVALID_TARGET", `${formatTarget(code)} is not a function, so it cannot run on the pool.`);
    }
    this.#functions.set(key, loaded as UserMethod);
    this.#unloaded.delete(key);
  }

  /** Node never runs an imported package again once it has thrown, so only a new process can have a fair second try. */
  async #load(code: CodeRef): Promise<unknown> {
    try {
      return await this.services.load(code);
    } catch (error) {
      if (mayPass(error)) this.#prepareToLeave(`it could not load ${code.file}.`);
      throw error;
    }
  }

  #checkMemory(): void {
    const residentMb = Math.round(process.memoryUsage.rss() / 1024 ** 2);
    if (residentMb <= this.spec.maxMemoryMb) return;
    // The held copies of shared values have a limit of their own, and the next worker would only read them again.
    if (residentMb - homeClient().values.decoded.residentBytes / 1024 ** 2 <= this.spec.maxMemoryMb) return;
    this.#prepareToLeave(`it had grown to ${residentMb} MiB, past its limit of ${this.spec.maxMemoryMb}.`);
  }

  /** From here on calls only queue, and are handed back. */
  #prepareToLeave(reason: string): void {
    this.#exitReason ??= reason;
    this.#mailbox.pause();
    this.#overlapping.pause();
  }

  /** A running call would be lost if the worker left now. */
  #leaveIfDue(): void {
    if (this.#exitReason === undefined || this.#isRunning) return;
    this.services.report({ exit: this.#exitReason }).catch(ignore);
  }

  #define(call: IncomingCall): void {
    this.#unloaded.set(call.key, call.args[0] as CodeRef);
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

/** No other worker could stop this one's instances. */
function isForThisWorker({ method, args }: IncomingCall): boolean {
  return method === SystemMethod.stage && args[0] === "stop";
}

/** Whether this is a single call of a paced stage, and no task for a whole block. */
function isStageCall(call: IncomingCall): boolean {
  return call.method === SystemMethod.stage && isPaced(call);
}

/** Whether a failure to load could be gone at the next try. The others follow from the frozen code alone. */
function mayPass(error: unknown): boolean {
  return !hasCode(error, "EXPORT_NOT_FOUND", "INVALID_TARGET", "STILL_LOADING");
}
