import { existsSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { looksSecret, MASK } from "../../base/secrets";
import { messageOf } from "../../base/thrown";
import { shortened } from "../../base/words";
import { LOCAL } from "../../contracts/cluster/status";
import type { Params } from "../../contracts/control";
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
import type { ClusterQueue } from "./cluster/cluster-queue";
import { type Draft, writeFolders } from "./drafts";
import { needsOf, readOutcome, removeJobFolder } from "./job-files";
import type { JobIndex } from "./job-index";
import type { JobQueue } from "./job-queue";
import type { JobDebugging } from "./job-run";
import { parameterNames } from "./parameter-names";

/** Where jobs go. `debug` says that they are run for the debugger's sake, and end with it. */
interface Destination {
  readonly engine?: Engine | undefined;
  readonly debugging?: JobDebugging | undefined;
  readonly debug?: boolean;
}

/** A failure that can be run again, with the message of its error where that is known. */
type Case = Draft & { readonly errorMessage: string | undefined };

/** Finds a request that a deployment has failed. */
export type FindRequest = (id: string) => FailedCall;

const MAX_LABEL_LENGTH = 100;

/** Makes jobs: of what a client sends, of earlier jobs, and of the failures that are to be debugged. */
export class Submitter {
  constructor(
    private readonly index: JobIndex,
    private readonly queues: { readonly local: JobQueue; on(cluster: string): ClusterQueue },
    private readonly services: Services,
    private readonly findRequest: FindRequest,
  ) {}

  async submit(
    { jobs, surroundings, options: given, isArray, debugWatch, cluster = LOCAL }: Params<"jobs.submit">,
    session: Session,
  ): Promise<JobRecord[]> {
    const { debuggers } = this.services;
    const options = jobOptions.check(given, "executor options");
    const engine = await this.#admit(cluster, options);
    const freeze = this.#freezer();
    const describe = this.#labeller();
    const places = surroundings.map(({ cwd, env }) => ({ cwd, env: engine?.passable(env, options) ?? env }));
    const drafts: Draft[] = [];
    for (const [index, { target, args, labels, surroundings: place }] of jobs.entries()) {
      const { cwd = "", env = {} } = places[place] ?? {};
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
    return this.#create(
      drafts,
      engine ? { engine } : { debugging: watch && { watch }, debug: debugWatch !== undefined },
    );
  }

  async rerun({ id, failed, code }: Params<"jobs.rerun">): Promise<JobRecord[]> {
    const all = this.index.select(id);
    const records = failed ? all.filter(({ state }) => hasEnded(state) && state !== "DONE") : all;
    if (records.length === 0) {
      throw troupeError(
        "SUBMISSION_FAILED",
        `Nothing of ${id} has failed or been cancelled, so there is nothing to run again.`,
      );
    }
    const engine = await this.#admit(all[0]?.cluster?.name ?? LOCAL, all[0]?.options ?? {});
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
    return this.#create(drafts, { engine });
  }

  /** Whether the failure's source files have been edited since. */
  hasChanged(failure: Params<"jobs.debug">["failure"]): boolean {
    return new FrozenSources(this.#caseOf(failure).bundle).hasChanged;
  }

  parameterNames({ code, bundle }: Pick<Draft, "code" | "bundle">): Promise<string[]> {
    return parameterNames(new FrozenSources(bundle), this.#sourceOf(code));
  }

  async debug({ failure, code, watch }: Params<"jobs.debug">): Promise<JobRecord> {
    const { errorMessage, ...frozen } = this.#caseOf(failure);
    const draft = code === "current" ? { ...frozen, ...(await this.#freezer()(this.#sourceOf(frozen.code))) } : frozen;
    // The error may be caught on its way, to be thrown again or turned into a response. Its message tells it from others.
    const stopCondition =
      errorMessage === undefined
        ? draft.scratch && "true"
        : `(error?.message ?? error) === ${JSON.stringify(errorMessage)}`;
    const [record] = await this.#create([draft], {
      debugging: { watch: this.services.debuggers.get(watch), stopCondition },
      debug: true,
    });
    return record as JobRecord;
  }

  /** Refuses what could never start, and gives the engine if the job is for a cluster. */
  async #admit(cluster: string, options: JobOptions): Promise<Engine | undefined> {
    const { clusters } = this.services;
    try {
      if (cluster === LOCAL) return void clusters.refuseIfNeverFits(cluster, "The job", needsOf(options));
      const { engine } = clusters.get(cluster);
      await engine.refuseIfNeverFits("The job", needsOf(options), options);
      return engine;
    } catch (cause) {
      throw troupeError("SUBMISSION_FAILED", messageOf(cause), { cause });
    }
  }

  #caseOf(failure: Params<"jobs.debug">["failure"]): Case {
    if (failure.kind === "job") {
      const paths = this.index.paths(failure.id);
      const outcome = readOutcome(paths);
      const thrown = outcome?.ok === false ? outcome.error : undefined;
      const error = hasCode(thrown, "LOAD_FAILED") ? (thrown as Error).cause : thrown;
      const record = this.index.get(failure.id);
      // It is repeated on this machine, and a job on Ray has been given only the variables that were named.
      const environment = record.cluster
        ? { ...(process.env as Record<string, string>), ...readEnvironment(paths) }
        : paths.environment;
      const draft = { ...this.#draftOf(record), environment };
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
    if (!existsSync(paths.submission)) {
      throw troupeError("JOB_NOT_FOUND", `The files of job ${id} are no longer in ${paths.folder}.`);
    }
    const { code, args, scratch, ...then } = readSubmission(paths);
    const cwd = rebased(then.cwd, then, this.services.workspace.root);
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
      const names = known.get(code) ?? (await this.parameterNames({ code, bundle }));
      known.set(code, names);
      const text = labels.map((label, index) => (looksSecret(names[index] ?? "") ? MASK : label)).join(", ");
      return shortened(text, MAX_LABEL_LENGTH);
    };
  }

  #sourceOf({ file, exportName }: CodeRef): TargetRef {
    return { file: resolve(this.services.workspace.root, file), exportName };
  }

  #bundleOf({ bundle }: CodeRef): string {
    return join(this.services.workspace.bundleFolder(bundle), BUNDLE_FILE);
  }

  async #create(drafts: readonly Draft[], { engine, debugging, debug = false }: Destination): Promise<JobRecord[]> {
    const { index, queues } = this;
    const base = index.newId();
    const submittedAtMs = Date.now();
    let records = drafts.map(({ code, label, options, index: place }): JobRecord => ({
      ...(place === undefined ? { id: base } : { id: `${base}_${place}`, array: { id: base, index: place } }),
      code,
      label,
      options,
      debug,
      state: "QUEUED",
      message: "",
      attempt: 1,
      timeouts: 0,
      submittedAtMs,
      startedAtMs: null,
      endedAtMs: null,
    }));
    const remote = engine && queues.on(engine.name);
    try {
      await writeFolders(records, drafts, engine, this.services.workspace);
      if (remote) records = await remote.begin(records);
      await index.add(records);
    } catch (cause) {
      await remote?.abandon(records);
      for (const { id } of records) await removeJobFolder(index.paths(id));
      const isOwn = cause instanceof TroupeError && cause.code !== "STORAGE_FAILED";
      throw troupeError(
        "SUBMISSION_FAILED",
        `${isOwn ? "" : "The job could not be stored: "}${messageOf(diskFull(cause) ?? cause)}`,
        {
          cause,
        },
      );
    }
    if (remote) remote.add(records);
    else queues.local.add(records, debugging);
    return records;
  }
}
