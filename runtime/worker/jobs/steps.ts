import { AsyncLocalStorage } from "node:async_hooks";
import { troupeError } from "../../contracts/errors/errors";
import { decodeValue, type ReviveHandle } from "../../contracts/values/value-reader";
import { encodeValue } from "../../contracts/values/value-writer";
import type { JobPaths } from "../../storage/job-folder";
import { type RecordedResult, StepJournal } from "../../storage/step-journal";
import { type StepCall, StepScope } from "./step-scope";
import { StepSummary } from "./step-summary";

/** How the job's checkpoints bear on its steps. */
export interface Checkpointing {
  /** Whether the attempt began from a checkpoint, and so not where the attempts before it did. */
  readonly hasResumed: boolean;
  /** Whether the job has a `checkpoint()`, or has saved a checkpoint. */
  isInUse(): boolean;
}

/**
 * Runs the steps of one attempt. A step's result is on disk before the caller gets it, and `StepScope` says which recorded
 * result is whose.
 *
 * Concurrent chains of steps may use the same names, as when each of several items gets a "fetch" and then a "store". Which
 * "store" is the first depends on which "fetch" ended first. So results reach their callers one at a time, each in a turn
 * of the event loop of its own, in the order of the journal. A later attempt then makes its calls in the same order.
 */
export class Steps {
  readonly #journal: StepJournal;
  readonly #summary: StepSummary;
  readonly #scopes = new AsyncLocalStorage<StepScope>();
  readonly #top: StepScope;
  /** The callers whose results are ready, the next one last. */
  readonly #ready: { readonly offset: number; readonly resume: () => void }[] = [];
  #isReadySorted = true;
  /** The names whose one recorded result was given to an attempt that has resumed from a checkpoint. */
  readonly #replayedOnce = new Set<string>();
  #hasWarned = false;

  constructor(
    paths: JobPaths,
    private readonly revive: ReviveHandle,
    private readonly checkpointing: Checkpointing,
  ) {
    this.#journal = new StepJournal(paths.steps);
    this.#top = new StepScope(this.#journal, checkpointing.hasResumed);
    this.#summary = new StepSummary(paths.stepSummary);
  }

  async run(name: string, work: () => unknown): Promise<unknown> {
    const scope = this.#scopes.getStore() ?? this.#top;
    const call = scope.enter(name);
    this.#checkRounds(name, call);
    const { earlier, inner } = call;
    const shown = this.#summary.begin(name);
    if (earlier) {
      this.#summary.end(shown, "SKIPPED");
      await this.#turnOf(earlier);
      return decodeValue(this.#journal.read(earlier), this.revive);
    }

    let bytes: Uint8Array;
    let recorded: RecordedResult | undefined;
    // A `catch` would keep a debugger from telling that a throw will end the job.
    try {
      bytes = encodeResult(await this.#scopes.run(inner, work), name);
      recorded = this.#journal.record(inner.key, bytes);
    } finally {
      if (!recorded) scope.noteThrow(name);
      this.#summary.end(shown, recorded ? "DONE" : "FAILED");
    }
    await this.#turnOf(recorded);
    // The first attempt gets a copy too, so that code which works in it also works in a later one.
    return decodeValue(bytes, this.revive);
  }

  /** Must come before the job saves a checkpoint of its own accord. */
  endRound(): void {
    this.#journal.endRound();
  }

  /** Brings the job's row up to date, for the end of the attempt. */
  flush(): void {
    this.#summary.flush();
  }

  /**
   * A loop that is pre-empted between its first two uses of a name has used that name once, like a step before the loop.
   * Nothing tells the two apart in time, so a job that could meet this is warned, and one that has met it fails.
   */
  #checkRounds(name: string, { nameKey, isFirstRepeat, earlier }: StepCall): void {
    if (this.#replayedOnce.has(nameKey)) throw mistakenRound(name);
    if (earlier && this.checkpointing.hasResumed) this.#replayedOnce.add(nameKey);
    if (!isFirstRepeat || this.#hasWarned || !this.checkpointing.isInUse()) return;
    this.#hasWarned = true;
    console.error(
      `[troupe] Warning: this job has checkpoints, and uses the step ${JSON.stringify(name)} more than once. After a checkpoint, its rounds cannot be told apart. ${ADVICE}`,
    );
  }

  #turnOf({ offset }: RecordedResult): Promise<void> {
    return new Promise((resume) => {
      if (this.#ready.length === 0) setImmediate(() => this.#resumeNext());
      this.#ready.push({ offset, resume });
      this.#isReadySorted = false;
    });
  }

  #resumeNext(): void {
    if (!this.#isReadySorted) this.#ready.sort((a, b) => b.offset - a.offset);
    this.#isReadySorted = true;
    this.#ready.pop()?.resume();
    if (this.#ready.length > 0) setImmediate(() => this.#resumeNext());
  }
}

function encodeResult(value: unknown, name: string): Uint8Array {
  try {
    return encodeValue(value, `The result of step ${JSON.stringify(name)}`);
  } catch (error) {
    // Each retry would do the step's work once more, and then fail in the same way.
    throw Object.assign(error as Error, { retryable: false });
  }
}

const ADVICE = "Put the round in the name, as in step(`epoch ${epoch}`, …).";

/** The mistaken result may be in the checkpoint by now, so no retry can be trusted. */
function mistakenRound(name: string): Error {
  const message = `The job has resumed from a checkpoint and uses the step ${JSON.stringify(name)} a second time, so its first use may have got an earlier round's result. ${ADVICE} Then rerun the job, since a retry would keep the checkpoint.`;
  return Object.assign(troupeError("INVALID_ARGUMENT", message), { retryable: false });
}
