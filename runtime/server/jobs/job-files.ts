import { readFileSync, statSync, writeFileSync } from "node:fs";
import { copyFile, link, mkdir } from "node:fs/promises";
import { dirname, join } from "node:path";
import { syncFolder, writeFileAtomic } from "../../io/atomic-file";
import type { JobOutcome, JobPaths, JobSubmission } from "../../io/job-folder";
import { LogReader } from "../../io/log-reader";
import { decodeValue } from "../../io/value-reader";
import { BUNDLE_FILE, type Workspace } from "../../io/workspace";
import { describeThrown, locationOf } from "../../protocol/stack";
import type { JobRecord } from "../store/records";

export type JobEnding = Pick<JobRecord, "state" | "message" | "location">;

const MAX_MESSAGE_LENGTH = 2000;
const MAX_LOG_BYTES = 50 * 1024 * 1024;
const KEPT_LOG_BYTES = 5 * 1024 * 1024;

/** Puts everything that the job needs into its folder. */
export async function writeJobFolder(
  paths: JobPaths,
  submission: JobSubmission,
  env: Record<string, string>,
  workspace: Workspace,
): Promise<void> {
  await mkdir(paths.folder, { recursive: true, mode: 0o700 });
  const bundle = join(workspace.bundleFolder(submission.code.bundle), BUNDLE_FILE);
  const share = (from: string, to: string): Promise<void> => link(from, to).catch(() => copyFile(from, to));
  await Promise.all([share(bundle, paths.bundle), share(`${bundle}.map`, `${paths.bundle}.map`)]);
  await Promise.all([
    writeFileAtomic(paths.submission, JSON.stringify(submission)),
    writeFileAtomic(paths.environment, JSON.stringify(env)),
  ]);
  syncFolder(dirname(paths.folder));
}

/** How the job ended, if it got as far as writing that down. */
export function readEnding(paths: JobPaths, root: string): JobEnding | undefined {
  let outcome: JobOutcome;
  try {
    outcome = decodeValue(readFileSync(paths.result)) as JobOutcome;
  } catch {
    return undefined;
  }
  if (outcome.ok) return { state: "DONE", message: "" };
  const message = describeThrown(outcome.error, root).slice(0, MAX_MESSAGE_LENGTH);
  return { state: "FAILED", message, location: locationOf(outcome.error) };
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
