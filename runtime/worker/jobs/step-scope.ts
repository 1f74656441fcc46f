import type { RecordedResult, StepJournal } from "../../storage/step-journal";

/** One call of `step()`, as the journal knows it. */
export interface StepCall {
  /** The key of the step's name within its scope. */
  readonly nameKey: string;
  /** Whether this is the name's second use. */
  readonly isFirstRepeat: boolean;
  /** The result that an earlier attempt recorded for this very call, if there is one. */
  readonly earlier: RecordedResult | undefined;
  /** The scope within the step. The step's result is recorded under that scope's key. */
  readonly inner: StepScope;
}

/** These end the key of a result that later attempts may use only while its name is not repeated, or never. */
const IF_UNREPEATED = "?";
const NEVER = "!";

/**
 * The job's function, or a step: what tells apart the steps that are called within it.
 *
 * A step is known by its name and by how often the name was used before. Running a step again is always allowed, but giving it
 * another call's result is not. So a scope withholds results wherever two attempts may count differently:
 *
 * - After a checkpoint, a loop goes on from some later round while the count begins at 0.
 * - After a step has thrown, the job may take another path than in an attempt in which that step succeeds.
 *
 * Both put only repeated names in doubt, which the journal therefore marks. If the name that threw is itself repeated, the
 * job is in a loop with shared names, and then all of the steps that follow are in doubt. A name from the round before
 * the job's last checkpoint is in doubt too, because the next round may have been about to repeat it.
 */
export class StepScope {
  /** How often each name has been used. Most steps have no steps within them. */
  #uses: Map<string, number> | undefined;
  /** The names of the steps that have thrown. */
  #thrown: Set<string> | undefined;
  #hasRepeatedNameThrown = false;

  /** With `mayReplay` off, no step within the scope gets a recorded result. */
  constructor(
    private readonly journal: StepJournal,
    private readonly hasResumed: boolean,
    readonly key = "",
    private readonly mayReplay = true,
  ) {}

  /** Counts one use of the name. */
  enter(name: string): StepCall {
    const { journal, hasResumed } = this;
    this.#uses ??= new Map();
    const occurrence = this.#uses.get(name) ?? 0;
    this.#uses.set(name, occurrence + 1);
    const nameKey = this.#keyOf(name);
    const isFirstRepeat = occurrence === 1;
    if (isFirstRepeat && !journal.earlier.has(nameKey)) journal.record(nameKey);
    const isRepeated = this.#isRepeated(name);
    if (isRepeated && this.#thrown?.has(name)) this.#hasRepeatedNameThrown = true;

    const hasThrown = this.#thrown !== undefined;
    const isInDoubt = this.#hasRepeatedNameThrown || (isRepeated && (hasThrown || hasResumed));
    const mayReplay = this.mayReplay && !isInDoubt;
    const key = `${nameKey}#${occurrence}`;
    const recorded = journal.earlier.get(key) ?? (isRepeated ? undefined : journal.earlier.get(key + IF_UNREPEATED));
    const usableKey = hasThrown ? key + IF_UNREPEATED : key;
    const inner = new StepScope(journal, hasResumed, isInDoubt ? key + NEVER : usableKey, mayReplay);
    const isOfLastRound = hasResumed && recorded !== undefined && journal.isOfLastRound(recorded);
    return { nameKey, isFirstRepeat, earlier: mayReplay && !isOfLastRound ? recorded : undefined, inner };
  }

  noteThrow(name: string): void {
    this.#thrown ??= new Set();
    this.#thrown.add(name);
    if (this.#isRepeated(name)) this.#hasRepeatedNameThrown = true;
  }

  #keyOf(name: string): string {
    return `${this.key}/${JSON.stringify(name)}`;
  }

  /** Whether this attempt or an earlier one has used the name more than once. */
  #isRepeated(name: string): boolean {
    return (this.#uses?.get(name) ?? 0) > 1 || this.journal.earlier.has(this.#keyOf(name));
  }
}
