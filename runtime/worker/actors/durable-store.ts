import { type Clock, systemClock, type Timer } from "../../base/clock";
import { deferred, type Deferred } from "../../base/deferred";
import { messageOf } from "../../base/thrown";
import { count } from "../../base/words";
import type { SocketAction } from "../../contracts/actors/socket-traffic";
import type { Impairment } from "../../contracts/condition";
import type { ReviveHandle } from "../../contracts/values/value-reader";
import type { HostReport } from "../../contracts/worker";
import { StateJournal } from "../../storage/state-journal";
import type { StateChange, StoredAlarm } from "../../storage/state-records";
import { AlarmAttempts, failedAlarmOf, setAsideNotice } from "./alarm-attempts";
import { AlarmScheduler, type AlarmStorage } from "./alarm-scheduler";
import type { HeldAnswer } from "./call-outcomes";
import { onCrash } from "./crash-witness";
import { type Committer, DurableState } from "./durable-state";
import { undoneChangesWarning } from "./failure-warnings";
import { PassingWarning } from "./passing-warning";
import type { SocketHub } from "./sockets/socket-hub";
import { StateWarnings } from "./state-warnings";

export interface DurableStoreSpec {
  readonly path: string;
  readonly clock: Clock;
  readonly revive: ReviveHandle;
  readonly socketHub: SocketHub;
  /** The code that the actor runs. */
  readonly bundle: string;
  /** Stored with what the actor's own code changes, but not with the store's bookkeeping, which any code can read. */
  readonly updateId?: string | undefined;
  /** Whether the previous run of the actor may have ended in a crash. */
  readonly isAfterCrash: boolean;
  /** Called when `report` may have changed. */
  readonly onChange: () => void;
  /** Set for a test actor, whose journal never outlasts its process. To wait for the disk would take most of a test's time. */
  readonly isThrowaway?: boolean;
  /** Set for a test actor that nobody has asked to be durable, since its class may well be meant to keep nothing. */
  readonly mayKeepNothing?: boolean;
}

/** Under a steady stream of calls, a commit is not put off for longer than this. */
const MAX_HOLD_MS = 10;
/** After a write has failed, the store looks this often whether it can write again. */
const PROBE_MS = 1000;
/** How many alarms a report names, and how many members a line of the log. */
const MAX_NAMED = 5;

/**
 * The stored states, entries and alarms of one actor or one family. While a commit is scheduled, no answer is sent.
 *
 * All the changes of one turn of the event loop share one commit. The journal syncs synchronously on purpose: the calls
 * that arrive meanwhile wait in the socket, are read together, and so share the next sync.
 */
export class DurableStore implements Committer, AlarmStorage {
  readonly clock: Clock;
  readonly revive: ReviveHandle;
  readonly stored: StateJournal;
  readonly attempts: AlarmAttempts;
  readonly alarmScheduler: AlarmScheduler;

  /** The states that the next commit looks at. */
  readonly #due = new Set<DurableState>();
  readonly #warnings = new StateWarnings();
  readonly #undoneChanges: PassingWarning;
  readonly #stopWatchingCrashes: () => void;
  #held: HeldAnswer[] = [];
  #scheduled: NodeJS.Immediate | undefined;
  #scheduledAtMs = 0;
  #nextCommit: Deferred<void> | undefined;
  /** Set from a failed write until the journal can be written again. */
  #failure: { readonly impairment: Impairment; readonly probe: Timer } | undefined;
  #isClosed = false;

  constructor(private readonly spec: DurableStoreSpec) {
    this.clock = spec.clock;
    this.revive = spec.revive;
    this.stored = new StateJournal(spec.path, { onWarningChange: spec.onChange, isThrowaway: spec.isThrowaway });
    spec.socketHub.onDelivered((run, sequence) => this.stored.forgetOutputsThrough(run, sequence));
    this.#undoneChanges = new PassingWarning(systemClock, spec.onChange);
    this.attempts = new AlarmAttempts(spec.clock, spec.bundle);
    this.alarmScheduler = new AlarmScheduler(this);
    this.alarmScheduler.load(spec.isAfterCrash);
    this.#stopWatchingCrashes = onCrash((crash) => this.alarmScheduler.noteCrash(crash));
  }

