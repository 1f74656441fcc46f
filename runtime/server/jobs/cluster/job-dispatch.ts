import { existsSync, readFileSync, realpathSync, statSync } from "node:fs";
import { basename } from "node:path";
import { type Clock, sleep } from "../../../base/clock";
import { readIfThere } from "../../../base/read-if-there";
import { clusterOptions } from "../../../contracts/cluster/config";
import type { ClusterType } from "../../../contracts/cluster/status";
import { withoutTokens } from "../../../contracts/cluster/tokens";
import { writeFileAtomic } from "../../../storage/atomic-file";
import { readJobEnvFile } from "../../../storage/job-env-file";
import { inputIdsIn, inputPath, type JobPaths, readEnvironment, readSubmission } from "../../../storage/job-folder";
import { dropUnsoundSteps } from "../../../storage/step-journal";
import { valueIdsIn, valuePath } from "../../../storage/value-file";
import type { Engine } from "../../cluster/engine";
import { isOver, type Launch } from "../../cluster/providers/provider";
import type { JobRecord } from "../../store/records";
import { historyOf } from "../attempt-history";
import { needsOf } from "../job-needs";
import type { SupervisorSettings } from "./cluster-files";
import type { LogTunnelSettings } from "./log-tunnel";

export interface OutgoingJob {
  readonly record: JobRecord;
  readonly paths: JobPaths;
}

export type DispatchOptions = Pick<Launch, "isRepeatable" | "maxParallel" | "after">;

/** The most jobs that one launch offers an engine. Without a shared folder, all of their inputs are uploaded together. */
const MAX_JOBS_IN_LAUNCH = { slurm: 10_000, ray: 20, local: 1 };
const END_POLL_MS = 500;

/**
 * Hands the engine the first of these jobs, which are of one submission, and as many of the following jobs as the engine
 * takes in the same launch. Gives the engine's ids for the jobs that it has taken, in order.
 */
export async function dispatch(
  engine: Engine,
  jobs: readonly OutgoingJob[],
  root: string,
  dispatchOptions: DispatchOptions,
): Promise<string[]> {
  const { record, paths } = jobs[0] as OutgoingJob;
  const { options } = record;
  const { type, preemptSignal = clusterOptions.defaults.preemptSignal } = engine.config;
  const folder = engine.folderFor(options);
  const batch = firstBatch(jobs, type, dispatchOptions.maxParallel);

  const fromEnvFile = withoutTokens(readJobEnvFile(options, root));
  const files: Record<string, Uint8Array> = {};
  for (const job of batch) {
    const logTunnel = folder === undefined ? { mark: `@${taskName(job)}`, offsets: offsetsOf(job.paths) } : undefined;
    const history = historyOf(job.record);
    const briefing: SupervisorSettings = { type, options, preemptSignal, history, fromEnvFile, courier: logTunnel };
    await writeFileAtomic(job.paths.briefing, JSON.stringify(briefing), { sync: false });
    if (folder === undefined) packInputs(job, files);
  }
  return engine.start({
    names: batch.map(taskName),
    command: "job",
    files,
    folder,
    tasks: batch.map((job) => (folder === undefined ? job.record.id : realpathSync(job.paths.folder))),
    needs: needsOf(options),
    cwd: readSubmission(paths).cwd,
    env: readEnvironment(paths),
    timeoutMin: options.timeoutMin,
    setup: options.setup,
    slurm: options.slurm,
    ...dispatchOptions,
  });
}

/**
 * Finds the tasks of jobs that the engine may have taken although its answer never came. `jobs` are those of one
 * submission that have no task. Gives the engine's ids by the jobs' positions.
 */
export function findUnansweredTasks(engine: Engine, jobs: readonly OutgoingJob[]): Promise<(string | undefined)[]> {
  // A job gets its briefing just before it is offered, and that tells a later runtime too.
  if (!jobs.some(({ paths }) => existsSync(paths.briefing))) return Promise.resolve([]);
  const names = firstBatch(jobs, engine.config.type).map(taskName);
  return engine.ask((provider) => provider.find(names));
}

/** Waits up to `limitMs` for the engine to end these tasks, and says whether it has. */
export async function untilTasksOver(
  engine: Engine,
  engineIds: readonly string[],
  limitMs: number,
  clock: Clock,
  signal?: AbortSignal,
): Promise<boolean> {
  const limitAtMs = clock.monotonicMs() + limitMs;
  while (engineIds.length > 0) {
    const tasks = await engine.ask((provider) => provider.states(engineIds));
    if ([...tasks.values()].every(isOver)) break;
    if (clock.monotonicMs() >= limitAtMs) return false;
    await sleep(clock, END_POLL_MS, signal);
  }
  return true;
}

/** The leading jobs that can be tasks of one launch, which has one working folder and one environment. */
function firstBatch(jobs: readonly OutgoingJob[], type: ClusterType, maxParallel = Infinity): OutgoingJob[] {
  // Slurm keeps to `maxParallel` by itself. Another engine must not be given more jobs than may run.
  const limit = Math.min(MAX_JOBS_IN_LAUNCH[type], type === "slurm" ? Infinity : maxParallel);
  const candidates = jobs.slice(0, limit);
  const environment = environmentKeyOf(jobs[0] as OutgoingJob);
  const firstMisfit = candidates.findIndex((job) => environmentKeyOf(job) !== environment);
  return firstMisfit < 0 ? candidates : candidates.slice(0, firstMisfit);
}

function environmentKeyOf({ paths }: OutgoingJob): string {
  return readSubmission(paths).cwd + readFileSync(paths.environment, "utf8");
}

/** The name stays the same when an unanswered offer is repeated, so that the engine does not start the job twice. */
function taskName({ record: { id, cluster } }: OutgoingJob): string {
  return `troupe-${id}-${cluster?.nonce ?? ""}-${cluster?.formerTasks ?? 0}`;
}

/** Adds to `files` what the job needs on a node that shares no folder. The job's supervisor unpacks them there. */
function packInputs({ record, paths }: OutgoingJob, files: Record<string, Uint8Array>): void {
  // A node may have died while it was sending a step, and the next node must go on from the last whole one.
  dropUnsoundSteps(paths.steps);
  const { submission, environment, briefing, checkpoint, news, steps, earlierReports } = paths;
  for (const path of [submission, environment, briefing, checkpoint, news, steps, earlierReports]) {
    const bytes = readIfThere(path);
    if (bytes) files[`jobs/${record.id}/${basename(path)}`] = bytes;
  }
  for (const suffix of ["", ".map"]) {
    files[`code/${record.code.bundle}${suffix}`] ??= readFileSync(paths.portable + suffix);
  }
  for (const id of valueIdsIn(paths.values)) files[`values/${id}`] ??= readFileSync(valuePath(paths.values, id));
  for (const id of inputIdsIn(paths.inputs)) {
    const path = inputPath(paths.inputs, id);
    files[`inputs/${basename(path)}`] ??= readFileSync(path);
  }
}

function offsetsOf({ stdout, stderr, metrics }: JobPaths): LogTunnelSettings["offsets"] {
  return { stdout: sizeOf(stdout), stderr: sizeOf(stderr), metrics: sizeOf(metrics) };
}

function sizeOf(path: string): number {
  return statSync(path, { throwIfNoEntry: false })?.size ?? 0;
}
