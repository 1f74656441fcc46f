import { lstat, readdir, rm, rmdir, stat } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { ignore } from "../../base/deferred";
import { codeOf, messageOf } from "../../base/thrown";
import { jobPaths, type JobPaths } from "../../storage/job-folder";
import { confirmLease } from "../../storage/lock/lease";
import { DELETION_SUFFIX, forEachFolder, ownTargetOf, parseFolderName, removeJobFolder } from "./job-folders";
import type { JobIndex } from "./job-index";
import type { Prunable } from "./pruning";

// An orphan is a job's folder that has no record. It holds the submitter's environment, so it must not stay for ever.
// What becomes of it depends on how it came about:
//
// - A deletion was interrupted, as its marker says. The folder is removed.
// - A submission was interrupted, so the job never started. The files that Troupe wrote are removed.
// - The record was lost after the job had started. The folder may hold a result, and is kept for as long as a job is.

const FILES = jobPaths("");
const INPUTS = [FILES.submission, FILES.environment, FILES.bundle, FILES.portable, FILES.checkpoint, FILES.steps];
/** A cluster may be running any job that has a briefing. */
const SIGNS_OF_A_START = [FILES.stdout, FILES.result, FILES.briefing];

/** Removes the orphans that nobody can want, and gives the others, each as a job that ended when its folder last changed. */
export async function sweepOrphans(index: JobIndex): Promise<Prunable[]> {
  const names = await readdir(index.folder).catch(() => []);
  const markers = names.filter((name) => name.endsWith(DELETION_SUFFIX));
  const deleted = new Set(markers.map((name) => name.slice(0, -DELETION_SUFFIX.length)));
  const kept: Prunable[] = [];
  const failures: unknown[] = [];

  const sweep = async (id: string): Promise<void> => {
    const name = parseFolderName(id);
    if (!name || index.has(id) || index.isChanging(name.submissionId)) return;
    const paths = index.paths(id);
    if (deleted.has(name.submissionId)) return removeJobFolder(paths);
    const changedAtMs = await removeUnlessStarted(paths);
    if (changedAtMs !== undefined) kept.push({ id, array: name.array, state: "DONE", endedAtMs: changedAtMs });
  };
  await forEachFolder(names, (id) => sweep(id).catch((error: unknown) => void failures.push(error)));

  if (failures.length > 0) {
    console.error(`Could not remove the folder of a job that has no record: ${messageOf(failures[0])}`);
    return kept;
  }
  for (const id of deleted) {
    if (parseFolderName(id) && !index.isChanging(id)) await rm(index.deletionMarker(id), { force: true });
  }
  return kept;
}

/** Gives the time of the folder's last change if the folder is to be kept for now. What is not Troupe's is left alone. */
async function removeUnlessStarted(paths: JobPaths): Promise<number | undefined> {
  const entry = await lstat(paths.folder).catch(ignore);
  const folder = entry?.isDirectory() ? paths.folder : await ownTargetOf(paths);
  if (!entry || folder === undefined) return undefined;

  let files: string[];
  try {
    files = await readdir(folder);
  } catch (error) {
    if (codeOf(error) !== "ENOENT") throw error;
    // A shared disk that is not mounted at the moment may hold results.
    if (!(await stat(dirname(folder)).catch(ignore))) return entry.mtimeMs;
    await rm(paths.folder, { force: true });
    return undefined;
  }
  if (files.some((file) => SIGNS_OF_A_START.includes(file))) return (await stat(folder)).mtimeMs;

  // What this runtime has no record of may belong to one that has taken over.
  confirmLease();
  const inputs = files.filter(isInput);
  await Promise.all(inputs.map((file) => rm(join(folder, file), { force: true })));
  if (inputs.length < files.length) return undefined;
  await rmdir(folder);
  if (folder !== paths.folder) await rm(paths.folder, { force: true });
  return undefined;
}

/** A source map counts too, as does the temporary file of an interrupted write. */
function isInput(file: string): boolean {
  return INPUTS.includes(basename(file.replace(/\.[\da-f]{8}\.tmp$/, ""), ".map"));
}
