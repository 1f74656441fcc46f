import { existsSync, readFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join, resolve } from "node:path";
import { parameterNames } from "../../code/parameter-names";
import { syncFolder } from "../../io/atomic-file";
import { FrozenSources } from "../../io/frozen-sources";
import { type FailedCall, failedCallPath, readSubmission, type StoredCall } from "../../io/job-folder";
import { BUNDLE_FILE } from "../../io/workspace";
import type { Params } from "../../protocol/control";
import { hasCode, messageOf, troupeError } from "../../protocol/errors";
import { check, jobOptions } from "../../protocol/option-schemas";
import type { JobOptions } from "../../protocol/options";
import { looksSecret, MASK } from "../../protocol/secrets";
import { hasEnded } from "../../protocol/status";
import { type CodeRef, formatTarget, type TargetRef } from "../../protocol/target";
import type { Session } from "../control/session";
import type { Services } from "../services";
import type { JobRecord } from "../store/records";
import { type FolderContent, readOutcome, showFrozenSources, writeJobFolder } from "./job-files";
import type { JobIndex } from "./job-index";
import type { JobQueue } from "./job-queue";
import type { JobDebugging } from "./job-run";

/** A job that is about to be stored. */
interface Draft extends StoredCall, Omit<FolderContent, "submission"> {
  readonly cwd: string;
  readonly label: string;
  readonly options: JobOptions;
  /** Its place in the array, if it is to be in one. */
  readonly index?: number | undefined;
}

/** A failure that can be run again, with the message of its error where that is known. */
type Case = Draft & { readonly errorMessage: string | undefined };

/** Finds a request that a deployment has failed. */
export type FindRequest = (id: string) => FailedCall;

const FOLDERS_AT_ONCE = 16;
const MAX_LABEL_LENGTH = 100;

/** Makes jobs: of what a client sends, of earlier jobs, and of the failures that are to be debugged. */
export class Submitter {
  constructor(
    private readonly index: JobIndex,
    private readonly queue: JobQueue,
    private readonly services: Services,
    private readonly findRequest: FindRequest,
  ) {}

