import { existsSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { ignore } from "../../base/deferred";
import { looksSecret, MASK } from "../../base/secrets";
import { messageOf } from "../../base/thrown";
import { shortened } from "../../base/words";
import { LOCAL } from "../../contracts/cluster/status";
import type { Params } from "../../contracts/control";
import { CALL_BEGUN_KEY } from "../../contracts/debug/target";
import { diskFull, hasCode, troupeError, TroupeError } from "../../contracts/errors/errors";
import { jobOptions } from "../../contracts/jobs/options";
import { hasEnded } from "../../contracts/jobs/status";
import type { JobOptions } from "../../contracts/options/types";
import { type CodeRef, formatTarget, type TargetRef } from "../../contracts/target";
import { FrozenSources } from "../../storage/frozen-sources";
import { type FailedCall, failedCallPath, readEnvironment, readSubmission, rebased } from "../../storage/job-folder";
import { BUNDLE_FILE } from "../../storage/workspace";
import type { Engine } from "../cluster/engine";
import type { Session } from "../control/session";
import type { Services } from "../services";
import type { JobRecord } from "../store/records";
import { type Draft, writeFolders } from "./drafts";
import { readOutcome } from "./job-files";
import { forEachFolder, removeJobFolder } from "./job-folders";
import type { JobIndex } from "./job-index";
import { needsOf } from "./job-needs";
import type { JobQueue } from "./job-queue";
import type { JobDebugging } from "./job-run";
import { parameterNames } from "./parameter-names";

/** Finds a request that a deployment has failed. */
export type FindRequest = (id: string) => FailedCall;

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

/** A job that repeats a failure, and the message of the failure's error where that is known. */
interface Reproduction {
  readonly draft: Draft;
  readonly errorMessage: string | undefined;
}

type FailureRef = Params<"jobs.debug">["failure"];
type FrozenCode = Pick<Draft, "code" | "bundle">;

const MAX_LABEL_LENGTH = 100;

/**
 * Makes jobs: of what a client sends, of earlier jobs, and of the failures that are to be debugged. A submission is
 * stored whole or not at all. The methods that make jobs give the jobs' ids.
 */
export class Submitter {
  constructor(
    private readonly index: JobIndex,
    private readonly queueOf: (cluster: string | undefined) => JobQueue,
    private readonly services: Services,
    private readonly findRequest: FindRequest,
  ) {}

  async submit(request: Params<"jobs.submit">, session: Session): Promise<string[]> {
    const { isArray, debugWatch, cluster = LOCAL } = request;
    const options = jobOptions.checkReceived(request.options, "executor options");
    const engine = await this.#admit(cluster, options);
    const freeze = this.#freezer();
    const labelOf = this.#labeller();
    const callers = request.surroundings.map(({ cwd, env }) => ({
      cwd,
      env: engine?.passableVariables(env, options) ?? env,
    }));
    const drafts: Draft[] = [];
    for (const [index, job] of request.jobs.entries()) {
      const { cwd = "", env = {} } = callers[job.surroundings] ?? {};
      const frozen = await freeze(job.target);
      // The label tells an array's members apart. A single job's arguments have no need to be in the state file.
      const label = isArray ? await labelOf(frozen, job.labels) : "";
      const member = { label, index: isArray ? index : undefined };
      drafts.push({ ...frozen, ...member, args: job.args, cwd, environment: env, options });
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
    const { schedule, target, args, options, cluster = LOCAL, cwd, env } = run;
    const engine = await this.#admit(cluster, options);
    const environment = engine?.passableVariables(env, options) ?? env;
    const draft = { ...(await this.#freeze(target)), args, cwd, environment, options, label: "", schedule };
    const [id] = await this.#create([draft], { engine, signal });
    return id as string;
  }

  async rerun({ id, failed, code }: Params<"jobs.rerun">, signal: AbortSignal): Promise<string[]> {
    const all = this.index.select(id);
    const records = failed ? all.filter(({ state }) => hasEnded(state) && state !== "DONE") : all;
    if (records.length === 0) {
      throw troupeError(
        "SUBMISSION_FAILED",
        `Nothing of ${id} has failed or been cancelled, so there is nothing to run again.`,
      );
    }
    const { cluster, options } = all[0] as JobRecord;
    const engine = await this.#admit(cluster?.name ?? LOCAL, options);
    const freeze = this.#freezer();
    const drafts: Draft[] = [];
    for (const record of records) {
      const draft = {
        ...this.#draftOf(record),
        // A member of an array that is named by its own id runs again as a single job.
        index: record.id === id ? undefined : record.array?.index,
        // A job that only ran out of time has nothing wrong with what it has done so far.
        checkpoint: record.state === "TIMEOUT" ? this.#checkpointOf(record.id) : undefined,
      };
      const current = code === "current" ? await freeze(this.#sourceOf(draft.code)) : undefined;
      drafts.push({ ...draft, ...current });
    }
    return this.#create(drafts, { engine, signal });
  }

  /** Repeats a failed job, request or row as a job on this machine, so that all three are debugged in one way. */
  async debug({ failure, code, watch }: Params<"jobs.debug">, signal: AbortSignal): Promise<string> {
    const reproduction = this.#reproductionOf(failure);
    const { draft } = reproduction;
    const current = code === "current" ? await this.#freeze(this.#sourceOf(draft.code)) : undefined;
    const debugging = { watch: this.services.debuggers.get(watch), stopCondition: stopConditionOf(reproduction) };
    const [id] = await this.#create([{ ...draft, ...current }], { debugging, isDebugRun: true, signal });
    return id as string;
  }

  /** Whether the source files of a failure have been edited since they were frozen. */
  hasChanged(failure: FailureRef): boolean {
    return new FrozenSources(this.#reproductionOf(failure).draft.bundle).hasChanged;
  }

  parametersOf(id: string): Promise<string[]> {
    return this.#parameterNames({ code: this.index.get(id).code, bundle: this.index.paths(id).bundle });
  }

  /** Refuses a job that could never start. Gives the engine if the job is for a cluster. */
  async #admit(cluster: string, options: JobOptions): Promise<Engine | undefined> {
    const { clusters } = this.services;
    try {
      if (cluster === LOCAL) {
        clusters.refuseIfNeverFits(cluster, "The job", needsOf(options));
        return undefined;
      }
      const { engine } = clusters.get(cluster);
      await engine.refuseIfNeverFits("The job", needsOf(options), options);
      return engine;
    } catch (cause) {
      throw troupeError("SUBMISSION_FAILED", messageOf(cause), { cause });
    }
  }

  #reproductionOf(failure: FailureRef): Reproduction {
    if (failure.kind === "job") return this.#reproductionOfJob(failure.id);
    const { env, ...call } =
      failure.kind === "request" ? this.findRequest(failure.id) : this.#failedRow(failure.id, failure.index);
    return {
      draft: { ...call, bundle: this.#bundleOf(call.code), environment: env, label: "", options: {} },
      errorMessage: call.scratch?.errorMessage,
    };
  }

  #reproductionOfJob(id: string): Reproduction {
    const record = this.index.get(id);
    const paths = this.index.paths(id);
    const outcome = readOutcome(paths);
    const thrown = outcome?.ok === false ? outcome.error : undefined;
    const error = hasCode(thrown, "LOAD_FAILED") ? (thrown as Error).cause : thrown;
    // A job on Ray has been given only the variables that were named, which are too few to run it on this machine.
    const environment = record.cluster
      ? { ...(process.env as Record<string, string>), ...readEnvironment(paths) }
      : paths.environment;
    // From its checkpoint, the job comes to the failure as soon as its last attempt did.
    const draft = {
      ...this.#draftOf(record),
      environment,
      checkpoint: this.#checkpointOf(id),
      repeats: record.repeats ?? id,
    };
    return { draft, errorMessage: error === undefined ? draft.scratch?.errorMessage : messageOf(error) };
  }

  #failedRow(pipeline: string, index: number): FailedCall & Pick<Draft, "earlierValues"> {
    const folder = this.services.workspace.pipelineFolder(pipeline);
    const path = failedCallPath(folder, index);
    if (existsSync(path)) return { ...(JSON.parse(readFileSync(path, "utf8")) as FailedCall), earlierValues: folder };
    throw troupeError("SUBMISSION_FAILED", "This row is no longer kept. Run the pipeline again.");
  }

  /** A job with the same code, arguments, environment and options as this earlier job. */
  #draftOf({ id, label, options }: JobRecord): Draft {
    const paths = this.index.paths(id);
    if (!existsSync(paths.submission)) {
      throw troupeError("JOB_NOT_FOUND", `The files of job ${id} are no longer in ${paths.folder}.`);
    }
    const submission = readSubmission(paths);
    const { code, args, scratch } = submission;
    const cwd = rebased(submission.cwd, submission, this.services.workspace.root);
    const files = { bundle: paths.bundle, environment: paths.environment, earlierValues: paths.values };
    return { code, args, cwd, scratch, label, options, ...files };
  }

  #checkpointOf(id: string): string | undefined {
    const { checkpoint } = this.index.paths(id);
    return existsSync(checkpoint) ? checkpoint : undefined;
  }

  async #freeze(target: TargetRef): Promise<FrozenCode> {
    const code = await this.services.bundler.freeze(target);
    return { code, bundle: this.#bundleOf(code) };
  }

  /** Gives a function that freezes each target once, so that all members of an array get one version of the code. */
  #freezer(): (target: TargetRef) => Promise<FrozenCode> {
    const known = new Map<string, FrozenCode>();
    return async (target) => {
      const key = formatTarget(target);
      const frozen = known.get(key) ?? (await this.#freeze(target));
      known.set(key, frozen);
      return frozen;
    };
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
    return parameterNames(new FrozenSources(bundle), this.#sourceOf(code));
  }

  #sourceOf({ file, exportName }: CodeRef): TargetRef {
    return { file: resolve(this.services.workspace.root, file), exportName };
  }

  #bundleOf({ bundle }: CodeRef): string {
    return join(this.services.workspace.bundleFolder(bundle), BUNDLE_FILE);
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
    queue.add(records, debugging);
    return records.map(({ id }) => id);
  }
}

function identityOf(submissionId: string, index: number | undefined): Pick<JobRecord, "id" | "array"> {
  if (index === undefined) return { id: submissionId };
  return { id: `${submissionId}_${index}`, array: { id: submissionId, index } };
}

/**
 * The error may be caught on its way, to be thrown again or turned into a response, so the debugger has to stop at caught
 * throws too. The message tells the error from others. A request or row whose message is unknown stops at every throw
 * once its call has begun. Before that, frameworks throw and catch many errors as they load.
 */
function stopConditionOf({ draft, errorMessage }: Reproduction): string | undefined {
  if (errorMessage !== undefined) return `(error?.message ?? error) === ${JSON.stringify(errorMessage)}`;
  return draft.scratch ? `globalThis[Symbol.for("${CALL_BEGUN_KEY}")] === true` : undefined;
}
