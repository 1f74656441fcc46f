import { AsyncLocalStorage } from "node:async_hooks";
import type { ActorContext } from "../contracts/actors/context";
import { troupeError } from "../contracts/errors/errors";
import { sharedBetweenCopies } from "../contracts/shared-state";
import type { Call } from "./call";
import { Frame } from "./frames";
import { isSupervised } from "./process-role";

/**
 * A search for a deadlock. It travels from each run to the calls that the run waits for, and from a queued call to the
 * runs that hold its slots. If it comes round to runs that it has passed, none of them can ever finish.
 */
export interface Probe {
  readonly steps: readonly { readonly id: string; readonly label: string; readonly starting: string | undefined }[];
  /** Runs that hold a slot which the search depends on, and that it has not shown to be stuck. */
  readonly unvisited: readonly string[];
}

/** The actor that a run belongs to. */
export interface RunOwner {
  readonly context: ActorContext;
  exit(): never;
}

/** Most calls are answered sooner than this, and never cause a search. */
const FIRST_PROBE_MS = 5;
const MAX_PROBE_MS = 1000;

const shared = sharedBetweenCopies<{ runs: AsyncLocalStorage<Run> }>();

let lastRunId = 0;

/** Keeping track of runs makes every promise in the process slower, so it begins only when user code can use the SDK. */
export function trackRuns(): void {
  shared.runs ??= new AsyncLocalStorage();
}

/** The run that the current async context belongs to. It may have ended since. */
export function currentRun(): Run | undefined {
  return shared.runs?.getStore();
}

/** Where runs are tracked, for a host to enter one and for a batch to leave one. Absent until `trackRuns` is called. */
export function runStorage(): AsyncLocalStorage<Run> | undefined {
  return shared.runs;
}

/** One execution of user code in a worker: a call that is being served, or an actor's start. */
export class Run {
  isActive = true;
  readonly #number = ++lastRunId;
  #awaited: Set<Call> | undefined;
  #timer: NodeJS.Timeout | undefined;
  #delayMs = FIRST_PROBE_MS;

  /** `starting` is the address of the actor whose start this is; calls to it cannot even be sent until the run ends. */
  constructor(
    readonly label: string,
    readonly source: { readonly signal: AbortSignal },
    readonly owner?: RunOwner,
    private readonly starting?: string,
  ) {}

  get id(): string {
    return `${process.pid}-${this.#number}`;
  }

  /** The run now waits for a call that it made. */
  waitFor(call: Call): void {
    const awaited = (this.#awaited ??= new Set());
    if (!this.isActive || call.isSettled || awaited.has(call)) return;
    awaited.add(call);
    call.whenSettled(() => awaited.delete(call));
    if (!this.#timer || this.#delayMs > FIRST_PROBE_MS) this.#probeAfter(FIRST_PROBE_MS);
  }

  end(): void {
    this.isActive = false;
    if (this.#timer) clearTimeout(this.#timer);
  }

  /** Passes the search on to all that this run waits for. */
  forward({ steps, unvisited }: Probe): void {
    const { id, label, starting } = this;
    const probe = { steps: [...steps, { id, label, starting }], unvisited: unvisited.filter((other) => other !== id) };
    // Calls of one method stand in one queue, so one of them speaks for all.
    const distinct = new Map(
      [...(this.#awaited ?? [])].map((call) => [`${call.route.address} ${call.method} ${call.key}`, call]),
    );
    for (const call of distinct.values()) {
      const start = probe.steps.find((step) => step.starting === call.route.address);
      if (call.destination) call.signal(Frame.probe, probe);
      else if (start) {
        call.cancel(callCycle(probe, start.id, `${start.label.replace(/\.onStart$/, "")}.${call.method}`));
      }
    }
  }

  #probeAfter(delayMs: number): void {
    clearTimeout(this.#timer);
    this.#delayMs = delayMs;
    this.#timer = setTimeout(() => {
      this.#timer = undefined;
      if (!this.#awaited?.size) return;
      this.forward({ steps: [], unvisited: [] });
      this.#probeAfter(Math.min(MAX_PROBE_MS, delayMs * 2));
    }, delayMs).unref();
  }
}

/** The error for the call `closing`, which waits for the run `holderId` that the search has already passed. */
export function callCycle({ steps }: Probe, holderId: string, closing: string): Error {
  const cycle = steps.slice(steps.findLastIndex(({ id }) => id === holderId)).map(({ label }) => label);
  const advice = "Leave one of the calls unawaited, or give the method a concurrency group of its own.";
  return troupeError("CALL_CYCLE", `These calls wait for each other: ${[...cycle, closing].join(" → ")}. ${advice}`);
}

/** A promise that tells when something waits for its value. A call that is only fired off is part of no deadlock. */
export class WatchedPromise<T> extends Promise<T> {
  #onWait: (() => void) | undefined;

  watch(onWait: (() => void) | undefined): this {
    this.#onWait = onWait;
    return this;
  }

  override then<A = T, B = never>(
    onValue?: ((value: T) => A | PromiseLike<A>) | null,
    onError?: ((reason: unknown) => B | PromiseLike<B>) | null,
  ): Promise<A | B> {
    const derived = super.then(onValue, onError) as WatchedPromise<A | B>;
    if (onValue) this.#onWait?.();
    // A mere `catch` is no waiting, but awaiting what it returns is.
    return onValue ? derived : derived.watch(this.#onWait);
  }
}

// A copy of the SDK that user code loads from its own packages.
if (isSupervised()) trackRuns();