  get isFailing(): boolean {
    return this.#failure !== undefined;
  }

  report(): Pick<HostReport, "warning" | "impairment" | "failedAlarms" | "storageBytes"> {
    const storageBytes = this.stored.entryBytes;
    const warning =
      [this.#warnings.text, this.#undoneChanges.text, this.stored.warning].filter(Boolean).join(" ") || undefined;
    const report = { warning, impairment: this.#failure?.impairment, storageBytes };
    const failed = [...this.stored.failedAlarms];
    if (failed.length === 0) return report;
    return { ...report, failedAlarms: { count: failed.length, latest: failed.slice(-MAX_NAMED).map(failedAlarmOf) } };
  }

  stateOf(key: string): DurableState {
    return new DurableState(key, this);
  }

  /**
   * Removes the states, entries and alarms of these keys for good, or throws and removes none. Their instances must be ended
   * before anything else runs, or they would store their states again.
   */
  discard(keys: readonly string[]): void {
    this.commit();
    this.#write(keys.filter((key) => this.stored.has(key)).map((key) => ({ kind: "memberRemoval", key })));
    for (const key of keys) this.#warnings.noteStateSize(key, 0);
  }

  warnOfForgottenState(object: object): void {
    if (this.spec.mayKeepNothing) return;
    if (this.stored.entryBytes === 0) this.#warnings.checkForState(object);
  }

  warnOfUndoneChanges(key: string, cause: string): void {
    this.#undoneChanges.raise((earlier) => undoneChangesWarning(key, cause, earlier));
  }

  writeAlarms(alarms: readonly StoredAlarm[]): boolean {
    try {
      this.#write(alarms.map((alarm) => ({ kind: "alarm", key: alarm.key, alarm })));
      return true;
    } catch {
      // The failure has been logged and reported, and the scheduler tries again.
      return false;
    }
  }

  schedule(state: DurableState): void {
    this.#due.add(state);
    if (this.#scheduled) return;
    this.#scheduled = setImmediate(() => this.commit());
    this.#scheduledAtMs = this.clock.monotonicMs();
  }

  hold(answer: HeldAnswer): void {
    this.alarmScheduler.noteHandled(answer.call);
    // Even a call that changed nothing must wait, because its answer may show changes that are not yet on disk.
    if (this.#scheduled) this.#held.push(answer);
    else answer.call.answerWith(answer.frame);
  }

  /** Resolves after the commit that is scheduled, whether that succeeds or fails. */
  async committed(): Promise<void> {
    if (!this.#scheduled) return;
    this.#nextCommit ??= deferred();
    await this.#nextCommit.promise;
  }

  commitIfOverdue(): void {
    if (this.#scheduled && this.clock.monotonicMs() - this.#scheduledAtMs > MAX_HOLD_MS) this.commit();
  }

  commit(): void {
    const states = [...this.#due];
    const held = this.#held;
    clearImmediate(this.#scheduled);
    this.#scheduled = undefined;
    this.#due.clear();
    this.#held = [];
    this.#nextCommit?.resolve();
    this.#nextCommit = undefined;

    for (const state of states) state.prepareCommit();
    this.#save(states, held);
    if (states.some(hasOutput)) this.spec.socketHub.sendNow(states.flatMap(takeOutput));
    for (const { call, frame } of held) call.answerWith(frame);
  }

  /** Closing twice is harmless. */
  close(): void {
    if (this.#isClosed) return;
    this.commit();
    this.alarmScheduler.stop();
    this.#isClosed = true;
    this.#stopWatchingCrashes();
    this.#failure?.probe.cancel();
    this.#undoneChanges.clear();
    this.stored.close();
  }

  /** If the write fails, the changed states are reverted, and the `held` answers that concern them become errors. */
  #save(states: readonly DurableState[], held: readonly HeldAnswer[]): void {
    const changes: StateChange[] = [];
    for (const { drafts } of states) drafts.addChangesTo(changes);
    try {
      this.#write(this.#withOutput(changes, states), this.spec.updateId);
    } catch (error) {
      return this.#revert(states, new Set(changes.map(({ key }) => key)), held, error);
    }
    for (const state of states) state.noteSaved();
    for (const change of changes) {
      if (change.kind === "alarm") this.alarmScheduler.add(change.alarm);
      if (change.kind === "state") this.#warnings.noteStateSize(change.key, change.snapshot.state.length);
      if (change.kind === "entry") this.#warnings.noteEntry();
    }
  }

  /** A kill may come between the sync and the sending, so what is sent about these changes is stored with them. */
  #withOutput(changes: readonly StateChange[], states: readonly DurableState[]): readonly StateChange[] {
    if (changes.length === 0 || !states.some(hasOutput)) return changes;
    const actions = states.flatMap(({ outbox }) => outbox?.captured ?? []);
    return [...changes, { kind: "output", key: "", output: this.spec.socketHub.toStored(actions) }];
  }

  #revert(states: readonly DurableState[], keys: Set<string>, held: readonly HeldAnswer[], error: unknown): void {
    for (const state of states) {
      if (keys.has(state.key)) state.revertUnsaved(error);
      else state.noteSaved();
    }
    for (const answer of held) {
      if (keys.has(answer.call.key)) answer.frame = answer.call.errorFrame(error);
    }
    // No caller hears of the changes that an instance made as it stopped.
    const ended = states.filter(({ key, hasLostLastChanges }) => hasLostLastChanges && keys.has(key));
    if (ended.length > 0) console.error(`${lastChangesOf(ended)} are lost. ${messageOf(error)}`);
  }

  #write(changes: readonly StateChange[], updateId?: string): void {
    if (changes.length === 0) return;
    const { failedAlarms } = this.stored;
    const failedBefore = failedAlarms.size;
    const entryBytesBefore = this.stored.entryBytes;
    const newlyFailed: StoredAlarm[] = [];
    for (const change of changes) {
      if (change.kind === "alarm" && this.#isSetAside(change.alarm)) newlyFailed.push(change.alarm);
    }
    try {
      this.stored.commit(changes, updateId);
    } catch (error) {
      this.#noteFailure(error);
      throw error;
    }
    for (const alarm of newlyFailed) console.error(setAsideNotice(alarm));
    const haveFailuresChanged = newlyFailed.length > 0 || failedAlarms.size !== failedBefore;
    if (haveFailuresChanged || this.stored.entryBytes !== entryBytesBefore) this.spec.onChange();
  }

  /** Whether to store this alarm is to set it aside. */
  #isSetAside({ key, name, failure }: StoredAlarm): boolean {
    return failure !== undefined && this.stored.alarm(key, name)?.failure === undefined;
  }

  /** A write that succeeds does not end the failure, since a small write may fit on a disk that is full. */
  #noteFailure(error: unknown): void {
    if (this.#failure || this.#isClosed) return;
    console.error(error);
    const cause = messageOf(error instanceof Error ? (error.cause ?? error) : error);
    const message = `its state cannot be saved (${cause}), so changes are refused and alarms wait. Check the disk; it goes on by itself once there is room.`;
    const probe = this.clock.every(PROBE_MS, () => {
      if (!this.stored.isWritableAgain()) return;
      probe.cancel();
      this.#failure = undefined;
      console.log("The state can be saved again.");
      this.spec.onChange();
    });
    this.#failure = { impairment: { kind: "FAILING", message }, probe };
    this.spec.onChange();
  }
}

function hasOutput({ outbox }: DurableState): boolean {
  return outbox !== undefined && outbox.captured.length > 0;
}

function takeOutput({ outbox }: DurableState): SocketAction[] {
  return outbox?.takeCaptured() ?? [];
}

function lastChangesOf(states: readonly DurableState[]): string {
  if (states[0]?.key === "") return "The changes that the actor made as it stopped";
  const named = states.slice(0, MAX_NAMED).map(({ key }) => `"${key}"`);
  if (states.length > MAX_NAMED) named.push("…");
  return `The last changes of ${count(states.length, "member")} that stopped (${named.join(", ")})`;
}
