import { AsyncLocalStorage } from "node:async_hooks";
import type { ActorContext } from "../contracts/actors/context";
import { troupeError } from "../contracts/errors/errors";
import { sharedBetweenCopies } from "../contracts/shared-state";
import type { CallContext } from "./call-context";
import { Frame, type FrameKind } from "./frames";
import type { Lifetime } from "./lifetime";
import { isSupervised } from "./process-role";

/**
 * A search for a deadlock. A probe travels from a run to the calls that the run awaits, and from a queued call to the
 * runs that hold the slots for which it waits. If it comes round to runs that it has passed, none of them can ever
 * finish.
 *
 * The alternative is for every call to carry the chain of its callers. Probes cost quick calls nothing, ignore calls
 * that nobody awaits, and also find two calls that cross. They travel in frames, so these fields keep their names.
 */
export interface Probe {
  /** The runs that the probe has passed, in order. `starting` is as in the constructor of `Run`. */
  readonly steps: readonly { readonly id: string; readonly label: string; readonly starting: string | undefined }[];
  /** The ids of runs that could still free a slot and so end the wait, because the probe has not shown them stuck. */
  readonly unvisited: readonly string[];
}

/** The actor that a run belongs to. */
export interface RunOwner {
  readonly context: ActorContext;
  /** The user's object, once its constructor has returned. */
  readonly object?: object | undefined;
  /** Present if the actor can end while its process lives on. */
  readonly lifetime?: Lifetime | undefined;
  exit(): never;
}

/** What a run needs of a `Call` that it awaits. The call may come from another release of the SDK; see `Run`. */
export interface AwaitedCall {
  readonly route: { readonly address: string };
  readonly key: string;
  readonly method: string;
  readonly isSettled: boolean;
  /** Set while a worker has the call. */
  readonly destination: object | undefined;
  whenSettled(cleanUp: () => void): void;
  signal(kind: FrameKind, value?: unknown): void;
  cancel(reason: unknown): void;
}

/** Names the call that a run serves. Few runs ever need a label, so it is made only when asked for. */
interface Labeller {
  labelOf(call: CallContext): string;
}

/** Most calls are answered sooner than this, even if they wait for a sync, and never cause a probe. Each probe costs a write. */
const FIRST_PROBE_MS = 25;
const MAX_PROBE_MS = 1000;

const shared = sharedBetweenCopies<{ runs: AsyncLocalStorage<Run> }>();

let lastRunNumber = 0;

/** Tracking runs makes every promise in the process slower, so it begins only once user code can reach the SDK. */
export function trackRuns(): void {
  shared.runs ??= new AsyncLocalStorage();
}

/** The run that the current async context belongs to. That run may have ended since. */
export function currentRun(): Run | undefined {
  return shared.runs?.getStore();
}

/** The lifetime of the shared actor or member whose code is running. That lifetime may have ended since. */
export function currentLifetime(): Lifetime | undefined {
  return currentRun()?.owner?.lifetime;
}

/** Calls `task` as the process's own work, which no run is to answer for. */
export function outsideRuns<Result>(task: () => Result): Result {
  const runs: AsyncLocalStorage<Run | undefined> | undefined = shared.runs;
  return runs ? runs.run(undefined, task) : task();
}

/** The storage that holds the current run. It is absent until `trackRuns` is called. */
export function runStorage(): AsyncLocalStorage<Run> | undefined {
  return shared.runs;
}

/**
 * One execution of user code in a worker: a call that is being served, or an actor's start or stop. While a run awaits
 * calls, it sends probes after them, at ever longer intervals.
 *
 * A package of the user's may bring a released copy of the SDK into the worker. That copy finds our runs through
 * `sharedBetweenCopies`, and passes its own calls to `waitFor`. So these members must keep their names and their
 * meaning: `isActive`, `waitFor`, `source.signal`, `owner.context`, `owner.exit`, `owner.lifetime`, and everything in `AwaitedCall`.
 */
export class Run {
  isActive = true;
  readonly #number = ++lastRunNumber;
  #awaited: Set<AwaitedCall> | undefined;
  #probeTimer: NodeJS.Timeout | undefined;
  #probeDelayMs = FIRST_PROBE_MS;

