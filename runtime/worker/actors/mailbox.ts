import { performance } from "node:perf_hooks";
import { didYouMean } from "../../base/nearest";
import { instanceOptions } from "../../contracts/actors/options";
import { runtimeStopped, troupeError } from "../../contracts/errors/errors";
import { trimHostFrames } from "../../contracts/errors/stack";
import { MAX_QUEUED_CALLS } from "../../contracts/limits";
import type { ActorSettings } from "../../contracts/routing";
import type { StopReason } from "../../contracts/worker";
import { Channel } from "../../rpc/channel";
import { Frame } from "../../rpc/frames";
import { type CallReceiver, onIncomingCall } from "../../rpc/hooks";
import type { IncomingCall } from "../../rpc/incoming-call";
import type { Probe, Run } from "../../rpc/run";
import { type Blockage, ConcurrencyGroup } from "./concurrency-group";
import { MethodProfiles } from "./method-profiles";

/** What a mailbox hands its calls to. */
export interface CallHandler extends CallReceiver {
  /** Runs the user's method. */
  perform(call: IncomingCall): unknown;
  /** Takes the answer of a call that has run. The handler sends the answer, at once or later. */
  finish(call: IncomingCall, frame: Uint8Array): void;
}

/**
 * Runs the calls of one instance. A mailbox begins paused.
 *
 * Each call belongs to one concurrency group. Within a group, calls start in the order of their arrival, and no more
 * are in progress than the group has slots. A call needs a free slot to start, but takes the slot only if its method
 * returns a promise or a stream. Any other call is finished at once, without a turn of the event loop.
 */
export class Mailbox {
  /** Called whenever the last running call has finished. */
  onIdle: (() => void) | undefined;
  /** While the instance starts, this is the run that every call waits for. */
  startRun: Run | undefined;

  readonly #defaultGroup: ConcurrencyGroup;
  /** Absent if there are none, since a family has a mailbox for each of very many members. */
  readonly #namedGroups: Map<string, ConcurrencyGroup> | undefined;
  readonly #groups: ConcurrencyGroup[];
  #isPaused = true;
  #closedFor: StopReason | undefined;
  /** The call whose synchronous part is executing. It holds no slot yet. */
  #executing: IncomingCall | undefined;

  constructor(
    private readonly rules: ActorSettings,
    private readonly handler: CallHandler,
    private readonly profiles = new MethodProfiles(),
  ) {
    this.#defaultGroup = new ConcurrencyGroup(rules.maxConcurrency ?? instanceOptions.defaults.maxConcurrency, handler);
    for (const [name, slots] of Object.entries(rules.concurrencyGroups ?? {})) {
      this.#namedGroups ??= new Map();
      this.#namedGroups.set(name, new ConcurrencyGroup(slots, handler));
    }
    this.#groups = [this.#defaultGroup, ...(this.#namedGroups?.values() ?? [])];
  }

