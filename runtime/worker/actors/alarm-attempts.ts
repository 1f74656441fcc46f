import type { Clock } from "../../base/clock";
import { count, shortened } from "../../base/words";
import type { FailedAlarm } from "../../contracts/actors/alarms";
import { retryDelayMs } from "../../contracts/retries/policy";
import { maskSecrets } from "../../storage/known-secrets";
import type { AlarmCrashes, StoredAlarm } from "../../storage/state-records";

/** Why a try failed. The message continues a sentence. */
export interface AlarmFault {
  readonly message: string;
  /** What the user's code threw, if it threw. */
  readonly thrown?: unknown;
}

/** What is to be stored in place of an alarm whose try has failed, and how long that is to wait at least. */
export interface AlarmOutcome {
  readonly next: StoredAlarm;
  readonly notBeforeMs?: number;
}

const RETRIES_AFTER_CRASH = 2;
/** Changes that cannot be encoded harm no other member, so they get more tries than a crash. */
const RETRIES_AFTER_FAILED_CALL = 4;
/** A start most often fails for a passing cause, such as a database that is down. The alarm is to ring soon after that. */
const RETRIES_AFTER_FAILED_START = { retries: -1, backoff: { maxS: 5 } };
/**
 * Nothing tells a kill from outside from a death that the alarm caused, as by running out of memory. So it takes many
 * interruptions to set an alarm aside, and the last few of them happen while no other suspect rings.
 */
const MAX_INTERRUPTIONS = 8;
/** A crash belongs to a row if it follows the one before within this time. */
const CRASH_ROW_MS = 60_000;
const MAX_FAILURE_CHARACTERS = 1000;

/**
 * Decides what is stored for an alarm after a try that did not succeed: the same alarm at a later time, or the alarm set
 * aside. It stores nothing itself. `bundle` is the code that this process runs.
 */
export class AlarmAttempts {
  /** What follows for the alarms that the previous process left ringing. A start may set them before that is stored. */
  readonly #leftRinging = new WeakMap<StoredAlarm, StoredAlarm>();

  constructor(
    private readonly clock: Clock,
    private readonly bundle: string,
  ) {}

  /** For a handler that threw. An alarm without `retries` is set aside at once. */
  afterThrow(alarm: StoredAlarm, fault: AlarmFault): StoredAlarm {
    return this.#afterFailure(alarm, fault, 0);
  }