  async submit(
    { jobs, surroundings, options: given, isArray, debugWatch }: Params<"jobs.submit">,
    session: Session,
  ): Promise<JobRecord[]> {
    const { debuggers } = this.services;
    const options = check(jobOptions, given, "executor options");
    if ((options.cpus ?? 1) > this.queue.cpus) {
      const message = `The job asks for ${options.cpus ?? 1} CPUs, and this machine has ${this.queue.cpus}, so it could never start. Ask for fewer.`;
      throw troupeError("SUBMISSION_FAILED", message);
    }
    const [freeze, describe] = [this.#freezer(), this.#labeller()];
    const drafts: Draft[] = [];
    for (const [index, { target, args, labels, surroundings: place }] of jobs.entries()) {
      const { cwd = "", env = {} } = surroundings[place] ?? {};
      const frozen = await freeze(target);
      // The label tells an array's members apart. A single job's arguments have no need to be in the state file.
      const label = isArray ? await describe(frozen, labels) : "";
      drafts.push({
        ...frozen,
        args,
        cwd,
        environment: env,
        options,
        label,
        index: isArray ? index : undefined,
      });
    }
    const watch = debugWatch === undefined ? debuggers.watchOf(session) : debuggers.get(debugWatch);
    return this.#create(drafts, watch && { watch }, debugWatch !== undefined);
  }

  async rerun({ id, failed, code }: Params<"jobs.rerun">): Promise<JobRecord[]> {
    const all = this.index.select(id);
    const records = failed ? all.filter(({ state }) => hasEnded(state) && state !== "DONE") : all;
    if (records.length === 0)
      throw troupeError(
        "SUBMISSION_FAILED",
        `Nothing of ${id} has failed or been cancelled, so there is nothing to run again.`,
      );
    const freeze = this.#freezer();
    const drafts: Draft[] = [];
    for (const record of records) {
      const { checkpoint } = this.index.paths(record.id);
      const draft = {
        ...this.#draftOf(record),
        index: record.id === id ? undefined : record.array?.index,
        // A job that only ran out of time has nothing wrong with what it has done so far.
        checkpoint: record.state === "TIMEOUT" && existsSync(checkpoint) ? checkpoint : undefined,
      };
      drafts.push(code === "current" ? { ...draft, ...(await freeze(this.#sourceOf(draft.code))) } : draft);
    }
    return this.#create(drafts, undefined, false);
  }

  /** Whether the failure's source files have been edited since. */
  hasChanged(failure: Params<"jobs.debug">["failure"]): boolean {
    return new FrozenSources(this.#caseOf(failure).bundle).hasChanged;
  }

  async debug({ failure, code, watch }: Params<"jobs.debug">): Promise<JobRecord> {
    const { errorMessage, ...frozen } = this.#caseOf(failure);
    const draft = code === "current" ? { ...frozen, ...(await this.#freezer()(this.#sourceOf(frozen.code))) } : frozen;
    // The error may be caught on its way, to be thrown again or turned into a response. Its message tells it from others.
    const stopCondition =
      errorMessage === undefined
        ? draft.scratch && "true"
        : `(error?.message ?? error) === ${JSON.stringify(errorMessage)}`;
    const [record] = await this.#create([draft], { watch: this.services.debuggers.get(watch), stopCondition }, true);
    return record as JobRecord;
  }

  #caseOf(failure: Params<"jobs.debug">["failure"]): Case {
    if (failure.kind === "job") {
      const paths = this.index.paths(failure.id);
      const outcome = readOutcome(paths);
      const thrown = outcome?.ok === false ? outcome.error : undefined;
      const error = hasCode(thrown, "LOAD_FAILED") ? (thrown as Error).cause : thrown;
      const draft = this.#draftOf(this.index.get(failure.id));
      // From its checkpoint, it comes to the failure as soon as it did then.
      const checkpoint = existsSync(paths.checkpoint) ? paths.checkpoint : undefined;
      return {
        ...draft,
        checkpoint,
        errorMessage: error === undefined ? draft.scratch?.errorMessage : messageOf(error),
      };
    }
    const { env, ...call } =
      failure.kind === "request" ? this.findRequest(failure.id) : this.#failedRow(failure.id, failure.index);
    return {
      ...call,
      bundle: this.#bundleOf(call.code),
      environment: env,
      label: "",
      options: {},
      errorMessage: call.scratch?.errorMessage,
    };
  }

  #failedRow(pipeline: string, index: number): FailedCall {
    const path = failedCallPath(this.services.workspace.pipelineFolder(pipeline), index);
    if (existsSync(path)) return JSON.parse(readFileSync(path, "utf8")) as FailedCall;
    throw troupeError("SUBMISSION_FAILED", "This row is no longer kept. Run the pipeline again.");
  }

  #draftOf({ id, label, options }: JobRecord): Draft {
    const paths = this.index.paths(id);
    if (!existsSync(paths.submission))
      throw troupeError("JOB_NOT_FOUND", `The files of job ${id} are no longer in ${paths.folder}.`);
    const { code, args, cwd, scratch } = readSubmission(paths);
    return { code, args, cwd, scratch, label, options, bundle: paths.bundle, environment: paths.environment };
  }

  /** Freezes each target once, so that all members of an array get one version. */
  #freezer(): (target: TargetRef) => Promise<Pick<Draft, "code" | "bundle">> {
    const frozen = new Map<string, CodeRef>();
    return async (target) => {
      const code = frozen.get(formatTarget(target)) ?? (await this.services.bundler.freeze(target));
      frozen.set(formatTarget(target), code);
      return { code, bundle: this.#bundleOf(code) };
    };
  }

  /** Joins the words on a job's arguments, without those that a parameter's name marks as secret. */
  #labeller(): (frozen: Pick<Draft, "code" | "bundle">, labels: readonly string[]) => Promise<string> {
    const known = new Map<CodeRef, string[]>();
    return async ({ code, bundle }, labels) => {
      const names = known.get(code) ?? (await parameterNames(new FrozenSources(bundle), this.#sourceOf(code)));
      known.set(code, names);
      const text = labels.map((label, index) => (looksSecret(names[index] ?? "") ? MASK : label)).join(", ");
      return text.length > MAX_LABEL_LENGTH ? `${text.slice(0, MAX_LABEL_LENGTH - 1)}…` : text;
    };
  }

  #sourceOf({ file, exportName }: CodeRef): TargetRef {
    return { file: resolve(this.services.workspace.root, file), exportName };
  }

  #bundleOf({ bundle }: CodeRef): string {
    return join(this.services.workspace.bundleFolder(bundle), BUNDLE_FILE);
  }

  /** `debug` says that the jobs are run for the debugger's sake, and end with it. */
  async #create(drafts: readonly Draft[], debugging: JobDebugging | undefined, debug: boolean): Promise<JobRecord[]> {
    const { index, services } = this;
    const [base, submittedAtMs] = [index.newId(), Date.now()];
    const records = drafts.map(({ code, label, options, index: place }): JobRecord => ({
      ...(place === undefined ? { id: base } : { id: `${base}_${place}`, array: { id: base, index: place } }),
      ...{
        code,
        label,
        options,
        cpus: options.cpus ?? 1,
        debug,
        state: "QUEUED",
        message: "",
        attempt: 1,
        timeouts: 0,
      },
      ...{ submittedAtMs, startedAtMs: null, endedAtMs: null },
    }));
    const environments = new Map<Draft["environment"], string>();
    const write = async ({ id, array }: JobRecord, place: number): Promise<void> => {
      const { code, args, scratch, cwd, options, environment, ...files } = drafts[place] as Draft;
      const submission = {
        id,
        array,
        code,
        args,
        scratch,
        cwd,
        root: services.workspace.root,
        captureLocals: options.captureLocals,
      };
      await writeJobFolder(index.paths(id), {
        ...files,
        submission,
        environment: environments.get(environment) ?? environment,
      });
      environments.set(environment, index.paths(id).environment);
      if (debug) await showFrozenSources(index.paths(id));
    };
    try {
      // The first goes alone, so that the others can share its environment's file.
      for (let start = 0, size = 1; start < records.length; start += size, size = FOLDERS_AT_ONCE) {
        const written = await Promise.allSettled(
          records.slice(start, start + size).map((record, offset) => write(record, start + offset)),
        );
        for (const each of written) if (each.status === "rejected") throw each.reason;
      }
      syncFolder(services.workspace.path("jobs"));
      await index.add(records);
    } catch (cause) {
      for (const { id } of records) await rm(index.paths(id).folder, { recursive: true, force: true });
      throw troupeError("SUBMISSION_FAILED", `The job could not be stored: ${messageOf(cause)}`, { cause });
    }
    this.queue.add(records, debugging);
    return records;
  }
}
