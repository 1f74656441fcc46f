import { appendFileSync, existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { copyFile, link, mkdir, readlink, rm, symlink } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { randomId } from "../../base/ids";
import { Scrubber } from "../../base/secrets";
import { messageOf } from "../../base/thrown";
import type { PortableBundle } from "../../code/portable-bundle";
import { type Resources, resourcesOf } from "../../contracts/cluster/resources";
import { TroupeError } from "../../contracts/errors/errors";
import { describeThrown, formatLocation, locationOf } from "../../contracts/errors/stack";
import type { FailureReport } from "../../contracts/jobs/report";
import type { JobProgress } from "../../contracts/jobs/status";
import type { JobOptions } from "../../contracts/options/types";
import { decodeValue } from "../../contracts/values/value-reader";
import type { JobWarning } from "../../contracts/worker";
import { writeFileAtomic } from "../../storage/atomic-file";
import { FrozenSources } from "../../storage/frozen-sources";
import {
  type JobOutcome,
  type JobPaths,
  type JobSubmission,
  readEnvironment,
  readIfThere,
} from "../../storage/job-folder";
import { LogReader } from "../../storage/log-reader";
import type { JobRecord } from "../store/records";

export type JobEnding = Pick<JobRecord, "state" | "message" | "location">;

/** What goes into a job's folder. A path names a file to share. */
export interface FolderContent {
  readonly submission: JobSubmission;
  readonly bundle: string;
  readonly environment: string | Record<string, string>;
  readonly checkpoint?: string | undefined;
  /** For a job on a cluster. */
  readonly portable?: string | PortableBundle | undefined;
  /** Has the folder lie in this one, with only a link to it in the state folder. */
  readonly within?: string | undefined;
}

const MAX_MESSAGE_LENGTH = 2000;
const MAX_PROGRESS_LENGTH = 200;
const MAX_LOG_BYTES = 50 * 1024 * 1024;
const KEPT_LOG_BYTES = 5 * 1024 * 1024;

export async function writeJobFolder(
  paths: JobPaths,
  { submission, bundle, environment, checkpoint, portable, within }: FolderContent,
): Promise<void> {
  const folder = within === undefined ? paths.folder : join(within, `${submission.id}-${randomId(8)}`);
  for (const each of new Set([dirname(paths.folder), folder])) await mkdir(each, { recursive: true, mode: 0o700 });
  if (within !== undefined) await symlink(folder, paths.folder, "junction");
  const share = (from: string, to: string): Promise<void> => link(from, to).catch(() => copyFile(from, to));
  await Promise.all([
    share(bundle, paths.bundle),
    share(`${bundle}.map`, `${paths.bundle}.map`),
    typeof environment === "string"
      ? share(environment, paths.environment)
      : writeFileAtomic(paths.environment, JSON.stringify(environment)),
    checkpoint && share(checkpoint, paths.checkpoint),
    ...(typeof portable === "string"
      ? ["", ".map"].map((suffix) => share(portable + suffix, paths.portable + suffix))
      : []),
    typeof portable === "object" && writeFileAtomic(paths.portable, portable.code),
    typeof portable === "object" && writeFileAtomic(`${paths.portable}.map`, portable.sourceMap),
  ]);
  // Its sync of the folder covers the links too.
  await writeFileAtomic(paths.submission, JSON.stringify(submission));
}

export async function removeJobFolder({ folder }: JobPaths): Promise<void> {
  const target = await readlink(folder).catch(() => "");
  // A link that came with a copied project may lead anywhere.
  const isOwn = basename(target).startsWith(`${basename(folder)}-`);
  for (const path of isOwn ? [target, folder] : [folder]) await rm(path, { recursive: true, force: true });
}

export function needsOf({ cpus = 1, gpus, memoryGb }: JobOptions): Resources {
  return resourcesOf({ cpus, gpus, memoryGb });
}

/** Tells the job's log that it runs again, and gives that as the end of a sentence. */
export function noteRequeue(paths: JobPaths, { stderrToStdout }: JobOptions, why: JobWarning): string {
  const from = existsSync(paths.checkpoint) ? "from its checkpoint" : "from the start";
  const note = `${why === "timeout" ? "reached its time limit" : "was pre-empted"}, and runs again ${from}.`;
  try {
    appendFileSync(stderrToStdout ? paths.stdout : paths.stderr, `[troupe] The job ${note}\n`);
  } catch {
    // If its folder has gone, its next start says so.
  }
  return note;
}

/** Has a debugger show the sources as they were frozen, where they have been edited since. */
export async function showFrozenSources({ bundle }: JobPaths): Promise<void> {
  const sources = new FrozenSources(bundle);
  if (sources.hasChanged) await writeFileAtomic(`${bundle}.map`, sources.faithfulMap());
}

export function readOutcome(paths: JobPaths): JobOutcome | undefined {
  try {
    return decodeValue(readFileSync(paths.result)) as JobOutcome;
  } catch {
    return undefined;
  }
}

/** How the job ended, if it got as far as writing that down. */
export function readEnding(paths: JobPaths, root: string): JobEnding | undefined {
  const outcome = readOutcome(paths);
  if (!outcome || outcome.ok) return outcome && { state: "DONE", message: "" };
  const { error, isTimeout } = outcome;
  // The report has had the job's own secrets taken out, and knows where a thing without a stack was thrown.
  const report = error instanceof TroupeError ? undefined : (readJson(paths.report) as FailureReport | undefined);
  const { file, line = 1, column = 1 } = locationOf(error) ?? report?.frames[0] ?? {};
  const location = file === undefined ? undefined : { file, line, column };
  const reported =
    report && `${report.error.name}: ${report.error.message}${location ? ` (${formatLocation(location, root)})` : ""}`;
  const message =
    reported ?? (error instanceof TroupeError && !location ? messageOf(error) : describeThrown(error, root));
  return {
    state: isTimeout ? "TIMEOUT" : "FAILED",
    message: withoutEnvironment(message, paths).slice(0, MAX_MESSAGE_LENGTH),
    location,
  };
}

export function readProgress(paths: JobPaths): JobProgress | null {
  const { fraction, message } = (readJson(paths.progress) ?? {}) as Partial<JobProgress>;
  if (typeof fraction !== "number" || typeof message !== "string") return null;
  return { fraction, message: message && withoutEnvironment(message, paths).slice(0, MAX_PROGRESS_LENGTH) };
}

export function readBrief(paths: JobPaths): string {
  try {
    return readIfThere(paths.brief)?.toString() ?? "";
  } catch {
    return "";
  }
}

/** Cuts a log that has grown too large down to its end. The job appends to it, so it is cut in place. */
export function capLog(path: string): void {
  try {
    if (statSync(path).size <= MAX_LOG_BYTES) return;
    writeFileSync(path, `[troupe] Earlier output was dropped.\n${new LogReader(path, KEPT_LOG_BYTES).read()}`);
  } catch {
    // The next look tries again.
  }
}

/** What a job says goes into the state file and the status, where no value of its environment may be. */
export function withoutEnvironment(text: string, paths: JobPaths): string {
  try {
    return Scrubber.of(readEnvironment(paths), { all: true }).scrub(text);
  } catch {
    return "";
  }
}

export function readJson(path: string): unknown {
  try {
    return JSON.parse(readFileSync(path, "utf8"));
  } catch {
    return undefined;
  }
}
