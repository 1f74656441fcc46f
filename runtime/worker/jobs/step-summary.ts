import { Scrubber } from "../../base/secrets";
import { shortened } from "../../base/words";
import type { JobStep, JobSteps } from "../../contracts/jobs/status";
import { ActivityFile } from "./activity-file";

const MAX_SHOWN = 20;
const MAX_NAME_LENGTH = 100;
/** A step that blocks the event loop for an hour may come right after some quick ones, and must still show as running. */
const WRITES_AT_ONCE = 20;

/** A step that has begun. */
export interface ShownStep {
  readonly position: number;
  readonly name: string;
  readonly startedAtMs: number;
  state: JobStep["state"];
  durationMs: number | null;
}

/** Keeps the `JobSteps` of this attempt in a file, for the job's row. */
export class StepSummary {
  readonly #file: ActivityFile;
  readonly #running = new Set<ShownStep>();
  /** The latest steps that have failed, and the latest that are done. */
  readonly #failed: ShownStep[] = [];
  readonly #done: ShownStep[] = [];
  #begunCount = 0;
  #doneCount = 0;
  readonly #scrubber = Scrubber.of(process.env, { all: true });

  constructor(path: string) {
    this.#file = new ActivityFile(path, () => this.#summary(), WRITES_AT_ONCE);
  }

  begin(name: string): ShownStep {
    const step: ShownStep = {
      position: this.#begunCount++,
      name,
      startedAtMs: performance.now(),
      state: "RUNNING",
      durationMs: null,
    };
    this.#running.add(step);
    this.#file.noteChange();
    return step;
  }

  end(step: ShownStep, state: "DONE" | "SKIPPED" | "FAILED"): void {
    step.state = state;
    if (state !== "SKIPPED") step.durationMs = Math.round(performance.now() - step.startedAtMs);
    if (state !== "FAILED") this.#doneCount++;
    this.#running.delete(step);
    const ended = state === "FAILED" ? this.#failed : this.#done;
    ended.push(step);
    if (ended.length > MAX_SHOWN) ended.shift();
    this.#file.noteChange();
  }

  flush(): void {
    this.#file.flush();
  }

  #summary(): JobSteps {
    const byImportance = [...this.#failed.toReversed(), ...this.#done.toReversed()];
    // The latest failure comes before all else, since it may be what has ended the job.
    byImportance.splice(Math.min(1, this.#failed.length), 0, ...firstOf(this.#running, MAX_SHOWN));
    const shown = byImportance.slice(0, MAX_SHOWN).sort((a, b) => a.position - b.position);
    const latest = shown.map(({ name, state, durationMs }) => ({
      name: shortened(this.#scrubber.scrub(name), MAX_NAME_LENGTH),
      state,
      durationMs,
    }));
    return { done: this.#doneCount, latest };
  }
}

function firstOf<Item>(items: Iterable<Item>, most: number): Item[] {
  const first: Item[] = [];
  for (const item of items) {
    if (first.push(item) === most) break;
  }
  return first;
}