  /**
   * `source` is the context of the call that is being served. `starting` is set if the run is an actor's start, and is
   * that actor's address. Calls to the actor cannot even be sent until the run ends.
   */
  constructor(
    private readonly name: string | Labeller,
    readonly source: CallContext & { readonly signal: AbortSignal; abort?(reason: unknown): void },
    readonly owner?: RunOwner,
    private readonly starting?: string,
  ) {}

  get label(): string {
    return typeof this.name === "string" ? this.name : this.name.labelOf(this.source);
  }

  get id(): string {
    return `${process.pid}-${this.#number}`;
  }

  /**
   * Calls `task` with this as the current run, which it stays for all that `task` goes on to do. Runs must be tracked.
   */
  enter<Args extends unknown[], Result>(task: (...args: Args) => Result, ...args: Args): Result {
    return (shared.runs as AsyncLocalStorage<Run>).run(this, task, ...args);
  }

  /** Notes that the run awaits a call that it made. */
  waitFor(call: AwaitedCall): void {
    this.#awaited ??= new Set();
    const awaited = this.#awaited;
    if (!this.isActive || call.isSettled || awaited.has(call)) return;
    awaited.add(call);
    call.whenSettled(() => awaited.delete(call));
    if (!this.#probeTimer || this.#probeDelayMs > FIRST_PROBE_MS) this.#probeAfter(FIRST_PROBE_MS);
  }

  end(): void {
    this.isActive = false;
    if (this.#probeTimer) clearTimeout(this.#probeTimer);
  }

  /** Adds this run to a probe, and sends the probe after the calls that the run awaits. */
  forward({ steps, unvisited }: Probe): void {
    const { id, label, starting } = this;
    const probe = { steps: [...steps, { id, label, starting }], unvisited: unvisited.filter((other) => other !== id) };
    for (const call of this.#oneCallPerQueue()) {
      if (call.destination) call.signal(Frame.probe, probe);
      else cancelIfWaitingForStart(call, probe);
    }
  }

  /** The calls of one method of one actor stand in the same queue, so a probe needs to follow only one of them. */
  #oneCallPerQueue(): Iterable<AwaitedCall> {
    const calls = new Map<string, AwaitedCall>();
    for (const call of this.#awaited ?? []) calls.set(`${call.route.address} ${call.method} ${call.key}`, call);
    return calls.values();
  }

  #probeAfter(delayMs: number): void {
    clearTimeout(this.#probeTimer);
    this.#probeDelayMs = delayMs;
    this.#probeTimer = setTimeout(() => {
      this.#probeTimer = undefined;
      if (!this.#awaited?.size) return;
      this.forward({ steps: [], unvisited: [] });
      this.#probeAfter(Math.min(MAX_PROBE_MS, delayMs * 2));
    }, delayMs).unref();
  }
}

/** The error for the call that closes a cycle, by waiting for the run `holderId` which the probe has already passed. */
export function callCycle({ steps }: Probe, holderId: string, callLabel: string): Error {
  const cycleStart = steps.findLastIndex(({ id }) => id === holderId);
  const labels = [...steps.slice(cycleStart).map(({ label }) => label), callLabel];
  const advice = "Leave one of the calls unawaited, or give the method a concurrency group of its own.";
  return troupeError("CALL_CYCLE", `These calls wait for each other: ${labels.join(" → ")}. ${advice}`);
}

/**
 * An unsent call may be waiting for its actor to start. If the probe has passed that very start, the call closes a
 * cycle.
 */
function cancelIfWaitingForStart(call: AwaitedCall, probe: Probe): void {
  const start = probe.steps.find((step) => step.starting === call.route.address);
  if (!start) return;
  const actorLabel = start.label.replace(/\.onStart$/, "");
  call.cancel(callCycle(probe, start.id, `${actorLabel}.${call.method}`));
}

// When user code in a worker loads a copy of the SDK from its own packages, the host does not hear of that. The copy
// therefore turns tracking on itself. The host's own copy is loaded before the process has a role, and skips this.
if (isSupervised()) trackRuns();
