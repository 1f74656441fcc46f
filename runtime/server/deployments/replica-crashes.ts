import type { Clock } from "../../base/clock";
import type { CrashInfo, Impairment } from "../../contracts/condition";
import type { Explanation } from "../../contracts/errors/errors";
import { explain } from "../../contracts/errors/explanation";
import { CrashHistory } from "../crash-history";

/**
 * The crashes of a deployment's replicas, those that were replaced for failing their health checks included.
 *
 * One fault that takes several replicas down counts once towards a loop. A crash that comes after the deployment was back
 * at full strength is another fault, however long that replica had run.
 */
export class ReplicaCrashes {
  readonly #history: CrashHistory;
  #last: { readonly reason: Explanation; readonly atMs: number } | undefined;
  #hasRecovered = false;

  constructor(
    private readonly clock: Clock,
    onLoopEnded: () => void,
  ) {
    this.#history = new CrashHistory(clock, onLoopEnded);
  }

  get info(): CrashInfo {
    return this.#history.info;
  }

  get impairment(): Impairment | undefined {
    return this.#history.impairment;
  }

  /** While a loop lasts, a sentence that says so, with the latest cause and the end of that replica's log. */
  get loop(): Explanation | undefined {
    if (!this.impairment || !this.#last) return undefined;
    return explain("It is in a crash loop: its replicas keep failing. Last time, ", this.#last.reason);
  }

  record(reason: Explanation, launchedAtMs: number): void {
    const previousFaultAtMs = this.#hasRecovered ? this.#last?.atMs : undefined;
    this.#history.restarts++;
    this.#history.record(reason, Math.max(launchedAtMs, previousFaultAtMs ?? -Infinity));
    this.#last = { reason, atMs: this.clock.monotonicMs() };
    this.#hasRecovered = false;
  }

  /** All wanted replicas run. */
  noteRecovery(): void {
    this.#hasRecovered = true;
  }

  /** The crashes so far say nothing about the target. */
  startAfresh(): void {
    this.#history.startAfresh();
  }
}