  get running(): IncomingCall[] {
    if (!this.#namedGroups) return [...this.#defaultGroup.running.keys()];
    return this.#groups.flatMap(({ running }) => [...running.keys()]);
  }

  get isOneAtATime(): boolean {
    return !this.#namedGroups && this.#defaultGroup.slots === 1;
  }

  get queued(): number {
    return this.#groups.reduce((sum, { queue }) => sum + queue.length, 0);
  }

  /** The number of calls that are running or queued. */
  get depth(): number {
    return this.#groups.reduce((sum, { running, queue }) => sum + running.size + queue.length, 0);
  }

  get blockages(): Blockage[] {
    return this.#groups.flatMap(({ blockage }) => blockage ?? []);
  }

  get isRunning(): boolean {
    return this.#groups.some(({ running }) => running.size > 0);
  }

  /** False for a running call that began while runs were not tracked. */
  hasRun(call: IncomingCall): boolean {
    return call === this.#executing || this.#groupOf(call)?.running.get(call) !== undefined;
  }

  post(call: IncomingCall): void {
    if (this.#closedFor) return turnAway(call, this.#closedFor);
    const group = this.#groupOf(call);
    if (!group) return call.reject(this.#unknownGroup(call));
    if (!this.#isPaused && group.hasFreeSlot) this.#run(call, group);
    else if (group.queue.length < MAX_QUEUED_CALLS) group.queue.push(call);
    else call.reject(this.#queueFull(call));
  }

  resume(): void {
    this.#isPaused = false;
    for (const group of this.#groups) this.#startQueued(group);
  }

  /** Starts no more calls. Running calls go on, and new calls are queued. */
  pause(): void {
    this.#isPaused = true;
  }

  /** Takes out the calls that have not started, or those of them that `isTaken` chooses. */
  takeQueued(isTaken: (call: IncomingCall) => boolean = () => true): IncomingCall[] {
    const taken: IncomingCall[] = [];
    for (const { queue } of this.#groups) {
      for (const call of queue.drain()) {
        if (isTaken(call)) taken.push(call);
        else queue.push(call);
      }
    }
    return taken;
  }

  /** Turns away the calls that have not started, and all calls that come later. */
  close(reason: StopReason): void {
    this.#closedFor = reason;
    for (const call of this.takeQueued()) turnAway(call, reason);
  }

  /** Answers the calls that have started, and aborts their signals. Their code may go on running. */
  interrupt(answer = giveUpAsLost): void {
    const started = this.#executing ? [this.#executing, ...this.running] : this.running;
    for (const call of started) {
      answer(call);
      // The listeners of the signal, and the clean-up of a generator, are the instance's own code.
      const run = this.#groupOf(call)?.running.get(call);
      if (run) run.enter(() => call.abort());
      else call.abort();
    }
  }

  /** Carries a search for a deadlock past one of this mailbox's calls. */
  probe(call: IncomingCall, probe: Probe): void {
    this.#groupOf(call)?.probe(call, probe, this.startRun);
  }

  #run(call: IncomingCall, group: ConcurrencyGroup): void {
    const { handler } = this;
    // Earlier answers wait for the end of the tick so as to share a write, but should not wait for slow code.
    if (!this.profiles.isQuick(call.method)) Channel.flushAll();

    const run = onIncomingCall(call, handler);
    const startedMs = performance.now();
    let result: unknown;
    this.#executing = call;
    try {
      result = run ? run.enter(begin, handler, call) : begin(handler, call);
    } catch (error) {
      run?.end();
      return handler.finish(call, errorFrame(call, error));
    } finally {
      this.#executing = undefined;
    }
    this.profiles.record(call.method, performance.now() - startedMs);

    if (result instanceof Promise) return this.#holdSlotUntil(result, call, group, run);
    run?.end();
    handler.finish(call, call.resultFrame(result));
  }

  #holdSlotUntil(result: Promise<unknown>, call: IncomingCall, group: ConcurrencyGroup, run: Run | undefined): void {
    group.running.set(call, run);
    const finish = (frame: Uint8Array): void => {
      run?.end();
      group.running.delete(call);
      this.handler.finish(call, frame);
      this.#startQueued(group);
    };
    const fail = (error: unknown): void => finish(errorFrame(call, error));
    // Each promise is costly while runs are tracked, so a call that does not stream gets only this one `then`.
    const succeed = (value: unknown): void => {
      const needsRun = run !== undefined && typeof value === "object";
      const streaming = needsRun ? run.enter(streamIfIterable, call, value) : streamIfIterable(call, value);
      if (streaming) streaming.then(succeed, fail);
      else finish(call.resultFrame(value));
    };
    result.then(succeed, fail);
  }

  #startQueued(group: ConcurrencyGroup): void {
    while (!this.#isPaused && group.hasFreeSlot) {
      const call = group.queue.shift();
      if (!call) break;
      // A cancelled call is not run, but its caller's route still needs it to come back.
      if (call.isCancelled) call.resolve(undefined);
      else this.#run(call, group);
    }
    if (this.onIdle && !this.isRunning) this.onIdle();
  }

  /** Gives nothing if the call names a group that the instance does not have. */
  #groupOf(call: IncomingCall): ConcurrencyGroup | undefined {
    const name = this.#groupNameOf(call);
    return name === undefined ? this.#defaultGroup : this.#namedGroups?.get(name);
  }

  #groupNameOf({ headers, method }: IncomingCall): string | undefined {
    return headers?.group ?? this.rules.methods?.[method]?.group;
  }

  #unknownGroup(call: IncomingCall): Error {
    const name = this.#groupNameOf(call) ?? "";
    const advice = didYouMean(name, this.#namedGroups?.keys() ?? []) || " Declare it in the concurrencyGroups option.";
    const message = `${this.handler.labelOf(call)} asks for the group "${name}", which the actor does not have.${advice}`;
    return troupeError("UNKNOWN_GROUP", message);
  }

  #queueFull(call: IncomingCall): Error {
    const count = MAX_QUEUED_CALLS.toLocaleString("en-US");
    const message = `${this.handler.labelOf(call)} was refused, because ${count} calls are waiting there. Await some before making more.`;
    return troupeError("PENDING_CALLS_LIMIT", message);
  }
}

/** Refuses a call that has not started. The caller sends it elsewhere, unless the whole runtime is stopping. */
export function turnAway(call: IncomingCall, reason: StopReason): void {
  if (reason === "stopping") call.reject(runtimeStopped());
  else call.giveUp(Frame.returned);
}

export function giveUpAsLost(call: IncomingCall): void {
  call.giveUp(Frame.lost);
}

/** Calls the method. Gives its value, or a promise of the value or the stream if there is more to wait for. */
function begin(handler: CallHandler, call: IncomingCall): unknown {
  const result = handler.perform(call);
  if (typeof result !== "object" || result === null) return result;
  const isThenable = typeof (result as Partial<PromiseLike<unknown>>).then === "function";
  if (isThenable) return Promise.resolve(result);
  return streamIfIterable(call, result) ?? result;
}

/** Gives a promise of the stream's end, or nothing if the value is not to be streamed. It never throws. */
function streamIfIterable(call: IncomingCall, value: unknown): Promise<unknown> | undefined {
  try {
    const candidate = value as Partial<AsyncIterable<unknown>> | null | undefined;
    const isStream = !call.isStreaming && typeof candidate?.[Symbol.asyncIterator] === "function";
    return isStream ? call.stream(value as AsyncIterable<unknown>) : undefined;
  } catch (error) {
    return Promise.reject(error as Error);
  }
}

function errorFrame(call: IncomingCall, error: unknown): Uint8Array {
  trimHostFrames(error);
  return call.errorFrame(error);
}
