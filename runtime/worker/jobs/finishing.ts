import { count, formatDuration } from "../../base/words";
import { IdleWork } from "./idle-work";
import { describeWork, outwait, pendingWork, type PendingWork } from "./pending-work";

// How long a job's process lives on after its function has ended. Plain Node would wait for everything, and for ever.
// Nothing tells a timer that will write a file from one that only ticks, so each kind of work gets a time of its own.

/** `JobRun` kills a process that is too busy to keep this limit, a little later. */
const LIMIT_MS = 20_000;
/** Timers, threads and open files may write later. */
const QUIET_MS = 5000;
/** This is for servers, watchers and requests that have no answer yet. `IdleWork` lets idle connections go sooner. */
const QUIET_CONNECTION_MS = 1000;
/** The time that is kept back before the process is killed, in which to store the result. */
const STORING_MS = 1000;

/** A job that has thrown gets less, because its other tasks run on meanwhile. */
const FAILURE_LIMIT_MS = 2000;
const FAILURE_QUIET_MS = 200;

/** The wait of a job that has returned. */
export class Finishing {
  readonly #idleWork = new IdleWork();
  #endsAtMs = Infinity;

  /** Must be called before the job's code loads. */
  watch(): void {
    this.#idleWork.watch();
  }

  /** Has the wait end in time for a kill that comes in `leftMs`. The job may not have returned yet. */
  fitWithin(leftMs: number): void {
    this.#endsAtMs = Math.min(this.#endsAtMs, performance.now() + leftMs - STORING_MS);
  }

  /** Resolves with a warning if the job's work has not let the process exit in time. */
  async wait(): Promise<string> {
    const startedAtMs = performance.now();
    this.#idleWork.noteReturn();
    const work = await outwait({
      endsAtMs: () => Math.min(startedAtMs + LIMIT_MS, this.#endsAtMs),
      quietMs: quietMsOf,
      onLook: (seen, quietMs) => this.#idleWork.release(seen, quietMs),
    });
    const waited = formatDuration(performance.now() - startedAtMs);
    return `It was ended ${waited} after it had returned, with this still open: ${describeWork(work)}. ${ADVICE}`;
  }

  /** The warning for a process that has run out of work. It is empty if nothing is amiss. */
  warningOnRunningDry(): string {
    const { droppedTimers } = this.#idleWork;
    if (droppedTimers === 0) return "";
    return `It had returned with this still open, and that was not waited for: ${count(droppedTimers, "timer")}. Await, clear or unref() that before returning.`;
  }
}

/** The warning for a job that has returned, and whose own code then ends the process. It is empty if nothing is amiss. */
export function warningOnExit(): string {
  const work = pendingWork();
  if (work.requests === 0 && work.children.length === 0) return "";
  return `It called process.exit() after it had returned, with this still open: ${describeWork(work)}. ${ADVICE}`;
}

/** For a job that has thrown: lets the writes under way finish. Resolves with a warning if some have not. */
export async function finishAfterFailure(): Promise<string> {
  const { requests, files } = pendingWork();
  if (requests === 0 && files.length === 0) return "";
  const startedAtMs = performance.now();
  const work = await outwait({ endsAtMs: () => startedAtMs + FAILURE_LIMIT_MS, quietMs: () => FAILURE_QUIET_MS });
  const wasCutShort = performance.now() - startedAtMs >= FAILURE_LIMIT_MS;
  return wasCutShort ? `It was ended after it had thrown, with this still open: ${describeWork(work)}.` : "";
}

const ADVICE = "What it had yet to write is lost. Await or close that before returning.";

function quietMsOf({ children, files, timers, connections }: PendingWork): number {
  if (children.length > 0) return Infinity;
  const hasOnlyConnections = connections > 0 && files.length === 0 && timers === 0;
  return hasOnlyConnections ? QUIET_CONNECTION_MS : QUIET_MS;
}
