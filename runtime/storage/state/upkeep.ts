import type { Clock, Timer } from "../../base/clock";
import { messageOf } from "../../base/thrown";
import { freeBytes } from "../disk-space";
import type { Journal } from "../journal";
import type { StateChange } from "../state-records";
import { checkpoint, type Steps } from "./checkpoint";
import { Compaction } from "./compaction";
import { costOf, type Limits } from "./limits";
import type { ResidentState } from "./resident-state";
import type { StateFile } from "./state-file";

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
export class Upkeep {
  #checkpoint: Steps | undefined;
  #compaction: Compaction | undefined;
  #timer: Timer | undefined;
  #owedCost = 0;
  /** The size of the journal when a checkpoint last failed. */
  #failedCheckpointSize = 0;
  #failedCompaction: { readonly size: number; readonly liveBytes: number } | undefined;

  /** `file` indexes `journal`, and each compaction replaces it. */
  constructor(
    public file: StateFile,
    private readonly journal: Journal,
    private readonly resident: ResidentState,
    private readonly limits: Limits,
    private readonly clock: Clock,
  ) {
    // The last process may have ended with work undone.
    if (this.#isCompactionDue() || this.#isCheckpointDue()) this.#stepLater();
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
    const maxOwedCost = MAX_OWED_STEPS * this.limits.stepCost;
    for (let steps = 0; this.#owedCost > (steps < STEPS_PER_COMMIT ? 0 : maxOwedCost); steps++) this.#step();
    this.#stepLater();
  }

  get isCompacting(): boolean {
    return this.#compaction !== undefined;
  }

  /** Removes the draft, which frees its room on the disk. */
  giveUpCompaction(cause: unknown): void {
    console.error(
      `Could not compact ${this.journal.path}, which loses nothing and is tried again later: ${messageOf(cause)}`,
    );
    this.#failedCompaction = { size: this.journal.size, liveBytes: this.#liveBytes };
    this.#discardDraft();
  }

  stop(): void {
    this.#timer?.cancel();
    this.#discardDraft();
  }

  get #hasWork(): boolean {
    return this.#checkpoint !== undefined || this.#compaction !== undefined;
  }

  /** About what a checkpoint writes. */
  get #restatedBytes(): number {
    return this.file.snapshotBytes + this.resident.bytes;
  }

  get #liveBytes(): number {
    return this.#restatedBytes + this.file.entryBytes;
  }

  /** Without entries, compactions alone keep a replay as short as checkpoints would. */
  #isCheckpointDue(): boolean {
    if (this.file.entryBytes === 0) return false;
    const lastSize = Math.max(this.journal.bookmark?.end ?? 0, this.#failedCheckpointSize);
    return this.journal.size - lastSize > this.limits.checkpointBytes + 2 * this.#restatedBytes;
  }

  #isCompactionDue(): boolean {
    const { size, bookmark } = this.journal;
    const { compactionBytes } = this.limits;
    const failed = this.#failedCompaction;
    // Another try waits until as much has been written as it would cost, or until it needs half the room.
    const isTooSoon = failed && size < failed.size + compactionBytes + failed.liveBytes;
    if (isTooSoon && this.#liveBytes >= failed.liveBytes / 2) return false;
    // A journal gets the room for a bookmark from its first compaction.
    if (!bookmark && this.#isCheckpointDue()) return true;
    return size > compactionBytes + 4 * this.#restatedBytes + 2 * this.file.entryBytes;
  }

  #startWhatIsDue(): void {
    if (!this.#checkpoint && this.journal.bookmark && this.#isCheckpointDue()) {
      this.#checkpoint = checkpoint(this.file, this.resident, this.file, this.limits.stepCost);
    }
    if (this.#compaction || !this.#isCompactionDue()) return;
    try {
      if (freeBytes(this.journal.path) < this.#liveBytes) this.giveUpCompaction("The disk has no room for a copy.");
      else this.#compaction = new Compaction(this.file, this.resident, this.limits);
    } catch (error) {
      this.giveUpCompaction(error);
    }
  }

  #stepLater(): void {
    this.#timer ??= this.clock.after(PAUSE_MS, () => {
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
    this.#owedCost = this.#hasWork ? Math.max(this.#owedCost - cost, -this.limits.stepCost) : 0;
  }

  #stepCheckpoint(steps: Steps): number {
    try {
      const step = steps.next();
      if (!step.done) return step.value;
    } catch (error) {
      console.error(`Could not add a checkpoint to ${this.journal.path}, which loses nothing: ${messageOf(error)}`);
      this.#failedCheckpointSize = this.journal.size;
    }
    this.#checkpoint = undefined;
    return 0;
  }

  #stepCompaction({ steps, draft, target }: Compaction): number {
    try {
      const step = steps.next();
      if (!step.done) return step.value;
      this.journal.replaceWith(draft);
    } catch (error) {
      this.giveUpCompaction(error);
      return 0;
    }
    target.attach(this.journal);
    this.file = target;
    this.#compaction = undefined;
    this.#failedCompaction = undefined;
    this.#failedCheckpointSize = 0;
    return 0;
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
