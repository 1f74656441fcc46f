import { ignore } from "../../base/deferred";
import { looksSecret, MASK } from "../../base/secrets";
import { messageOf } from "../../base/thrown";
import { shortened } from "../../base/words";
import { LOCAL } from "../../contracts/cluster/status";
import type { Params } from "../../contracts/control";
import { diskFull, troupeError, TroupeError } from "../../contracts/errors/errors";
import { idsOf } from "../../contracts/jobs/dependencies";
import { jobOptions } from "../../contracts/jobs/options";
import { hasEndedUndone } from "../../contracts/jobs/status";
import type { JobOptions } from "../../contracts/options/types";
import type { CodeRef, TargetRef } from "../../contracts/target";
import { jobIdsIn } from "../../contracts/values/find-shared";
import { FrozenSources } from "../../storage/frozen-sources";
import type { Engine } from "../cluster/engine";
import type { Session } from "../control/session";
import type { Services } from "../services";
import type { JobRecord } from "../store/records";
import { admit } from "./admission";
import { CodeFreezer, type FrozenCode, sourceOf } from "./code-freezer";
import { checkedDependencies, type DependencyGate } from "./dependency-gate";
import { type Draft, writeFolders } from "./drafts";
import { forEachFolder, removeJobFolder } from "./job-folders";
import type { JobIndex } from "./job-index";
import type { FindQueue } from "./job-queue";
import type { JobDebugging } from "./job-run";
import { parameterNames } from "./parameter-names";
import { type FailureRef, type Reproductions, stopConditionOf } from "./reproductions";

/** What a schedule submits. */
export interface ScheduledRun {
  readonly schedule: string;
  readonly target: TargetRef;
  /** The encoded arguments, in base 64. */
  readonly args: string;
  readonly options: JobOptions;
  /** Absent for this machine. */
  readonly cluster?: string | undefined;
  readonly cwd: string;
  readonly env: Record<string, string>;
  /** The variables whose values are in the arguments. */
  readonly maskedVariables: readonly string[];
}

/** Where and how the jobs of one submission run. */
interface RunMode {
  /** Absent for this machine. */
  readonly engine?: Engine | undefined;
  readonly debugging?: JobDebugging | undefined;
  /** Whether the jobs are run for the debugger's sake, in which case they skip the queue and end with the session. */
  readonly isDebugRun?: boolean;
  /** Aborts when the caller has gone, whose jobs then are not made. */
  readonly signal: AbortSignal;
}

const MAX_LABEL_LENGTH = 100;

/**
 * Makes jobs: of what a client sends, of earlier jobs, and of the failures that are to be debugged. A submission is
 * stored whole or not at all. The methods that make jobs give the jobs' ids.
 */
export class Submitter {
  constructor(
    private readonly index: JobIndex,
    private readonly queueOf: FindQueue,
    private readonly gate: DependencyGate,
    private readonly reproductions: Reproductions,
    private readonly services: Services,
  ) {}

  async submit(request: Params<"jobs.submit">, session: Session): Promise<string[]> {
    const { isArray, debugWatch, cluster = LOCAL } = request;
    const checked = jobOptions.checkReceived(request.options, "executor options");
    const after = checkedDependencies(idsOf(checked.after), this.index);
    const options = { ...checked, after: after.length > 0 ? after : undefined };
    const engine = await admit(cluster, options, this.services);
    const freezer = new CodeFreezer(this.services);
    const labelOf = this.#labeller();
    const callers = request.surroundings.map(({ cwd, env }) => ({
      cwd,
      env: engine?.passableVariables(env, options) ?? env,
    }));
    const drafts: Draft[] = [];
    for (const [index, job] of request.jobs.entries()) {
      const { cwd = "", env = {} } = callers[job.surroundings] ?? {};
      const frozen = await freezer.freeze(job.target);
      // The label tells an array's members apart. A single job's arguments have no need to be in the state file.
      const label = isArray ? await labelOf(frozen, job.labels) : "";
      const member = { label, index: isArray ? index : undefined };
      const awaited = [...new Set([...after, ...checkedDependencies(jobIdsIn(job.args), this.index)])];
      const dependencies = awaited.length > 0 ? awaited : undefined;
      drafts.push({ ...frozen, ...member, args: job.args, cwd, environment: env, options, dependencies });
    }
    // The jobs of a program that is being debugged are debugged too.
    const { debuggers } = this.services;
    const watch = debugWatch === undefined ? debuggers.watchOf(session) : debuggers.get(debugWatch);
    const { signal } = session;
    if (engine) return this.#create(drafts, { engine, signal });
    return this.#create(drafts, { debugging: watch && { watch }, isDebugRun: debugWatch !== undefined, signal });
  }

  /** Makes one run of a schedule, on the code as it is now. */
  async submitScheduled(run: ScheduledRun, signal: AbortSignal): Promise<string> {
    const { schedule, target, args, options, cluster = LOCAL, cwd, env, maskedVariables } = run;
    const engine = await admit(cluster, options, this.services);
    const frozen = await new CodeFreezer(this.services).freeze(target);
    const environment = engine?.passableVariables(env, options) ?? env;
    const draft = { ...frozen, args, cwd, environment, options, label: "", schedule, maskedVariables };
    const [id] = await this.#create([draft], { engine, signal });
    return id as string;
  }

