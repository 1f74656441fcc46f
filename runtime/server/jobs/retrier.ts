import { rmSync } from "node:fs";
import { setImmediate as nextTurn } from "node:timers/promises";
import { messageOf } from "../../base/thrown";
import { LOCAL } from "../../contracts/cluster/status";
import type { Params } from "../../contracts/control";
import { diskFull, troupeError, TroupeError } from "../../contracts/errors/errors";
import { hasEnded, hasEndedUndone } from "../../contracts/jobs/status";
import type { CodeRef } from "../../contracts/target";
import { readSubmission } from "../../storage/job-folder";
import { maskSecrets } from "../../storage/known-secrets";
import type { Services } from "../services";
import type { JobRecord } from "../store/records";
import { admit } from "./admission";
import { historyAfter, historyOf } from "./attempt-history";
import { bySubmission } from "./by-submission";
import { CodeFreezer } from "./code-freezer";
import type { DependencyGate } from "./dependency-gate";
import { portableBundleOf } from "./drafts";
import { addToLog, discardAttemptFiles, keepReport } from "./job-files";
import { forEachFolder, type JobCode, replaceCode } from "./job-folders";
import type { JobIndex } from "./job-index";
import type { FindQueue } from "./job-queue";

/** The code of a job's next attempt. `files` is absent if the job's folder has that code already. */
interface NextCode {
  readonly ref: CodeRef;
  readonly files?: JobCode;
}

/** What one retry has worked out before it changes anything. */
interface RetryPlan {
  /** Absent if the jobs keep their code. */
  readonly freezer: CodeFreezer | undefined;
  readonly nextCode: Map<string, NextCode>;
  readonly signal: AbortSignal;
}

/**
 * Gives jobs that have failed or were cancelled a new attempt, under the same ids and in the same folders. A job keeps its
 * logs, metrics, steps and checkpoint.
 *
 * Whatever can refuse a retry comes before the first change. The folders change before the records do, so after a crash in
 * between, a job still reads as failed, and can be retried again.
 */
export class Retrier {
  constructor(
    private readonly index: JobIndex,
    private readonly queueOf: FindQueue,
    private readonly gate: DependencyGate,
    private readonly services: Services,
  ) {}

  /** Gives the ids of the retried jobs. The jobs that had failed only for lack of these wait for them again. */
  async retry({ id, code }: Params<"jobs.retry">, signal: AbortSignal): Promise<string[]> {
    const records = this.index.select(id).filter(({ state }) => hasEndedUndone(state));
    const refusal = this.#refusalOf(id, records[0]);
    if (refusal !== undefined) throw troupeError("SUBMISSION_FAILED", refusal);
    const dependents = this.#failedForLackOf(records);
    await this.index.whileChanging([...records, ...dependents], async () => {
      const plan: RetryPlan = {
        freezer: code === "current" ? new CodeFreezer(this.services) : undefined,
        nextCode: new Map(),
        signal,
      };
      await this.#prepare(records, plan);
      const all = [...records, ...(await this.#prepareDependents(dependents, plan))];
      signal.throwIfAborted();
      await this.#resetFolders(all, plan.nextCode);
      await this.#queue(all.map((record) => requeued(record, plan.nextCode.get(record.id) as NextCode)));
    });
    return records.map((record) => record.id);
  }

  /** `first` is the first of the jobs of `id` that have ended without being done. */
  #refusalOf(id: string, first: JobRecord | undefined): string | undefined {
    if (!first) {
      const isDone = this.index.select(id).every(({ state }) => state === "DONE");
      return `${id} ${isDone ? "is done" : "has not ended, and none of it has failed for good"}, so there is nothing to retry.`;
    }
    const { debug, repeats, schedule } = first;
    if (debug) {
      const advice = repeats ? `Retry ${repeats}, which it repeats.` : "Rerun it, or debug it again.";
      return `${id} is a debug run, which has only one attempt. ${advice}`;
    }
    const other =
      schedule && this.index.all().find((record) => record.schedule === schedule && !hasEnded(record.state));
    if (!other) return undefined;
    return `The runs of "${schedule}" never overlap, and ${other.id} has not ended. Wait for it, or cancel it.`;
  }

  /** Gives the dependents that can run. Any other stays failed and says why, since it must not keep the retry from happening. */
  async #prepareDependents(dependents: readonly JobRecord[], plan: RetryPlan): Promise<JobRecord[]> {
    const leftOut = new Set<string>();
    const ready: JobRecord[] = [];
    for (const submission of bySubmission(dependents, (record) => record)) {
      const jobs = submission.filter(({ failedDependency = "" }) => !leftOut.has(failedDependency));
      for (const { id } of submission) leftOut.add(id);
      if (jobs.length === 0) continue;
      try {
        await this.#prepare(jobs, plan);
      } catch (error) {
        for (const { id, failedDependency = "" } of jobs) {
          const message = `it could not be queued again when ${failedDependency} was retried: ${maskSecrets(messageOf(error))}`;
          this.index.update(id, { message });
        }
        continue;
      }
      for (const job of jobs) {
        leftOut.delete(job.id);
        ready.push(job);
      }
    }
    return ready;
  }

