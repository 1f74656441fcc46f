import { MAX_TIMER_MS, systemClock, type Timer } from "./clock";
import { Queue } from "./queue";

/** One call's leave to start. The call counts against the rate until a full window after `release` or `end`. */
export interface Turn {
  /** How long the call has to run, if it does not end sooner, before its request can be taken to have arrived. */
  readonly holdMs: number;
  /** Says that the call has run for `holdMs`. */
  release(): void;
  /** Says that the call has ended, in any way. Only the first `end` counts. */
  end(): void;
}

/** Takes a waiting call out of line. It is harmless once the call has left the line. */
export type Withdraw = () => void;

/** The window is this much longer than it need be, for servers whose clocks count whole milliseconds. */
const MARGIN_MS = 5;
/** A timer that is late by up to this much costs no throughput. Time beyond that is never made up for. */
const CATCH_UP_MS = 5;
/** A call sets out for its worker this long before its turn. */
const LEAD_MS = 50;
/** Waiting for the ends of calls may lengthen the window by about this much. */
const SHORT_HOLD_MS = 150;
const LONG_HOLD_MS = 1000;
/** About how many of the latest calls make up the mean duration. */
const MEAN_OF_CALLS = 32;

/**
 * Spaces the starts of calls evenly, so that a server sees no more than `perS` of them in any second.
 *
 * Even starts alone would not do that. A request that is slow to arrive, as on a new connection or from a process that
 * has stalled, reaches the server together with later ones. So a call keeps its place in the window until it has ended,
 * by when its request has surely arrived. Where calls are slow, that would waste much of the rate, and a call keeps its
 * place only until it has been running for a moment.
 *
 * A call waits twice. It waits `untilNear` its turn while it holds no worker, and then `untilTurn` once a worker is
 * ready to run it. However long the workers take to start, the calls that have gathered meanwhile do not start together.
 */
export class RateLimiter {
  readonly #intervalMs: number;
  readonly #callsPerWindow: number;
  readonly #windowMs: number;
  /** When each of the latest calls was released, the earliest first. */
  readonly #releases = new Queue<number>();
  /** The calls that have had their turn and have not been released. */
  #held = 0;
  #nextTurnMs = -Infinity;
  #nextSetOutMs = -Infinity;
  #meanDurationMs = 0;
  readonly #firstTries = new Set<() => void>();
  readonly #retries = new Set<() => void>();
  readonly #ready = new Set<(turn: Turn) => void>();
  #timer: Timer | undefined;
  #isPassing = false;

  constructor(
    perS: number,
    private readonly clock = systemClock,
  ) {
    this.#intervalMs = 1000 / perS;
    this.#callsPerWindow = Math.max(1, Math.floor(perS));
    this.#windowMs = this.#callsPerWindow * this.#intervalMs + MARGIN_MS;
  }

  get waiting(): number {
    return this.#firstTries.size + this.#retries.size + this.#ready.size;
  }

  /** Calls `setOut` when a turn is near. Retries go first, since the results behind them wait for them. */
  untilNear(setOut: () => void, isRetry: boolean): Withdraw {
    return this.#join(isRetry ? this.#retries : this.#firstTries, setOut);
  }

  /** Calls `start` when the call may start. The caller must `end` the turn. */
  untilTurn(start: (turn: Turn) => void): Withdraw {
    return this.#join(this.#ready, start);
  }

  #join<Waiter>(line: Set<Waiter>, waiter: Waiter): Withdraw {
    line.add(waiter);
    this.#pass();
    return () => {
      // A timer that nobody waits for would keep the process alive.
      if (line.delete(waiter) && this.waiting === 0) this.#pass();
    };
  }

  /** Lets all the calls go that may, and sets the timer for the next. */
  #pass(): void {
    // A call that is let go may come straight back, and the pass that is under way then sees it.
    if (this.#isPassing) return;
    this.#isPassing = true;
    this.#timer?.cancel();
    try {
      let waitMs = 0;
      while (waitMs === 0) waitMs = this.#letOneGo();
      if (waitMs < Infinity) this.#timer = this.clock.after(Math.min(waitMs, MAX_TIMER_MS), () => this.#pass());
    } finally {
      this.#isPassing = false;
    }
  }

  /** Gives 0 if it has let a call go, and otherwise the time until it could. */
  #letOneGo(): number {
    const nowMs = this.clock.monotonicMs();
    const turnMs = Math.max(this.#nextTurnMs, this.#windowOpensMs(nowMs));
    if (this.#ready.size > 0 && turnMs <= nowMs) {
      this.#nextTurnMs = this.#following(this.#nextTurnMs, nowMs);
      takeFirst(this.#ready)(this.#newTurn(nowMs));
      return 0;
    }
    const line = this.#retries.size > 0 ? this.#retries : this.#firstTries;
    const setOutMs = Math.max(this.#nextSetOutMs, turnMs + this.#ready.size * this.#intervalMs - LEAD_MS);
    if (line.size > 0 && setOutMs <= nowMs) {
      this.#nextSetOutMs = this.#following(this.#nextSetOutMs, nowMs);
      takeFirst(line)();
      return 0;
    }
    return Math.ceil(Math.min(this.#ready.size > 0 ? turnMs : Infinity, line.size > 0 ? setOutMs : Infinity) - nowMs);
  }

  /** When the next call is due, after one that was due at `dueMs` goes now. */
  #following(dueMs: number, nowMs: number): number {
    return Math.max(dueMs, nowMs - CATCH_UP_MS) + this.#intervalMs;
  }

  #windowOpensMs(nowMs: number): number {
    const releases = this.#releases;
    while ((releases.peek() ?? Infinity) + this.#windowMs <= nowMs) releases.shift();
    if (this.#held + releases.length < this.#callsPerWindow) return -Infinity;
    return (releases.peek() ?? Infinity) + this.#windowMs;
  }

  #newTurn(startedMs: number): Turn {
    let isHeld = true;
    let hasEnded = false;
    this.#held++;
    const release = (): void => {
      if (!isHeld) return;
      isHeld = false;
      this.#held--;
      this.#releases.push(this.clock.monotonicMs());
      this.#pass();
    };
    const end = (): void => {
      if (hasEnded) return;
      hasEnded = true;
      const durationMs = Math.min(this.clock.monotonicMs() - startedMs, LONG_HOLD_MS);
      this.#meanDurationMs += (durationMs - this.#meanDurationMs) / MEAN_OF_CALLS;
      release();
    };
    return { holdMs: this.#meanDurationMs < SHORT_HOLD_MS ? LONG_HOLD_MS : SHORT_HOLD_MS, release, end };
  }
}

function takeFirst<Waiter>(line: Set<Waiter>): Waiter {
  const first = line.values().next().value as Waiter;
  line.delete(first);
  return first;
}