  /**
   * For an alarm whose member has failed to start, `failedStarts` times in a row. Unless the alarm has `retries`, that
   * uses up none of the tries that it has for faults of its own.
   */
  afterFailedStart(alarm: StoredAlarm, fault: AlarmFault, failedStarts: number): AlarmOutcome {
    const { retries, backoff = RETRIES_AFTER_FAILED_START.backoff } = alarm.options ?? {};
    if (retries !== undefined) return { next: this.#afterFailure(alarm, fault, retries) };
    const failed = { attempts: failedStarts, thrown: fault.thrown };
    const delayMs = retryDelayMs({ ...RETRIES_AFTER_FAILED_START, backoff }, failed, Math.random());
    if (delayMs === undefined) return { next: this.#afterFailure(alarm, fault, 0) };
    return { next: notRinging(alarm), notBeforeMs: this.clock.epochMs() + Math.ceil(delayMs) };
  }

  /** For an alarm whose changes could not be encoded. */
  afterFailedCall(alarm: StoredAlarm, fault: AlarmFault): StoredAlarm {
    return this.#afterFailure(alarm, fault, RETRIES_AFTER_FAILED_CALL);
  }

  /** For an alarm whose code was seen to end the process, or to fail its instance. */
  afterCrash(alarm: StoredAlarm, fault: AlarmFault): StoredAlarm {
    const crashes = this.#withCrash(alarm);
    const attempts = Math.max(alarm.attempts ?? 0, crashes.count - 1);
    return this.#afterFailure({ ...alarm, attempts, crashes }, fault, RETRIES_AFTER_CRASH);
  }

  /**
   * For an alarm that the previous process left ringing. It rings again at once. That counts against it only after a
   * crash, since otherwise the runtime was stopped, or the actor was killed or reloaded.
   */
  afterEndOfProcess(alarm: StoredAlarm, isAfterCrash: boolean): StoredAlarm {
    const next = isAfterCrash ? this.#afterInterruption(alarm) : notRinging(alarm);
    this.#leftRinging.set(alarm, next);
    return next;
  }

  /**
   * For an alarm that its own handler sets again. It starts afresh, but keeps its row of crashes, because a crash may
   * come after the handler has finished and its changes are stored.
   */
  afterRenewal(previous: StoredAlarm, next: StoredAlarm): StoredAlarm {
    const crashes = this.recentCrashes(previous);
    return crashes ? { ...next, crashes } : next;
  }

  /**
   * For an alarm that a constructor or `onStart` sets again. Every crash is followed by such a start, so to start afresh
   * here would let the alarm crash its process for ever.
   */
  afterSettingAtStart(stored: StoredAlarm, next: StoredAlarm): StoredAlarm {
    const previous = this.#leftRinging.get(stored) ?? stored;
    if (this.recentCrashes(previous)) return { ...notRinging(previous), atMs: next.atMs, options: next.options };
    const { interruptions, failure } = previous;
    return interruptions && failure === undefined ? { ...next, interruptions } : next;
  }

  /** The alarm's row of crashes, unless that is over or other code caused it. */
  recentCrashes({ crashes }: StoredAlarm): AlarmCrashes | undefined {
    const isRecent = crashes?.bundle === this.bundle && this.clock.epochMs() - crashes.lastAtMs < CRASH_ROW_MS;
    return isRecent ? crashes : undefined;
  }

  #afterInterruption(alarm: StoredAlarm): StoredAlarm {
    const interruptions = (alarm.interruptions ?? 0) + 1;
    const next = { ...notRinging(alarm), interruptions };
    if (interruptions < MAX_INTERRUPTIONS) return next;
    const failure = `its process ended ${interruptions} times while it rang, as when it runs out of memory or is killed`;
    return { ...next, crashes: this.#withCrash(alarm), failure };
  }

  #withCrash(alarm: StoredAlarm): AlarmCrashes {
    return { count: (this.recentCrashes(alarm)?.count ?? 0) + 1, lastAtMs: this.clock.epochMs(), bundle: this.bundle };
  }

  #afterFailure(alarm: StoredAlarm, { message, thrown }: AlarmFault, defaultRetries: number): StoredAlarm {
    const attempts = (alarm.attempts ?? 0) + 1;
    const options = { ...alarm.options, retries: alarm.options?.retries ?? defaultRetries };
    const delayMs = retryDelayMs(options, { attempts, thrown }, Math.random());
    const next = { ...notRinging(alarm), attempts };
    if (delayMs === undefined) return { ...next, failure: failureText(message) };
    return { ...next, atMs: Math.max(alarm.atMs, this.clock.epochMs() + Math.ceil(delayMs)) };
  }
}

/** The alarm as it was before it began to ring, for a try that does not count. */
export function notRinging(alarm: StoredAlarm): StoredAlarm {
  return { ...alarm, isRinging: undefined };
}

/** What users are shown of an alarm that has been set aside. */
export function failedAlarmOf({ key, name, attempts = 0, interruptions = 0, failure = "" }: StoredAlarm): FailedAlarm {
  return { name, key: key || null, attempts: attempts + interruptions, message: failure };
}

/** How a sentence in the log begins that is about this alarm. */
export function alarmSubject({ key, name }: Pick<StoredAlarm, "key" | "name">): string {
  return key ? `The alarm "${name}" of member "${key}"` : `The alarm "${name}"`;
}

export function delayNotice(alarm: Pick<StoredAlarm, "key" | "name">, cause: string): string {
  const advice = "It is tried again by itself. Mend the cause, or reset the member.";
  return `${alarmSubject(alarm)} is overdue, because that member cannot start: ${failureText(cause).replace(/\.$/, "")}. ${advice}`;
}

export function setAsideNotice(alarm: StoredAlarm): string {
  const { attempts, message } = failedAlarmOf(alarm);
  const advice = "It rings no more until it is set again. Cancelling it, or a reset, removes it.";
  return `${alarmSubject(alarm)} was set aside after ${count(attempts, "attempt")}: ${message.replace(/\.$/, "")}. ${advice}`;
}

/** The text is stored and shown, so it must hold no secret. */
export function failureText(message: string): string {
  return shortened(maskSecrets(message), MAX_FAILURE_CHARACTERS);
}