  /** The records are on disk before a queue has the jobs, so that no crash leaves a cluster with a task that nobody follows. */
  async #queue(records: readonly JobRecord[]): Promise<void> {
    // A late save of how a job had ended must not come after these records.
    await this.index.save();
    await this.index.storeAhead(records);
    for (const record of records) this.index.update(record.id, record);
    for (const jobs of bySubmission(records, (record) => record)) this.gate.add(jobs);
  }

  /** The jobs that never started because one of `records` was not done, and those that depend on them in turn. */
  #failedForLackOf(records: readonly JobRecord[]): JobRecord[] {
    const retried = new Set(records.map(({ id }) => id));
    const dependents: JobRecord[] = [];
    // A job is always later in the index than the jobs that it depends on.
    for (const record of this.index.all()) {
      if (record.debug || retried.has(record.id) || !retried.has(record.failedDependency ?? "")) continue;
      retried.add(record.id);
      dependents.push(record);
    }
    return dependents;
  }

  /** Refuses jobs of one submission that could not run, and adds their code to `nextCode`. It changes nothing. */
  async #prepare(jobs: readonly JobRecord[], { freezer, nextCode, signal }: RetryPlan): Promise<void> {
    const { cluster, options } = jobs[0] as JobRecord;
    const engine = await admit(cluster?.name ?? LOCAL, options, this.services);
    const filesByBundle = new Map<string, JobCode>();
    for (const { id } of jobs) {
      const stored = readSubmission(this.index.existingPaths(id)).code;
      const current = await freezer?.freezeAgain(stored);
      if (!current || current.code.bundle === stored.bundle) {
        nextCode.set(id, { ref: stored });
        continue;
      }
      const { code, bundle } = current;
      const files = filesByBundle.get(code.bundle) ?? {
        bundle,
        portable: engine && (await portableBundleOf(bundle, engine, options)),
      };
      filesByBundle.set(code.bundle, files);
      nextCode.set(id, { ref: code, files });
    }
    await this.queueOf(cluster?.name).untilVacated(jobs, signal);
  }

  async #resetFolders(records: readonly JobRecord[], nextCode: ReadonlyMap<string, NextCode>): Promise<void> {
    const reset = async ({ id, attempt, options, startedAtMs }: JobRecord): Promise<void> => {
      const paths = this.index.paths(id);
      const { ref, files } = nextCode.get(id) as NextCode;
      if (files) await replaceCode(paths, ref, files);
      // The rest is synchronous, and thousands of jobs must not hold up the runtime.
      await nextTurn();
      keepReport(paths, attempt);
      discardAttemptFiles(paths);
      for (const path of [paths.cancel, paths.news, paths.progress]) rmSync(path, { force: true });
      // A job that has never started has no log.
      if (startedAtMs !== null) addToLog(paths, options, `The job is retried. Attempt ${attempt + 1} follows.`);
    };
    try {
      await forEachFolder(records, reset);
    } catch (cause) {
      if (cause instanceof TroupeError) throw cause;
      const message = `Nothing was retried, because a job's folder could not be written: ${messageOf(diskFull(cause) ?? cause)}`;
      throw troupeError("STORAGE_FAILED", message, { cause });
    }
  }
}

/** The record of a job that has ended, as that of a job which is queued and has all of its `retries` left. */
function requeued(record: JobRecord, code: NextCode): JobRecord {
  const { cluster, state, startedAtMs, endedAtMs, failedDependency } = record;
  const isAttemptUnused = startedAtMs === null && (state === "CANCELLED" || failedDependency !== undefined);
  const history = isAttemptUnused ? historyOf(record) : historyAfter(record, { ...record, endedAtMs: endedAtMs ?? 0 });
  return {
    ...record,
    ...history,
    timeouts: 0,
    failures: undefined,
    retryAtMs: undefined,
    code: code.ref,
    cluster: cluster && {
      ...cluster,
      engineId: undefined,
      formerTasks: cluster.formerTasks + 1,
      firstAttempt: history.attempt,
    },
    state: "QUEUED",
    message: "",
    summary: undefined,
    location: undefined,
    isCancelling: undefined,
    failedDependency: undefined,
    startedAtMs: null,
    endedAtMs: null,
  };
}