  async rerun({ id, failed, code }: Params<"jobs.rerun">, signal: AbortSignal): Promise<string[]> {
    const all = this.index.select(id);
    const records = failed ? all.filter(({ state }) => hasEndedUndone(state)) : all;
    if (records.length === 0) {
      throw troupeError(
        "SUBMISSION_FAILED",
        `Nothing of ${id} has failed or been cancelled, so there is nothing to run again.`,
      );
    }
    const { cluster, options } = all[0] as JobRecord;
    const engine = await admit(cluster?.name ?? LOCAL, options, this.services);
    const freezer = new CodeFreezer(this.services);
    const drafts: Draft[] = [];
    for (const record of records) {
      // A job that only ran out of time has nothing wrong with what it has done so far.
      const draft = this.reproductions.ofJob(record, { keepsWork: record.state === "TIMEOUT" });
      // A member of an array that is named by its own id runs again as a single job.
      const index = record.id === id ? undefined : record.array?.index;
      const current = code === "current" ? await freezer.freezeAgain(draft.code) : undefined;
      drafts.push({ ...draft, ...current, index });
    }
    return this.#create(drafts, { engine, signal });
  }

  /** Repeats a failed job, request or row as a job on this machine, so that all three are debugged in one way. */
  async debug({ failure, code, watch }: Params<"jobs.debug">, signal: AbortSignal): Promise<string> {
    const reproduction = this.reproductions.ofFailure(failure);
    const { draft } = reproduction;
    const cause = failure.kind === "job" ? this.index.get(failure.id).failedDependency : undefined;
    if (cause !== undefined) {
      throw troupeError(
        "SUBMISSION_FAILED",
        `${failure.id} never started, because ${cause} was not done. Debug that job.`,
      );
    }
    const current = code === "current" ? await new CodeFreezer(this.services).freezeAgain(draft.code) : undefined;
    const debugging = { watch: this.services.debuggers.get(watch), stopCondition: stopConditionOf(reproduction) };
    const [id] = await this.#create([{ ...draft, ...current }], { debugging, isDebugRun: true, signal });
    return id as string;
  }

  /** Whether the source files of a failure have been edited since they were frozen. */
  hasChanged(failure: FailureRef): boolean {
    return new FrozenSources(this.reproductions.ofFailure(failure).draft.bundle).hasChanged;
  }

  parametersOf(id: string): Promise<string[]> {
    return this.#parameterNames({ code: this.index.get(id).code, bundle: this.index.paths(id).bundle });
  }

  /** Gives a function that joins the words on a job's arguments, and masks an argument whose parameter names a secret. */
  #labeller(): (frozen: FrozenCode, labels: readonly string[]) => Promise<string> {
    const known = new Map<CodeRef, string[]>();
    return async (frozen, labels) => {
      const names = known.get(frozen.code) ?? (await this.#parameterNames(frozen));
      known.set(frozen.code, names);
      const shown = labels.map((label, index) => (looksSecret(names[index] ?? "") ? MASK : label));
      return shortened(shown.join(", "), MAX_LABEL_LENGTH);
    };
  }

  #parameterNames({ code, bundle }: FrozenCode): Promise<string[]> {
    return parameterNames(new FrozenSources(bundle), sourceOf(code, this.services.workspace));
  }

  #create(drafts: readonly Draft[], mode: RunMode): Promise<string[]> {
    return this.index.withNewId(
      (submissionId) => drafts.map((draft) => identityOf(submissionId, draft.index).id),
      (submissionId) => this.#store(submissionId, drafts, mode),
    );
  }

  /** The folders are written before the records are stored, so that no record is ever without its folder. */
  async #store(submissionId: string, drafts: readonly Draft[], mode: RunMode): Promise<string[]> {
    const { engine, debugging, isDebugRun = false, signal } = mode;
    const { index } = this;
    const queue = this.queueOf(engine?.name);
    const submittedAtMs = this.services.clock.epochMs();
    let records: readonly JobRecord[] = drafts.map((draft) => ({
      ...identityOf(submissionId, draft.index),
      code: draft.code,
      label: draft.label,
      options: draft.options,
      debug: isDebugRun,
      repeats: draft.repeats,
      schedule: draft.schedule,
      dependencies: draft.dependencies,
      state: "QUEUED",
      message: "",
      attempt: 1,
      timeouts: 0,
      submittedAtMs,
      startedAtMs: null,
      endedAtMs: null,
    }));
    try {
      await writeFolders(records, drafts, engine, this.services.workspace, signal);
      signal.throwIfAborted();
      records = await queue.begin(records);
      signal.throwIfAborted();
      await index.add(records);
    } catch (cause) {
      await queue.abandon(records);
      // The caller needs to hear the cause, and the next sweep removes any folder that is left.
      await forEachFolder(records, ({ id }) => removeJobFolder(index.paths(id))).catch(ignore);
      if (signal.aborted && cause === signal.reason) throw cause;
      const explainsItself = cause instanceof TroupeError && cause.code !== "STORAGE_FAILED";
      const reason = messageOf(diskFull(cause) ?? cause);
      const message = explainsItself ? reason : `The job could not be stored: ${reason}`;
      throw troupeError("SUBMISSION_FAILED", message, { cause });
    }
    this.gate.add(records, debugging);
    return records.map(({ id }) => id);
  }
}

function identityOf(submissionId: string, index: number | undefined): Pick<JobRecord, "id" | "array"> {
  if (index === undefined) return { id: submissionId };
  return { id: `${submissionId}_${index}`, array: { id: submissionId, index } };
}
