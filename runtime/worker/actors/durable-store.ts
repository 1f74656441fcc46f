import type { ReviveHandle } from "../../contracts/values/value-reader";
import { AlarmScheduler } from "./alarm-scheduler";
import { type Committer, DurableState, type HeldAnswer, parseAlarms } from "./durable-state";
import { type Snapshot, StateJournal } from "./state-journal";

const LARGE_STATE_BYTES = 1024 * 1024;
/** Under a steady stream of calls, a commit is not put off for longer than this. */
const MAX_HOLD_MS = 10;

/** The stored states of one actor or one family. All changes of a turn of the event loop share one sync. */
export class DurableStore implements Committer {
  readonly alarmScheduler = new AlarmScheduler();
  /** Set while a state is large enough to make calls slow. */
  warning: string | undefined;

  readonly #journal: StateJournal;
  readonly #due = new Set<DurableState>();
  readonly #large = new Set<string>();
  #held: HeldAnswer[] = [];
  #scheduled: NodeJS.Immediate | undefined;
  #scheduledMs = 0;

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
    this.#scheduledMs = performance.now();
  }

  hold(answer: HeldAnswer): void {
    // Even a call that changed nothing waits its turn, as it may have seen changes that are not yet safe.
    if (this.#scheduled) this.#held.push(answer);
    else answer.call.answerWith(answer.frame);
  }

  commitIfOverdue(): void {
    if (this.#scheduled && performance.now() - this.#scheduledMs > MAX_HOLD_MS) this.commit();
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
    try {
      if (changed.length > 0) this.#journal.write(new Map(changed.map(({ key, latest }) => [key, latest])));
    } catch (error) {
      console.error(error);
      for (const state of changed) state.revertTo(state.fallback, error);
      const failed = new Set(changed.map(({ key }) => key));
      for (const answer of held) if (failed.has(answer.call.key)) answer.frame = answer.call.errorFrame(error);
      changed.length = 0;
    }
    for (const state of changed) this.#noteSaved(state, state.latest as Snapshot);
    for (const { call, frame } of held) call.answerWith(frame);
  }

  close(): void {
    this.commit();
    this.alarmScheduler.stop();
    this.#journal.close();
  }

  #noteSaved(state: DurableState, snapshot: Snapshot): void {
    const { key, saved } = state;
    if (snapshot.alarms !== (saved?.alarms ?? "")) this.alarmScheduler.set(key, parseAlarms(snapshot.alarms));
    state.fallback = state.saved = snapshot;

    if (snapshot.state.length <= LARGE_STATE_BYTES) {
      if (this.#large.delete(key) && this.#large.size === 0) this.warning = undefined;
    } else if (!this.#large.has(key)) {
      this.#large.add(key);
      const size = (snapshot.state.length / 1024 ** 2).toFixed(1);
      this.warning = `The state${key && ` of "${key}"`} has grown to ${size} MB, and all of it is written at each change. Split it over a family, or declare the methods that only read as readOnly.`;
      console.warn(this.warning);
    }
  }
}
