import type { Clock, Timer } from "../../base/clock";
import { messageOf } from "../../base/thrown";
import { TimerIndex } from "../../base/timer-index";
import { hasCode, TroupeError } from "../../contracts/errors/errors";
import type { IncomingCall } from "../../rpc/incoming-call";
import type { StateJournal } from "../../storage/state-journal";
import type { StoredAlarm } from "../../storage/state-records";
import { type AlarmAttempts, type AlarmFault, type AlarmOutcome, alarmSubject, notRinging } from "./alarm-attempts";
import { AlarmCall } from "./alarm-call";
import { AlarmDelays } from "./alarm-delays";
import { AlarmQueues } from "./alarm-queues";
import type { WitnessedCrash } from "./crash-witness";

/** What the scheduler needs from the store that it is part of. */
export interface AlarmStorage {
  readonly clock: Clock;
  readonly attempts: AlarmAttempts;
  readonly stored: Pick<StateJournal, "alarm" | "allAlarms">;
  /** Stores the alarms with one sync, and says whether that succeeded. */
  writeAlarms(alarms: readonly StoredAlarm[]): boolean;
}

/** The alarms that have been interrupted about equally often. */
interface Lane {
  readonly minInterruptions: number;
  /** How many of the alarms may ring at once. */
  readonly slots: number;
  readonly waiting: TimerIndex<StoredAlarm>;
  /** The unanswered calls that hold a slot. Their alarms are stored as ringing. */
  readonly ringing: Set<AlarmCall>;
}

/**
 * The more often an alarm has been interrupted, the fewer of its like ring beside it. So of the alarms that rang when
 * a process died, the innocent finish, and only the one that kills the process goes on being interrupted.
 */
const LANES = [
  { minInterruptions: 0, slots: Infinity },
  { minInterruptions: 2, slots: 32 },
  { minInterruptions: 4, slots: 1 },
];
/** An alarm that has held a slot for this long is presumed innocent, and gives the slot to an alarm that waits. */
const MAX_TURN_MS = 30_000;
/** Timers stand still while a laptop sleeps, so the wall clock is looked at this often. */
const MAX_WAIT_MS = 15_000;
/** An alarm whose try came to nothing through no fault of its own, as when its member was killed, waits this long. */
const RING_AGAIN_MS = 5000;
const WRITE_AGAIN_MS = 1000;
/** Each alarm may wake a member, so more than this many are spread over several turns of the event loop. */
const MAX_ALARMS_PER_PASS = 1000;
/** While several alarms keep crashing the process, each new process first serves calls for this long. */
const PAUSE_AMID_CRASHES_MS = 2500;

/**
 * Rings the stored alarms of an actor, or of a family's members, by making calls to the instances.
 *
 * An alarm is stored as ringing before its call is made, and all the alarms that are due together share that write. A
 * handler that finishes removes or replaces the alarm in its own commit. If the alarm is still stored once its call has
 * been answered, or once the process has ended, the try has failed, and the scheduler stores what follows from that.
 */
export class AlarmScheduler {
  readonly delays: AlarmDelays;

  readonly #lanes: Lane[];
  readonly #queues: AlarmQueues;
  readonly #replyChannel = { reply: (call: IncomingCall) => this.#onAnswer(call as AlarmCall) };
  /** The outcomes that are yet to be stored. */
  readonly #outcomes = new Map<StoredAlarm, AlarmOutcome>();
  /** Set from `start` to `stop`. */
  #deliver: ((call: IncomingCall) => void) | undefined;
  #hasStarted = false;
  #isStopped = false;
  /** These two times are on the monotonic clock. */
  #pausedUntilMs = 0;
  #nextPass: { readonly timer: Timer; readonly atMs: number } | undefined;

