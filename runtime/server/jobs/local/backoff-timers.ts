import type { Clock, Timer } from "../../../base/clock";
import type { JobRecord } from "../../store/records";
import { backoffLeftMs } from "../attempt-history";

/** Timers stand still while the machine sleeps, so a long wait is made of short ones that each look at the time. */
const RECHECK_MS = 60_000;

/** The jobs that wait after a failure before they queue again. */
export class BackoffTimers {
  readonly #timers = new Map<string, Timer>();

  constructor(private readonly clock: Clock) {}

  get size(): number {
    return this.#timers.size;
  }

  has(id: string): boolean {
    return this.#timers.has(id);
  }

  /** Says whether the job has to wait. If so, `onDue` is called when it no longer has to. */
  hold(record: JobRecord, onDue: () => void): boolean {
    const leftMs = backoffLeftMs(record, this.clock.epochMs());
    if (leftMs === 0) return false;
    const timer = this.clock.after(Math.min(leftMs, RECHECK_MS), () => {
      this.#timers.delete(record.id);
      if (!this.hold(record, onDue)) onDue();
    });
    this.#timers.set(record.id, timer);
    return true;
  }

  cancel(id: string): void {
    this.#timers.get(id)?.cancel();
    this.#timers.delete(id);
  }
}
