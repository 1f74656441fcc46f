import type { Clock, Timer } from "../../base/clock";
import { ignore, settlesWithin } from "../../base/deferred";
import { Stopwatch, TICK_MS } from "../../base/stopwatch";

/** A worker that has left a ping unanswered for this long is unresponsive. */
export const UNRESPONSIVE_MS = 5000;
/** A request for the status sends pings of its own, so this pace matters only to those who follow the status. */
const PING_PERIOD_MS = 5000;

export interface PingedWorker {
  /** Settles when the worker has answered or ended. */
  ping(): Promise<unknown>;
  isDebugged(): boolean;
}

/** A worker that is silent under a debugger is taken to be `paused`, which is not its fault. */
export type PingOutcome = "answered" | "unresponsive" | "paused";

/** Finds out whether a worker still answers, or is frozen or in an endless loop. At most one ping is under way. */
export class Responsiveness {
  /** Called when `isUnresponsive` has changed. */
  onChange: (() => void) | undefined;
  isUnresponsive = false;

  #nextPing: Timer | undefined;
  #hasEnded = false;
  #unanswered: { readonly answer: Promise<void>; readonly stopwatch: Stopwatch } | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly worker: PingedWorker,
  ) {}

  /** For how long the worker has left a ping unanswered. */
  get silentMs(): number {
    return this.#unanswered?.stopwatch.elapsedMs ?? 0;
  }

  /** Pings the worker from now until `end`. Beginning twice is harmless. */
  begin(): void {
    if (!this.#hasEnded && !this.#nextPing) this.#schedulePing();
  }

  end(): void {
    this.#hasEnded = true;
    this.#nextPing?.cancel();
  }

  /** Asks now, and takes no longer than `UNRESPONSIVE_MS`. */
  async check(): Promise<PingOutcome> {
    const answer = this.#ping();
    while (!this.isUnresponsive) {
      if (await settlesWithin(answer, TICK_MS, this.clock)) return "answered";
      if (this.worker.isDebugged()) return "paused";
    }
    return "unresponsive";
  }

  /** All workers are pinged at the same moments, so that an idle runtime wakes once and not once for each. */
  #schedulePing(): void {
    // A timer may fire a little early, which must not lead to a second ping for the same moment.
    const nowMs = this.clock.monotonicMs();
    const dueMs = (Math.round(nowMs / PING_PERIOD_MS) + 1) * PING_PERIOD_MS;
    this.#nextPing = this.clock.after(dueMs - nowMs, () => {
      this.#schedulePing();
      void this.#ping();
    });
  }

  #ping(): Promise<void> {
    if (this.#unanswered) return this.#unanswered.answer;
    const stopwatch = new Stopwatch(this.clock, {
      isExcused: () => this.worker.isDebugged(),
      ticked: () => this.#judge(),
    });
    const answer = this.worker
      .ping()
      .catch(ignore)
      .then(() => {
        stopwatch.stop();
        this.#unanswered = undefined;
        this.#judge();
      });
    this.#unanswered = { answer, stopwatch };
    return answer;
  }

  #judge(): void {
    const isUnresponsive = this.silentMs >= UNRESPONSIVE_MS;
    if (isUnresponsive === this.isUnresponsive) return;
    this.isUnresponsive = isUnresponsive;
    this.onChange?.();
  }
}
