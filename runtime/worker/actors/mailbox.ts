import { didYouMean } from "../../base/nearest";
import { Queue } from "../../base/queue";
import { runtimeStopped } from "../../contracts/errors/connection";
import { troupeError } from "../../contracts/errors/errors";
import { trimHostFrames } from "../../contracts/errors/stack";
import { MAX_QUEUED_CALLS } from "../../contracts/limits";
import type { MailboxRules, StopReason } from "../../contracts/worker";
import { Channel } from "../../rpc/channel";
import { Frame } from "../../rpc/frames";
import type { IncomingCall } from "../../rpc/incoming-call";
import { callCycle, type Probe, Run, type RunOwner, runStorage } from "../../rpc/run";

/** What a mailbox runs its calls on. */
export interface CallHandler {
  /** Names a call in the picture of a cycle. */
  labelOf(call: IncomingCall): string;
  readonly owner?: RunOwner | undefined;
  /** `isSynchronous` says that the method has always returned at once. */
  perform(call: IncomingCall, isSynchronous: boolean): unknown;
  /** The call has run, and this is its answer. */
  finish(call: IncomingCall, frame: Uint8Array): void;
}

/** How each method has behaved. Instances of one class share this. */
export type Habits = Map<string, { isQuick: boolean; isSynchronous: boolean }>;

/** A concurrency group. */
interface Lane {
  readonly slots: number;
  readonly running: Map<IncomingCall, Run | undefined>;
  readonly queue: Queue<IncomingCall>;
}

const QUICK_MS = 0.5;

/** Runs calls in the order of their arrival, so many at a time in each group. It begins paused. */
export class Mailbox {
  /** Called whenever the last running call has finished. */
  onIdle: (() => void) | undefined;
  /** While the instance starts, this is the run that every call waits for. */
  startRun: Run | undefined;

  readonly #main: Lane;
  readonly #lanes: Lane[];
  readonly #groups: Map<string, Lane> | undefined;
  #isPaused = true;
  #closedFor: StopReason | undefined;
  /** The call whose synchronous part is executing. */
  #current: IncomingCall | undefined;

  constructor(
    private readonly rules: MailboxRules,
    private readonly handler: CallHandler,
    private readonly habits: Habits = new Map(),
  ) {
    const groups = Object.entries(rules.concurrencyGroups ?? {});
    this.#main = lane(rules.maxConcurrency ?? 1);
    if (groups.length > 0) this.#groups = new Map(groups.map(([name, slots]) => [name, lane(slots)]));
    this.#lanes = [this.#main, ...(this.#groups?.values() ?? [])];
  }

  get running(): IncomingCall[] {
    return this.#lanes.flatMap(({ running }) => [...running.keys()]);
  }

  get queued(): number {
    return this.#lanes.reduce((sum, { queue }) => sum + queue.length, 0);
  }

  /** The calls that are running or waiting. */
  get depth(): number {
    return this.#lanes.reduce((sum, { running, queue }) => sum + running.size + queue.length, 0);
  }

  get isRunning(): boolean {
    return this.#lanes.some(({ running }) => running.size > 0);
  }

