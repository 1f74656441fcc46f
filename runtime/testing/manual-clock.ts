import { inspect } from "node:util";
import type { Clock, Timer } from "../base/clock";
import { ignore } from "../base/deferred";
import { troupeError } from "../contracts/errors/errors";
import { currentScope, outsideScopes } from "./scope";
import { TestTime } from "./test-time";
import type { TestClock } from "./api";

/** What a clock needs to know of an actor that runs on it. */
export interface ClockUser {
  /** The times of the alarms that are still to ring. */
  alarmTimes(): number[];
  /** Resolves once the actor is up and none of its alarms rings. */
  whenQuiet(): Promise<void>;
  /** What has made alarms use up their tries since this was last asked. */
  takeAlarmFailures(): unknown[];
}

interface ManualTimer extends Timer {
  readonly atMs: number;
  fire(): void;
}

/** Hosts look at the time every few seconds. Over a long quiet span, each step is at least this share of the span so far. */
const MIN_STEP_SHARE = 1 / 16;
/** More rounds of alarms than this at one instant are taken for an endless loop. */
const MAX_ROUNDS_AT_ONCE = 1000;

/**
 * The clock of one or more test actors. A host's timer fires when the test has moved the time to it, or at once if it has
 * no delay. Real time fires none, so a slow machine changes no outcome, and an actor that is left behind stays still.
 */
export class ManualClock implements TestClock {
  readonly time = new TestTime();
  readonly users = new Set<ClockUser>();
  readonly #timers = new Set<ManualTimer>();
  #lastAdvance: Promise<unknown> = Promise.resolve();
  #isFiringScheduled = false;
  #roundsAtOnce = 0;

  /** The clock as the hosts use it. */
  readonly forHosts: Clock = {
    epochMs: () => this.#hostTime(),
    monotonicMs: () => this.time.seenMs,
    after: (delayMs, callback) =>
      this.#after(
        delayMs,
        callback,
        this.time.followFakeTimers(delayMs, () => this.#fireDue()),
      ),
    // With an interval among the fake timers, a test could never run them all.
    every: (periodMs, callback) => this.#every(periodMs, callback),
  };

  /** This also freezes the time, so that what the test computes from it stays true. */
  readonly now = (): number => this.time.freeze(this.#alarmTimes().length > 0);

  readonly advance = (ms: number): Promise<void> =>
    this.#inTurn(async () => {
      if (!Number.isFinite(ms) || ms < 0) {
        throw troupeError("INVALID_ARGUMENT", `clock.advance() takes milliseconds from 0 up, not ${inspect(ms)}.`);
      }
      await this.#settle();
      await this.#advanceTo(this.now() + ms);
    });

  readonly advanceToNext = (): Promise<boolean> =>
    this.#inTurn(async () => {
      const hadAlarms = this.#alarmTimes().length > 0;
      await this.#settle();
      const nextMs = earliest(this.#alarmTimes());
      await this.#advanceTo(nextMs === Infinity ? this.now() : nextMs);
      return hadAlarms || nextMs !== Infinity;
    });

  /** Call this before an actor gets a call or a socket's event. */
  noteCall(): void {
    this.#roundsAtOnce = 0;
    this.time.noteCall();
    // The test may have set the system time, which fires no timer.
    if (this.time.isFaked) this.#fireDue();
  }

  /** Advances take turns, and an alarm's failure is reported by the first of them that ends after it. */
  #inTurn<Result>(task: () => Promise<Result>): Promise<Result> {
    const turn = this.#lastAdvance.then(async () => {
      const result = await task();
      const failures = [...this.users].flatMap((user) => user.takeAlarmFailures());
      if (failures.length > 0) throw failures[0];
      return result;
    });
    this.#lastAdvance = turn.catch(ignore);
    // This promise has no handler, so a failure is reported even if the test does not await it.
    return turn.then((result) => result);
  }

  async #advanceTo(targetMs: number): Promise<void> {
    let quietSinceMs = this.now();
    for (let nowMs = quietSinceMs; nowMs < targetMs; nowMs = this.now()) {
      const alarmMs = earliest(this.#alarmTimes().filter((atMs) => atMs > nowMs));
      const timerMs = earliest([...this.#timers].map(({ atMs }) => atMs));
      const strideMs = Math.ceil((nowMs - quietSinceMs) * MIN_STEP_SHARE);
      const nextMs = Math.min(targetMs, alarmMs, Math.max(timerMs, nowMs + strideMs));
      if (nextMs === alarmMs) quietSinceMs = nextMs;
      this.time.moveBy(nextMs - nowMs);
      await this.#settle();
    }
  }

  /** Fires what is due, and waits for all that follows from it without any passing of time. */
  async #settle(): Promise<void> {
    this.#roundsAtOnce = 0;
    do {
      if (this.#roundsAtOnce >= MAX_ROUNDS_AT_ONCE) {
        const problem = `Alarms have rung ${MAX_ROUNDS_AT_ONCE} times in a row without any time passing.`;
        throw troupeError("INVALID_ARGUMENT", `${problem} Have onAlarm set the next alarm for later than Date.now().`);
      }
      this.#fireDue();
      await Promise.all([...this.users].map((user) => user.whenQuiet()));
    } while (this.#dueTimers().length > 0);
  }

  #hostTime(): number {
    const nowMs = this.time.readForHost();
    this.#fireSoonIfDue();
    return nowMs;
  }

  #after(delayMs: number, callback: () => void, stopFollowing = ignore): Timer {
    const scope = currentScope();
    const timer: ManualTimer = {
      atMs: this.time.lastSeen() + delayMs,
      fire: () => (scope ? scope.enter(callback) : callback()),
      cancel: () => {
        this.#timers.delete(timer);
        stopFollowing();
      },
    };
    this.#timers.add(timer);
    this.#fireSoonIfDue();
    return timer;
  }

  #every(periodMs: number, callback: () => void): Timer {
    const tick = (): void => {
      timer = this.#after(Math.max(1, periodMs), tick);
      callback();
    };
    let timer = this.#after(Math.max(1, periodMs), tick);
    return { cancel: () => timer.cancel() };
  }

  #fireSoonIfDue(): void {
    if (this.#isFiringScheduled || this.#dueTimers().length === 0) return;
    this.#isFiringScheduled = true;
    const fire = (): void => {
      this.#isFiringScheduled = false;
      if (this.#roundsAtOnce < MAX_ROUNDS_AT_ONCE) this.#fireDue();
    };
    outsideScopes(() => setImmediate(fire));
  }

  #fireDue(): void {
    const due = this.#dueTimers().sort((a, b) => a.atMs - b.atMs);
    if (due.length > 0) this.#roundsAtOnce++;
    for (const timer of due) {
      // An earlier timer's callback may have cancelled this one.
      if (!this.#timers.has(timer)) continue;
      timer.cancel();
      timer.fire();
    }
  }

  #dueTimers(): ManualTimer[] {
    const nowMs = this.time.lastSeen();
    return [...this.#timers].filter(({ atMs }) => atMs <= nowMs);
  }

  #alarmTimes(): number[] {
    return [...this.users].flatMap((user) => user.alarmTimes());
  }
}

function earliest(times: readonly number[]): number {
  return times.reduce((min, time) => Math.min(min, time), Infinity);
}
