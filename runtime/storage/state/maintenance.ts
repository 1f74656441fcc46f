import type { Clock, Timer } from "../../base/clock";
import { messageOf } from "../../base/thrown";
import { hasCode } from "../../contracts/errors/errors";
import { freeBytes } from "../disk-space";
import type { Journal } from "../journal";
import type { StateChange } from "../state-records";
import { checkpoint, type Steps } from "./checkpoint";
import { Compaction } from "./compaction";
import type { InMemoryState } from "./in-memory-state";
import { costOf, type Limits } from "./limits";
import { type FailedAt, isCheckpointDue, isCompactionDue, type JournalSizes, liveBytesOf } from "./maintenance-rules";
import type { StateFile } from "./state-file";

export interface MaintenanceSpec {
  readonly journal: Journal;
  readonly inMemory: InMemoryState;
  readonly limits: Limits;
  readonly clock: Clock;
  /** Gives the index of `journal`. */
  readonly file: () => StateFile;
  /** Takes the index of the file that a compaction has put in the place of the old. */
  readonly replaceFile: (file: StateFile) => void;
  readonly onWarningChange: () => void;
}

/** While there is work, a commit owes this many times its own cost, so that the work outruns any writer. */
const PACE = 2;
/** A commit takes no more steps than this, unless more than `MAX_OWED_STEPS` are owed. */
const STEPS_PER_COMMIT = 2;
const MAX_OWED_STEPS = 64;
/** The time that is left to calls between two steps. */
const PAUSE_MS = 2;

/**
 * Keeps a state journal quick to open, with checkpoints, and small, with compactions. Both take short steps: on a timer,
 * which runs only while there is work, and after commits, since a writer may never yield. If either fails, nothing is
 * lost, and the journal is only longer than it need be.
 */
export class Maintenance {
  #checkpoint: Steps | undefined;
  #compaction: Compaction | undefined;
  #timer: Timer | undefined;
  #owedCost = 0;
  #failedAt: FailedAt = {};
  #warning: string | undefined;
  #isStopped = false;

  constructor(private readonly spec: MaintenanceSpec) {}

  /** Set from a compaction that fails until one succeeds. */
  get warning(): string | undefined {
    return this.#warning;
  }

  get isCompacting(): boolean {
    return this.#compaction !== undefined;
  }

  /** Call this when work may be due without a commit. */
  startSoonIfDue(): void {
    if (!this.#isStopped && (this.#isCompactionDue() || this.#isCheckpointDue())) this.#stepLater();
  }

  /** This never throws, since the commit has succeeded. */
  afterCommit(changes: readonly StateChange[], bytes: number): void {
    try {
      this.#compaction?.follow(changes);
    } catch (error) {
      this.giveUpCompaction(error);
    }
    this.#startWhatIsDue();
    if (!this.#hasWork) return;

    this.#owedCost += PACE * costOf(changes.length, bytes);
    for (let steps = 0; steps < STEPS_PER_COMMIT && this.#owedCost > 0; steps++) this.#step();
    // The timer usually pays the rest. A writer that has got too far ahead of it has to wait.
    while (this.#owedCost > MAX_OWED_STEPS * this.spec.limits.stepCost) this.#step();
    this.#stepLater();
  }

  /** Removes the draft, which frees its room on the disk. */
  giveUpCompaction(cause: unknown): void {
    this.#failedAt.compaction = this.#sizes();
    this.#discardDraft();
    const warning = compactionWarning(this.spec.journal.path, cause);
    console.error(warning);
    this.#setWarning(warning);
  }

  stop(): void {
    this.#isStopped = true;
    this.#timer?.cancel();
    this.#discardDraft();
  }

  get #hasWork(): boolean {
    return this.#checkpoint !== undefined || this.#compaction !== undefined;
  }

  #sizes(): JournalSizes {
    const { journal, inMemory } = this.spec;
    const { snapshots, entryBytes } = this.spec.file();
    const restatedBytes = snapshots.bytes + inMemory.bytes;
    return { fileBytes: journal.size, bookmark: journal.bookmark, restatedBytes, entryBytes };
  }

  #isCheckpointDue(): boolean {
    return isCheckpointDue(this.#sizes(), this.#failedAt, this.spec.limits);
  }

  #isCompactionDue(): boolean {
    return isCompactionDue(this.#sizes(), this.#failedAt, this.spec.limits);
  }

  #startWhatIsDue(): void {
    const { journal, inMemory, limits } = this.spec;
    const file = this.spec.file();
    if (!this.#checkpoint && this.#isCheckpointDue()) {
      this.#checkpoint = checkpoint({ source: file, target: file, inMemory, stepCost: limits.stepCost });
    }
    if (this.#compaction || !this.#isCompactionDue()) return;
    try {
      const hasRoom = freeBytes(journal.path) >= liveBytesOf(this.#sizes());
      if (hasRoom) this.#compaction = new Compaction(file, inMemory, limits);
      else this.giveUpCompaction("the disk has no room for a copy");
    } catch (error) {
      this.giveUpCompaction(error);
    }
  }

  #stepLater(): void {
    this.#timer ??= this.spec.clock.after(PAUSE_MS, () => {
      this.#timer = undefined;
      // What was removed during a compaction may call for the next.
      this.#startWhatIsDue();
      if (!this.#hasWork) return;
      this.#step();
      this.#stepLater();
    });
  }

  #step(): void {
    let cost = 0;
    if (this.#checkpoint) cost = this.#stepCheckpoint(this.#checkpoint);
    else if (this.#compaction) cost = this.#stepCompaction(this.#compaction);
    // Work that the timer has done ahead of the commits counts for at most one step.
    this.#owedCost = this.#hasWork ? Math.max(this.#owedCost - cost, -this.spec.limits.stepCost) : 0;
  }

  #stepCheckpoint(steps: Steps): number {
    try {
      const step = steps.next();
      if (!step.done) return step.value;
    } catch (error) {
      const { path } = this.spec.journal;
      console.error(`Could not add a checkpoint to ${path}, which loses nothing: ${messageOf(error)}`);
      this.#failedAt.checkpoint = this.#sizes();
    }
    this.#checkpoint = undefined;
    return 0;
  }

  #stepCompaction({ steps, draft, target }: Compaction): number {
    const { journal } = this.spec;
    try {
      const step = steps.next();
      if (!step.done) return step.value;
      journal.replaceWith(draft);
    } catch (error) {
      this.giveUpCompaction(error);
      return 0;
    }
    this.spec.replaceFile(target.movedTo(journal));
    this.#compaction = undefined;
    this.#failedAt = {};
    this.#setWarning(undefined);
    return 0;
  }

  #setWarning(warning: string | undefined): void {
    if (warning === this.#warning) return;
    this.#warning = warning;
    this.spec.onWarningChange();
  }

  #discardDraft(): void {
    const draft = this.#compaction?.draft;
    this.#compaction = undefined;
    try {
      draft?.discard();
    } catch (error) {
      // The runtime removes a draft that has been left.
      console.error(error);
    }
  }
}

function compactionWarning(path: string, cause: unknown): string {
  const problem = `Could not compact ${path}, so it keeps growing`;
  if (hasCode(cause, "STATE_DAMAGED")) return `${problem}. ${messageOf(cause)}`;
  const reason = messageOf(hasCode(cause, "STORAGE_FAILED") ? (cause as Error).cause : cause);
  return `${problem}: ${reason}. Nothing is lost. Check the disk; Troupe tries again after more writes, or when the actor restarts.`;
}
