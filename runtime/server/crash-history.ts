import type { Clock, Timer } from "../base/clock";
import type { CrashInfo, Impairment } from "../contracts/condition";
import type { Explanation } from "../contracts/errors/errors";

/** This many crashes in a row make a crash loop. */
const LOOP_CRASHES = 3;
/** A run that lasts this long has recovered, so its crash begins a new row. */
const RECOVERED_MS = 60_000;
/** A loop is over when there has been no crash for three times as long as the last run lasted, and at least this long. */
const MIN_QUIET_MS = 10_000;

/**
 * The crashes of one actor, or of all replicas of one deployment. It reports a crash loop for as long as the loop lasts,
 * including the moments between two crashes in which a process is up.
 *
 * A crash lengthens the row only if the run that crashed began after the row's previous crash. So one fault that takes
 * several replicas down at once counts once.
 */
export class CrashHistory {
  /** The owner counts these, since not every crash is followed by a restart. */
  restarts = 0;

  #last: { readonly reason: Explanation; readonly atMs: number } | undefined;
  #crashesInRow = 0;
  #rowGrewAtMs = -Infinity;
  #loopEnd: Timer | undefined;
  #loopEndsAtMs = -Infinity;

  /** `onLoopEnded` is called when a loop has ended by itself, which nothing else would announce. */
  constructor(
    private readonly clock: Clock,
    private readonly onLoopEnded: () => void,
  ) {}

  /** `startedAtMs` is when the run that crashed was launched, on the monotonic clock. */
  record(reason: Explanation, startedAtMs: number): void {
    const nowMs = this.clock.monotonicMs();
    const livedMs = nowMs - startedAtMs;
    this.#last = { reason, atMs: this.clock.epochMs() };
    if (startedAtMs < this.#rowGrewAtMs) return;

    this.#crashesInRow = livedMs < RECOVERED_MS ? this.#crashesInRow + 1 : 1;
    this.#rowGrewAtMs = nowMs;
    // One short run among longer ones must not end the loop before the next of those has had time to crash.
    const quietMs = Math.max(MIN_QUIET_MS, 3 * livedMs, this.#loopEndsAtMs - nowMs);
    this.#endLoop();
    if (this.#crashesInRow < LOOP_CRASHES) return;
    this.#loopEndsAtMs = nowMs + quietMs;
    this.#loopEnd = this.clock.after(quietMs, () => {
      this.#endLoop();
      this.onLoopEnded();
    });
  }

  /** Forgets the row, because the code that crashed has been replaced or is gone. The count and the last cause stay. */
  startAfresh(): void {
    this.#crashesInRow = 0;
    this.#endLoop();
  }

  get info(): CrashInfo {
    return {
      restarts: this.restarts,
      lastCrash: this.#last?.reason.message ?? "",
      lastCrashAtMs: this.#last?.atMs ?? null,
    };
  }

  /** Set while a crash loop lasts. */
  get impairment(): Impairment | undefined {
    if (!this.#loopEnd || !this.#last) return undefined;
    const { message, summary = message } = this.#last.reason;
    return {
      kind: "CRASHING",
      message: `it has crashed ${this.#crashesInRow} times in a row, and its log says why. Last time, ${summary}`,
    };
  }

  #endLoop(): void {
    this.#loopEnd?.cancel();
    this.#loopEnd = undefined;
    this.#loopEndsAtMs = -Infinity;
  }
}
