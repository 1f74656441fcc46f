import { afterRunning, MAX_TIMER_MS, systemClock, type Timer } from "../../base/clock";
import { RateLimiter } from "../../base/rate-limiter";
import { type Turns, TurnTaker } from "../../base/turn-taker";
import { unlessAborted } from "../../base/unless-aborted";
import { hasCode } from "../../contracts/errors/errors";
import { keepsLosingWorker, MAX_ATTEMPTS, MAX_CRASHING_ROWS } from "./crashes";
import type { Pace } from "./stage-planner";
import { type StepOutcome, timedOut } from "./step-call";
import type { PerformCall, Step } from "./task";

/** Runs a call once the stage has room for it. */
type Schedule = <T>(call: () => Promise<T>) => Promise<T>;

/** A try whose worker has died, or has not answered in time and is being ended. */
interface LostTry {
  readonly kind: "died" | "timedOut";
  readonly death?: unknown;
  readonly hasStarted: boolean;
}

/** How long after its timeout a worker that runs several calls is taken to be blocked. */
const BLOCKED_AFTER_MS = 1000;

/**
 * Makes the calls of a paced stage, each within the rate and the timeout.
 *
 * A call that crashes or blocks a worker takes the other calls in that worker with it, and nobody knows which was to
 * blame. So each of them is made again in a worker that runs nothing else, and only what happens there counts.
 */
export class PacedCalls {
  readonly #limiter: RateLimiter | undefined;
  /** The rows that have each ended a worker since a call last came back. */
  #crashingRows = 0;
  #answeredCalls = 0;

  constructor(
    private readonly step: Step,
    private readonly pace: Pace,
    private readonly perform: PerformCall,
    private readonly schedule: Schedule,
  ) {
    this.#limiter = pace.perS === undefined ? undefined : new RateLimiter(pace.perS);
  }

  get waitingForRate(): number {
    return this.#limiter?.waiting ?? 0;
  }

  /** Rejects only if the signal aborts, or for a fault of the stage itself. */
  async call(input: unknown, isRetry: boolean, signal: AbortSignal): Promise<StepOutcome> {
    const answeredBefore = this.#answeredCalls;
    const sharesWorker = this.pace.inFlight > 1 && this.step.code !== undefined;
    const shared = sharesWorker ? await this.#try(input, { isRetry, isAlone: false, signal }) : undefined;
    if (shared && !isLost(shared)) return shared;

    for (let attempt = 1; ; attempt++) {
      const isRepeat = isRetry || sharesWorker || attempt > 1;
      const alone = await this.#try(input, { isRetry: isRepeat, isAlone: true, signal });
      if (!isLost(alone)) return alone;
      if (alone.kind === "timedOut") return timedOut(this.step, this.pace.timeoutS as number);
      if (attempt === MAX_ATTEMPTS) return this.#crashOf(input, alone, answeredBefore);
    }
  }

  /** The rows that crash are the last of those under way to end, so one counts only if no call came back all the while. */
  #crashOf(input: unknown, { death, hasStarted }: LostTry, answeredBefore: number): StepOutcome {
    const error = keepsLosingWorker(this.step.name, death);
    const isOneRow = this.step.kind !== "mapBatches" || (input as unknown[]).length === 1;
    if (isOneRow && this.#answeredCalls === answeredBefore) this.#crashingRows++;
    // If the call has not even started, then loading the stage is what ends the worker.
    if (!hasStarted || this.#crashingRows >= MAX_CRASHING_ROWS) throw error;
    return { error, how: "crash" };
  }

  async #try(input: unknown, how: TryOptions): Promise<StepOutcome | LostTry> {
    const turns = new TurnTaker(this.#limiter);
    try {
      how.signal.throwIfAborted();
      await unlessAborted(new Promise<void>((setOut) => turns.untilNear(setOut, how.isRetry)), how.signal);
      return await this.schedule(() => this.#performInTime(input, turns, how));
    } finally {
      turns.end();
    }
  }

  async #performInTime(input: unknown, taker: TurnTaker, how: TryOptions): Promise<StepOutcome | LostTry> {
    const { isAlone, signal } = how;
    const { timeoutS } = this.pace;
    signal.throwIfAborted();
    const givenUp = new AbortController();
    const giveUp = (): void => givenUp.abort();
    signal.addEventListener("abort", giveUp);
    const progress: { hasStarted: boolean; timer?: Timer } = { hasStarted: false };
    const turns: Turns = {
      untilTurn: (start) =>
        taker.untilTurn((holdMs) => {
          progress.hasStarted = true;
          // A worker that runs several calls times them itself. The timer here only finds out whether it is blocked.
          const limitMs = timeoutS && timeoutS * 1000 + (isAlone ? 0 : BLOCKED_AFTER_MS);
          if (limitMs) progress.timer = afterRunning(systemClock, Math.min(limitMs, MAX_TIMER_MS), giveUp);
          start(holdMs);
        }),
      release: () => taker.release(),
      end: () => taker.end(),
    };
    try {
      const request = { step: this.step, input, timeoutS: isAlone ? undefined : timeoutS };
      const sharing = isAlone ? { inFlight: 1 } : this.pace;
      const outcome = await this.perform(request, { sharing, turns, signal: givenUp.signal });
      this.#crashingRows = 0;
      this.#answeredCalls++;
      return outcome;
    } catch (error) {
      signal.throwIfAborted();
      if (givenUp.signal.aborted) return { kind: "timedOut", hasStarted: true };
      if (hasCode(error, "WORKER_DIED")) return { kind: "died", death: error, hasStarted: progress.hasStarted };
      throw error;
    } finally {
      progress.timer?.cancel();
      signal.removeEventListener("abort", giveUp);
    }
  }
}

function isLost(outcome: StepOutcome | LostTry): outcome is LostTry {
  return "kind" in outcome;
}

interface TryOptions {
  readonly isRetry: boolean;
  /** Whether the call's worker runs no other call meanwhile. A closure, which has no worker, counts as alone. */
  readonly isAlone: boolean;
  readonly signal: AbortSignal;
}
