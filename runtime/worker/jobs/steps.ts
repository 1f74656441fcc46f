import { AsyncLocalStorage } from "node:async_hooks";
import { troupeError } from "../../contracts/errors/errors";
import { decodeValue, type ReviveHandle } from "../../contracts/values/value-reader";
import { encodeValue } from "../../contracts/values/value-writer";
import type { JobPaths } from "../../storage/job-folder";
import { type RecordedResult, StepJournal } from "../../storage/step-journal";
import { StepSummary } from "./step-summary";

/** The job's function, or a step: what counts the occurrences of the steps that are called within it. */
interface Scope {
  /** What the key of each step within the scope begins with. */
  readonly key: string;
  /** Whether the results that earlier attempts recorded within this scope belong to the same calls now. */
  readonly mayReplay: boolean;
  /** How often each name has been used. Most steps have no steps within them. */
  uses?: Map<string, number>;
}

/**
 * Runs the steps of one attempt. A step is known by its name, by how often that name was used before it, and by the step
 * that it is within. Its result is on disk before the caller gets it.
 *
 * Concurrent chains of steps may use the same names, as when each of several items gets a "fetch" and then a "store". Which
 * "store" is the first depends on which "fetch" ended first. So results reach their callers one at a time, each in a turn
 * of the event loop of its own, in the order of the journal. A later attempt then makes its calls in the same order.
 */
export class Steps {
  readonly #journal: StepJournal;
  readonly #summary: StepSummary;
  readonly #scopes = new AsyncLocalStorage<Scope>();
  readonly #top: Scope = { key: "", mayReplay: true };
  /** The callers whose results are ready, the next one last. */
  readonly #ready: { readonly offset: number; readonly resume: () => void }[] = [];
  #isReadySorted = true;
  /** The names whose one recorded result was given to an attempt that has resumed from a checkpoint. */
  readonly #replayedOnce = new Set<string>();

  /** `hasResumed` says that the attempt began from a checkpoint, and so not where the attempts before it did. */
  constructor(
    paths: JobPaths,
    private readonly revive: ReviveHandle,
    private readonly hasResumed: boolean,
  ) {
    this.#journal = new StepJournal(paths.steps);
    this.#summary = new StepSummary(paths.stepSummary);
  }

  async run(name: string, work: () => unknown): Promise<unknown> {
    const scope = this.#enter(name);
    const earlier = scope.mayReplay ? this.#journal.earlier.get(scope.key) : undefined;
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
      bytes = encodeResult(await this.#scopes.run(scope, work), name);
      recorded = this.#journal.record(scope.key, bytes);
    } finally {
      this.#summary.end(shown, recorded ? "DONE" : "FAILED");
    }
    await this.#turnOf(recorded);
    // The first attempt gets a copy too, so that code which works in it also works in a later one.
    return decodeValue(bytes, this.revive);
  }

  /** Brings the job's row up to date, for the end of the attempt. */
  flush(): void {
    this.#summary.flush();
  }

  /**
   * Counts one use of the name, and gives the scope of that step.
   *
   * After a checkpoint, a loop goes on from some later round while the count begins at 0, so the count no longer tells
   * which result is whose. The journal therefore marks the names that are used more than once, and those steps run again.
   */
  #enter(name: string): Scope {
    const parent = this.#scopes.getStore() ?? this.#top;
    parent.uses ??= new Map();
    const occurrence = parent.uses.get(name) ?? 0;
    parent.uses.set(name, occurrence + 1);
    const nameKey = `${parent.key}/${JSON.stringify(name)}`;
    const key = `${nameKey}#${occurrence}`;
    const wasRepeated = this.#journal.earlier.has(nameKey);
    if (occurrence === 1 && !wasRepeated) this.#journal.record(nameKey);
    if (!this.hasResumed) return { key, mayReplay: true };

    if (this.#replayedOnce.has(nameKey)) throw mistakenRound(name);
    const mayReplay = parent.mayReplay && !wasRepeated;
    if (mayReplay && this.#journal.earlier.has(key)) this.#replayedOnce.add(nameKey);
    return { key, mayReplay };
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

function mistakenRound(name: string): Error {
  return troupeError(
    "INVALID_ARGUMENT",
    `The job has resumed from a checkpoint and uses the step ${JSON.stringify(name)} a second time, so the result that its first use got may be that of an earlier round. ` +
      "Put the round in the name, as in step(`epoch ${epoch}`, …).",
  );
}
