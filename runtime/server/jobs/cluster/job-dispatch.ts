import { readFileSync, realpathSync, statSync } from "node:fs";
import { basename } from "node:path";
import { writeFileAtomic } from "../../../storage/atomic-file";
import { type JobPaths, readEnvironment, readIfThere, readSubmission } from "../../../storage/job-folder";
import type { Engine } from "../../cluster/engine";
import type { JobRecord } from "../../store/records";
import { needsOf } from "../job-files";
import type { Briefing } from "./cluster-files";

/** A job, and where its files are. */
export interface Outbound {
  readonly record: JobRecord;
  readonly paths: JobPaths;
}

export interface Terms {
  readonly isRepeatable: boolean;
  readonly maxParallel: number | undefined;
  readonly after: string | undefined;
}

/** The most that one call offers an engine. Without a shared folder, the inputs of all of them are uploaded together. */
const AT_ONCE = { slurm: 10_000, ray: 20, local: 1 };

/**
 * Hands the engine the first of these jobs, which are of one submission, and as many of the next as it takes with that
 * one. Gives their ids there.
 */
export async function dispatch(engine: Engine, jobs: readonly Outbound[], terms: Terms): Promise<string[]> {
  const { record, paths } = jobs[0] as Outbound;
  const { options } = record;
  const { type, preemptSignal = "SIGUSR2" } = engine.config;
  const folder = engine.folderFor(options);
  const surroundings = surroundingsOf(paths);
  const offered = jobs.slice(0, Math.min(AT_ONCE[type], type === "slurm" ? Infinity : (terms.maxParallel ?? Infinity)));
  const odd = offered.findIndex((job) => surroundingsOf(job.paths) !== surroundings);
  const batch = odd < 0 ? offered : offered.slice(0, odd);

  const files: Record<string, Uint8Array> = {};
  for (const job of batch) {
    const offsets = { stdout: sizeOf(job.paths.stdout), stderr: sizeOf(job.paths.stderr) };
    const logTunnel = folder === undefined ? { mark: `@${taskName(job)}`, offsets } : undefined;
    const briefing: Briefing = { type, options, preemptSignal, courier: logTunnel };
    await writeFileAtomic(job.paths.briefing, JSON.stringify(briefing), { sync: false });
    if (logTunnel) pack(job, files);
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
    ...terms,
  });
}

function taskName({ record: { id, cluster } }: Outbound): string {
  return `troupe-${id}-${cluster?.nonce ?? ""}-${cluster?.formerTasks ?? 0}`;
}

/** Jobs that share their folder and environment can be tasks of one launch. */
function surroundingsOf(paths: JobPaths): string {
  return readSubmission(paths).cwd + readFileSync(paths.environment, "utf8");
}

function pack({ record, paths }: Outbound, files: Record<string, Uint8Array>): void {
  for (const path of [paths.submission, paths.environment, paths.briefing, paths.checkpoint, paths.news]) {
    const bytes = readIfThere(path);
    if (bytes) files[`jobs/${record.id}/${basename(path)}`] = bytes;
  }
  for (const suffix of ["", ".map"]) {
    files[`code/${record.code.bundle}${suffix}`] ??= readFileSync(paths.portable + suffix);
  }
}

function sizeOf(path: string): number {
  return statSync(path, { throwIfNoEntry: false })?.size ?? 0;
}
