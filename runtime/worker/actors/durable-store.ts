import type { ReviveHandle } from "../../contracts/values/value-reader";
import { type Snapshot, StateJournal } from "../../storage/state-journal";
import { AlarmScheduler } from "./alarm-scheduler";
import { parseAlarms } from "./alarms";
import { type Committer, DurableState, type HeldAnswer } from "./durable-state";

const LARGE_STATE_BYTES = 1024 * 1024;
/** Under a steady stream of calls, a commit is not put off for longer than this. */
const MAX_HOLD_MS = 10;

/**
 * The stored states of one actor or one family. While a commit is scheduled, no answer is sent.
 *
 * All the changes of one turn of the event loop share one commit. The journal syncs synchronously on purpose: the calls
 * that arrive meanwhile wait in the socket, are read together, and so share the next sync.
 */
export class DurableStore implements Committer {
  readonly alarmScheduler = new AlarmScheduler();
  /** Set while a state is large enough to make calls slow. */
  warning: string | undefined;

  readonly #journal: StateJournal;
  /** The states that the next commit looks at. */
  readonly #due = new Set<DurableState>();
  /** The keys of the states that are large enough for a warning. */
  readonly #largeKeys = new Set<string>();
  #held: HeldAnswer[] = [];
  #scheduled: NodeJS.Immediate | undefined;
  #scheduledAtMs = 0;

  constructor(
    path: string,
    readonly revive: ReviveHandle,
  ) {
    this.#journal = new StateJournal(path);
    for (const key of this.#journal.keys()) this.alarmScheduler.set(key, parseAlarms(this.#journal.read(key)?.alarms));
  }

  get size(): number {
    return this.#journal.size;
  }

  keys(): Iterable<string> {
    return this.#journal.keys();
  }

  stateOf(key: string): DurableState {
    return new DurableState(key, this);
  }

  read(key: string): Snapshot | undefined {
    return this.#journal.read(key);
  }

  /** Removes a state for good. Its instance must have ended. */
  discard(key: string): void {
    this.#journal.write(new Map([[key, undefined]]));
    this.alarmScheduler.set(key, new Map());
  }

  schedule(state: DurableState): void {
    this.#due.add(state);
    if (this.#scheduled) return;
    this.#scheduled = setImmediate(() => this.commit());
    this.#scheduledAtMs = performance.now();
  }

  hold(answer: HeldAnswer): void {
    // Even a call that changed nothing must wait, because its answer may show changes that are not yet on disk.
    if (this.#scheduled) this.#held.push(answer);
    else answer.call.answerWith(answer.frame);
  }

  commitIfOverdue(): void {
    if (this.#scheduled && performance.now() - this.#scheduledAtMs > MAX_HOLD_MS) this.commit();
  }

  commit(): void {
    const states = [...this.#due];
    const held = this.#held;
    clearImmediate(this.#scheduled);
    this.#scheduled = undefined;
    this.#due.clear();
    this.#held = [];

    for (const state of states) state.capture();
    const changed = states.filter(({ latest, saved }) => latest !== saved);
    if (changed.length > 0) this.#write(changed, held);
    for (const { call, frame } of held) call.answerWith(frame);
  }

  close(): void {
    this.commit();
    this.alarmScheduler.stop();
    this.#journal.close();
  }

  /** If the write fails, the states are reverted, and those of the `held` answers that concern them become errors. */
  #write(changed: readonly DurableState[], held: readonly HeldAnswer[]): void {
    const snapshots = new Map(changed.map(({ key, latest }) => [key, latest]));
    try {
      this.#journal.write(snapshots);
    } catch (error) {
      console.error(error);
      for (const state of changed) state.revertTo(state.fallback, error);
      for (const answer of held) {
        if (snapshots.has(answer.call.key)) answer.frame = answer.call.errorFrame(error);
      }
      return;
    }
    for (const state of changed) this.#noteSaved(state, state.latest as Snapshot);
  }

  #noteSaved(state: DurableState, snapshot: Snapshot): void {
    const { key, saved } = state;
    if (snapshot.alarms !== (saved?.alarms ?? "")) this.alarmScheduler.set(key, parseAlarms(snapshot.alarms));
    state.saved = snapshot;
    state.fallback = snapshot;
    this.#updateWarning(key, snapshot.state.length);
  }

  #updateWarning(key: string, stateBytes: number): void {
    if (stateBytes <= LARGE_STATE_BYTES) {
      this.#largeKeys.delete(key);
      if (this.#largeKeys.size === 0) this.warning = undefined;
    } else if (!this.#largeKeys.has(key)) {
      this.#largeKeys.add(key);
      const subject = key ? `The state of "${key}"` : "The state";
      const size = (stateBytes / 1024 ** 2).toFixed(1);
      this.warning = `${subject} has grown to ${size} MB, and all of it is written at each change. Split it over a family, or declare the methods that only read as readOnly.`;
      console.warn(this.warning);
    }
  }
}