  constructor(private readonly storage: AlarmStorage) {
    this.delays = new AlarmDelays(storage.stored);
    this.#lanes = LANES.map((lane) => ({
      ...lane,
      waiting: new TimerIndex((alarm: StoredAlarm) => this.#isStored(alarm)),
      ringing: new Set(),
    }));
    this.#queues = new AlarmQueues(storage.clock, (call) => {
      // A call for an alarm that is gone would wake its member for nothing, or make a member that was reset again.
      if (this.#isStored(call.alarm)) this.#deliver?.(call);
      else call.resolve(undefined);
    });
  }

  /**
   * Takes over the stored alarms. Nothing is written before `start`, because a reload that fails can go back to the old
   * code only while the journal is as that code left it. An alarm that is left ringing is counted by the next process.
   */
  load(isAfterCrash: boolean): void {
    const { stored, attempts, clock } = this.storage;
    let crashing = 0;
    for (const alarm of stored.allAlarms()) {
      if (attempts.recentCrashes(alarm) && alarm.failure === undefined) crashing++;
      if (!alarm.isRinging) this.add(alarm);
      else this.#noteOutcome(alarm, attempts.afterEndOfProcess(alarm, isAfterCrash));
    }
    if (crashing > 1) this.#pausedUntilMs = clock.monotonicMs() + PAUSE_AMID_CRASHES_MS;
  }

  /** No alarm rings before this is called. */
  start(deliver: (call: IncomingCall) => void): void {
    if (this.#isStopped) return;
    this.#hasStarted = true;
    this.#deliver = deliver;
    this.#passWithin(0);
  }

  /** Rings no more alarms. If the end of the process cuts a handler short after this, that is not the alarm's fault. */
  stop(): void {
    this.#isStopped = true;
    this.#deliver = undefined;
    this.#nextPass?.timer.cancel();
    this.#excuse(this.#ringingCalls());
    this.#storeOutcomes();
  }

  /** Takes note of an alarm that has been stored. An alarm that has been replaced or removed needs no notice. */
  add(alarm: StoredAlarm, notBeforeMs = -Infinity): void {
    if (alarm.failure !== undefined) return;
    const atMs = Math.max(alarm.atMs, notBeforeMs);
    this.#laneOf(alarm).waiting.add(alarm, atMs);
    this.#passWithin(atMs - this.storage.clock.epochMs());
  }

  /** Notes that a call has run. Its answer comes later, with the commit. */
  noteHandled(call: IncomingCall): void {
    if (call instanceof AlarmCall) this.#queues.finish(call);
  }

  /** Stores who is to blame, in the last moment of the process. */
  noteCrash({ call, isSoleCause, ...fault }: WitnessedCrash): void {
    // The alarms that merely rang beside the culprit are innocent.
    if (isSoleCause) {
      for (const { alarm } of this.#ringingCalls()) this.#noteOutcome(alarm, notRinging(alarm));
    }
    this.#blame(call, fault);
    this.#storeOutcomes();
  }

  /** Stores who is to blame for the failure of one instance, which `endInstance` ends. Its other alarms ring again at once. */
  noteFailure(key: string, { call, isSoleCause, ...fault }: WitnessedCrash, endInstance: () => void): void {
    const ringing = this.#ringingCalls().filter((each) => each.key === key);
    endInstance();
    for (const { alarm } of ringing) this.#noteOutcome(alarm, notRinging(alarm));
    // An alarm may have given its work to other code of the instance, and would then fail it again at every try.
    this.#blame(isSoleCause ? call : ringing[0], fault);
    this.#storeOutcomes();
  }

  #blame(call: IncomingCall | undefined, fault: AlarmFault): void {
    if (!(call instanceof AlarmCall) || call.replyChannel !== this.#replyChannel) return;
    console.error(`${alarmSubject(call.alarm)} failed: ${fault.message}.`);
    // The handler may have finished and set the alarm again. That alarm would only crash the process in its turn.
    const alarm = this.storage.stored.alarm(call.key, call.alarm.name);
    if (alarm && alarm.failure === undefined) this.#noteOutcome(alarm, this.storage.attempts.afterCrash(alarm, fault));
  }

  #passWithin(delayMs: number): void {
    if (!this.#deliver) return;
    const { clock } = this.storage;
    const nowMs = clock.monotonicMs();
    const atMs = Math.max(this.#pausedUntilMs, nowMs + Math.max(0, Math.min(MAX_WAIT_MS, delayMs)));
    if (this.#nextPass && this.#nextPass.atMs <= atMs) return;
    this.#nextPass?.timer.cancel();
    this.#nextPass = { timer: clock.after(atMs - nowMs, () => this.#pass()), atMs };
  }

  #pass(): void {
    const { clock } = this.storage;
    this.#nextPass = undefined;
    for (const lane of this.#lanes) this.#endLongTurns(lane);
    if (!this.#storeOutcomes() || !this.#ringDue()) {
      this.#pausedUntilMs = clock.monotonicMs() + WRITE_AGAIN_MS;
      return this.#passWithin(0);
    }
    for (const { waiting, ringing, slots } of this.#lanes) {
      if (waiting.nextMs === Infinity) continue;
      this.#passWithin(ringing.size < slots ? waiting.nextMs - clock.epochMs() : MAX_WAIT_MS);
    }
  }

  /** Returns false if the alarms could not be stored as ringing, in which case they go on waiting. */
  #ringDue(): boolean {
    const due = this.#lanes.flatMap((lane) => this.#takeDue(lane));
    const ringing = due.map((alarm): StoredAlarm => ({ ...alarm, isRinging: true }));
    if (!this.storage.writeAlarms(ringing)) {
      for (const alarm of due) this.#laneOf(alarm).waiting.add(alarm, alarm.atMs);
      return false;
    }
    const nowMs = this.storage.clock.monotonicMs();
    const calls = ringing.map((alarm) => new AlarmCall(this.#replyChannel, alarm, nowMs));
    // Any handler may end the process, and `noteCrash` must know all of the calls by then.
    for (const call of calls) this.#laneOf(call.alarm).ringing.add(call);
    for (const call of calls) this.#queues.push(call);
    return true;
  }

  #takeDue({ waiting, ringing, slots }: Lane): StoredAlarm[] {
    const nowMs = this.storage.clock.epochMs();
    const due: StoredAlarm[] = [];
    while (due.length < Math.min(MAX_ALARMS_PER_PASS, slots - ringing.size)) {
      const alarm = waiting.takeDue(nowMs);
      if (!alarm) break;
      due.push(alarm);
    }
    return due;
  }

  #endLongTurns({ waiting, ringing, slots }: Lane): void {
    const { clock } = this.storage;
    if (ringing.size < slots || waiting.nextMs > clock.epochMs()) return;
    this.#excuse([...ringing].filter(({ madeAtMs }) => clock.monotonicMs() - madeAtMs >= MAX_TURN_MS));
  }

  /** Lets the calls go on, but without a slot, and without their alarms being stored as ringing. */
  #excuse(calls: readonly AlarmCall[]): void {
    const stillStored = calls.filter(({ alarm }) => this.#isStored(alarm));
    const excused = new Map(stillStored.map((call) => [call, notRinging(call.alarm)]));
    if (!this.storage.writeAlarms([...excused.values()])) return;
    for (const [call, alarm] of excused) call.alarm = alarm;
    for (const call of calls) this.#laneOf(call.alarm).ringing.delete(call);
  }

  #onAnswer(call: AlarmCall): void {
    const { alarm, error } = call;
    const { clock } = this.storage;
    const lane = this.#laneOf(alarm);
    lane.ringing.delete(call);
    this.#queues.finish(call);
    if (lane.slots < Infinity) this.#passWithin(0);
    if (!this.#isStored(alarm)) return;

    // A stop turns away the alarms that are queued, and may make a member's start fail.
    if (error === undefined || this.#isStopped || hasCode(error, "STORAGE_FAILED")) {
      this.#noteOutcome(alarm, notRinging(alarm), clock.epochMs() + RING_AGAIN_MS);
    } else {
      this.#outcomes.set(alarm, this.#afterError(alarm, error));
    }
    this.#passWithin(0);
  }

  #afterError(alarm: StoredAlarm, error: unknown): AlarmOutcome {
    const { attempts } = this.storage;
    const { cause: thrown, reason } = error instanceof TroupeError ? error : { cause: error, reason: undefined };
    const fault = { message: messageOf(error), thrown };
    if (!hasCode(error, "ACTOR_DIED")) return { next: attempts.afterFailedCall(alarm, fault) };
    const failedStarts = this.delays.noteFailedStart(alarm, reason?.message ?? fault.message);
    return attempts.afterFailedStart(alarm, fault, failedStarts);
  }

  #noteOutcome(alarm: StoredAlarm, next: StoredAlarm, notBeforeMs = -Infinity): void {
    this.#outcomes.set(alarm, { next, notBeforeMs });
  }

  #storeOutcomes(): boolean {
    if (!this.#hasStarted) return false;
    const outcomes = [...this.#outcomes].filter(([alarm]) => this.#isStored(alarm)).map(([, outcome]) => outcome);
    if (!this.storage.writeAlarms(outcomes.map(({ next }) => next))) return false;
    this.#outcomes.clear();
    for (const { next, notBeforeMs } of outcomes) this.add(next, notBeforeMs);
    return true;
  }

  #ringingCalls(): AlarmCall[] {
    return this.#lanes.flatMap(({ ringing }) => [...ringing]);
  }

  #laneOf({ interruptions = 0 }: StoredAlarm): Lane {
    return this.#lanes.findLast(({ minInterruptions }) => interruptions >= minInterruptions) as Lane;
  }

  #isStored(alarm: StoredAlarm): boolean {
    return this.storage.stored.alarm(alarm.key, alarm.name) === alarm;
  }
}
