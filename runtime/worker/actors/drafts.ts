import type { Clock } from "../../base/clock";
import type { StateJournal } from "../../storage/state-journal";
import type { StateChange } from "../../storage/state-records";
import type { AlarmAttempts } from "./alarm-attempts";
import { Alarms } from "./alarms";
import type { Draft } from "./draft";
import { Outbox } from "./sockets/outbox";
import { StateDraft } from "./state-draft";
import type { StateProperty } from "./state-property";
import { Entries } from "./storage/entries";

/** What the drafts need from the store. */
export interface DraftSource {
  readonly clock: Clock;
  readonly stored: Pick<StateJournal, "read" | "alarm" | "alarmsOf" | "entry" | "entries">;
  readonly attempts: AlarmAttempts;
}

/** All the drafts of one instance, as one. Each is made on first use, so a call pays only for those that its class uses. */
export class Drafts implements Draft {
  readonly #all: Draft[] = [];
  #state: StateDraft | undefined;
  #alarms: Alarms | undefined;
  #entries: Entries | undefined;
  #outbox: Outbox | undefined;
  #hasStarted = false;

  constructor(
    private readonly key: string,
    private readonly source: DraftSource,
  ) {}

  /** Absent until `restore`. */
  get state(): StateDraft | undefined {
    return this.#state;
  }

  get alarms(): Alarms {
    this.#alarms ??= this.#add(new Alarms(this.key, this.source.stored, this.source.attempts));
    return this.#alarms;
  }

  get entries(): Entries {
    this.#entries ??= this.#add(new Entries(this.key, this.source.stored));
    return this.#entries;
  }

  /** Absent until `openOutbox`. */
  get outbox(): Outbox | undefined {
    return this.#outbox;
  }

  openOutbox(): Outbox {
    this.#outbox ??= this.#add(new Outbox(this.key, this.source.clock));
    return this.#outbox;
  }

  /** Puts the stored state into the property. */
  restore(property: StateProperty): void {
    this.#state = new StateDraft(this.key, property, this.source.stored.read(this.key));
    // Only the state can fail to be captured. It goes first, so that nothing else has been captured by then.
    this.#all.unshift(this.#state);
  }

  capture(): void {
    for (const draft of this.#all) draft.capture();
  }

  revertUncaptured(): void {
    for (const draft of this.#all) draft.revertUncaptured();
  }

  revertCaptured(): void {
    for (const draft of this.#all) draft.revertCaptured();
  }

  noteStarted(): void {
    this.#hasStarted = true;
    for (const draft of this.#all) draft.noteStarted?.();
  }

  addChangesTo(changes: StateChange[]): void {
    for (const draft of this.#all) draft.addChangesTo?.(changes);
  }

  noteSaved(): void {
    for (const draft of this.#all) draft.noteSaved?.();
  }

  #add<Added extends Draft>(draft: Added): Added {
    if (this.#hasStarted) draft.noteStarted?.();
    this.#all.push(draft);
    return draft;
  }
}