  post(call: IncomingCall): void {
    if (this.#closedFor) return turnAway(call, this.#closedFor);
    const target = this.#laneOf(call);
    if (!target) return call.reject(this.#unknownGroup(call));
    if (!this.#isPaused && target.running.size < target.slots) this.#run(call, target);
    else if (target.queue.length < MAX_QUEUED_CALLS) target.queue.push(call);
    else call.reject(this.#full(call));
  }

  resume(): void {
    this.#isPaused = false;
    for (const each of this.#lanes) this.#advance(each);
  }

  pause(): void {
    this.#isPaused = true;
  }

  /** Takes out the calls that have not started. */
  takeQueued(isTaken: (call: IncomingCall) => boolean = () => true): IncomingCall[] {
    return this.#lanes.flatMap(({ queue }) =>
      queue.drain().filter((call) => isTaken(call) || (queue.push(call), false)),
    );
  }

  /** Turns away the calls that have not started, and all later ones. */
  close(reason: StopReason): void {
    this.#closedFor = reason;
    for (const call of this.takeQueued()) turnAway(call, reason);
  }

  /** Gives up on the calls that have started. */
  interrupt(answer = (call: IncomingCall): void => call.giveUp(Frame.lost)): void {
    for (const call of this.#current ? [this.#current, ...this.running] : this.running) {
      answer(call);
      call.abort();
    }
  }

  /** Carries a search for a deadlock past one of this mailbox's calls. */
  probe(call: IncomingCall, probe: Probe): void {
    const target = this.#laneOf(call);
    if (!target) return;
    if (target.running.has(call)) return target.running.get(call)?.forward(probe);

    const holders = this.startRun ? [this.startRun] : [...target.running.values()];
    const known = holders.filter((holder) => holder !== undefined);
    const unvisited = known.filter(({ id }) => !probe.steps.some((step) => step.id === id));
    const [first] = known;
    if (!first || known.length < holders.length || call.isAnswered) return;
    if (unvisited[0]) {
      return unvisited[0].forward({ ...probe, unvisited: [...probe.unvisited, ...unvisited.map(({ id }) => id)] });
    }
    if (probe.unvisited.length === 0 && target.queue.remove(call)) {
      call.reject(callCycle(probe, first.id, this.handler.labelOf(call)));
    }
  }

  #laneOf(call: IncomingCall): Lane | undefined {
    const group = this.#groupOf(call);
    return group === undefined ? this.#main : this.#groups?.get(group);
  }

  #groupOf({ extras, method }: IncomingCall): string | undefined {
    return extras?.group ?? this.rules.methods?.[method]?.group;
  }

  #unknownGroup(call: IncomingCall): Error {
    const group = this.#groupOf(call) ?? "";
    const advice = didYouMean(group, this.#groups?.keys() ?? []) || " Declare it in the concurrencyGroups option.";
    return troupeError(
      "UNKNOWN_GROUP",
      `${this.handler.labelOf(call)} asks for the group "${group}", which the actor does not have.${advice}`,
    );
  }

  #full(call: IncomingCall): Error {
    const count = MAX_QUEUED_CALLS.toLocaleString("en-US");
    const message = `${this.handler.labelOf(call)} was refused, because ${count} calls are waiting there. Await some before making more.`;
    return troupeError("PENDING_CALLS_LIMIT", message);
  }

  #run(call: IncomingCall, target: Lane): void {
    const { handler } = this;
    const runs = runStorage();
    const habit = this.habits.get(call.method);
    const isSynchronous = habit?.isSynchronous ?? false;
    // Answers wait for the end of the tick so as to share a write, but should not wait for slow code.
    if (!habit?.isQuick) Channel.flushAll();

    const run = runs && new Run(handler.labelOf(call), call, handler.owner);
    const startedMs = performance.now();
    let result: unknown;
    this.#current = call;
    try {
      result = run ? runs.run(run, begin, handler, call, isSynchronous) : begin(handler, call, isSynchronous);
    } catch (error) {
      run?.end();
      return handler.finish(call, errorFrame(call, error));
    } finally {
      this.#current = undefined;
    }
    const learned = {
      isQuick: performance.now() - startedMs < QUICK_MS,
      isSynchronous: (habit?.isSynchronous ?? true) && !(result instanceof Promise),
    };
    if (habit) Object.assign(habit, learned);
    else this.habits.set(call.method, learned);

    // A method that returns at once never takes a slot, nor waits for a turn of the event loop.
    if (!(result instanceof Promise)) {
      run?.end();
      return handler.finish(call, call.resultFrame(result));
    }
    target.running.set(call, run);
    const finish = (frame: Uint8Array): void => {
      run?.end();
      target.running.delete(call);
      handler.finish(call, frame);
      this.#advance(target);
    };
    result.then(
      (value) => finish(call.resultFrame(value)),
      (error: unknown) => finish(errorFrame(call, error)),
    );
  }

  #advance(target: Lane): void {
    for (let call; !this.#isPaused && target.running.size < target.slots && (call = target.queue.shift());) {
      if (call.isCancelled) call.resolve(undefined);
      else this.#run(call, target);
    }
    if (this.onIdle && !this.isRunning) this.onIdle();
  }
}

export function turnAway(call: IncomingCall, reason: StopReason): void {
  if (reason === "stopping") call.reject(runtimeStopped());
  else call.giveUp(Frame.returned);
}

function lane(slots: number): Lane {
  return { slots, running: new Map(), queue: new Queue() };
}

/** Gives the method's value, or a promise of it if there is more to wait for or to stream. */
function begin(handler: CallHandler, call: IncomingCall, isSynchronous: boolean): unknown {
  const result = handler.perform(call, isSynchronous);
  if (typeof result !== "object" || result === null) return result;
  if (typeof (result as Partial<PromiseLike<unknown>>).then !== "function") return streamIfIterable(call, result);
  return Promise.resolve(result).then((value) => streamIfIterable(call, value));
}

function streamIfIterable(call: IncomingCall, value: unknown): unknown {
  const isStream =
    typeof (value as Partial<AsyncIterable<unknown>> | null | undefined)?.[Symbol.asyncIterator] === "function";
  return isStream ? call.stream(value as AsyncIterable<unknown>) : value;
}

function errorFrame(call: IncomingCall, error: unknown): Uint8Array {
  trimHostFrames(error);
  return call.errorFrame(error);
}
