import { existsSync } from "node:fs";
import { copyFile, link, mkdir, readlink, rename, rm, symlink } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { randomId } from "../../base/ids";
import type { PortableBundle } from "../../code/portable-bundle";
import { troupeError } from "../../contracts/errors/errors";
import type { CodeRef } from "../../contracts/target";
import { syncFolder, writeFileAtomic } from "../../storage/atomic-file";
import { FROZEN_COPIES_FOLDER } from "../../storage/frozen-sources";
import { inputIdsIn, inputPath, type JobPaths, type JobSubmission, readSubmission } from "../../storage/job-folder";
import { confirmLease } from "../../storage/lock/lease";

/** A job's bundles. A string is the path of an existing file, which the job's folder is to share. */
export interface JobCode {
  readonly bundle: string;
  /** The bundle that runs on a cluster. */
  readonly portable?: string | PortableBundle | undefined;
}

/** What goes into a job's folder. Here too, a string is the path of an existing file. */
export interface FolderContent extends JobCode {
  readonly submission: JobSubmission;
  readonly environment: string | Record<string, string>;
  readonly checkpoint?: string | undefined;
  /** The files of the shared values in the arguments. */
  readonly values?: readonly string[];
  /** An earlier job's journal of steps. */
  readonly steps?: string | undefined;
  /** The folder in which an earlier job has the results of the jobs in its arguments. */
  readonly earlierInputs?: string | undefined;
  /** A folder that a cluster's nodes share. The job's folder lies in there, with only a link to it in the state folder. */
  readonly sharedFolder?: string | undefined;
}

/** Beside the folders, an empty file with a submission's id and this ending says that the submission is being deleted. */
export const DELETION_SUFFIX = ".deleting";

const FOLDERS_AT_ONCE = 16;

/** What a name in the folder of jobs stands for, if it is the name of a job's folder. */
export function parseFolderName(name: string): FolderName | undefined {
  const [, submissionId, number, index] = /^(job-(\d{1,12}))(?:_(\d+))?$/.exec(name) ?? [];
  if (submissionId === undefined) return undefined;
  const array = index === undefined ? undefined : { id: submissionId, index: Number(index) };
  return { submissionId, number: Number(number), array };
}

interface FolderName extends Pick<JobSubmission, "array"> {
  readonly submissionId: string;
  readonly number: number;
}

/** Works on a few folders at a time. After a failure, it rejects only when no work is under way any more. */
export async function forEachFolder<Item>(items: readonly Item[], work: (item: Item) => Promise<void>): Promise<void> {
  for (let start = 0; start < items.length; start += FOLDERS_AT_ONCE) {
    await allOrFirstFailure(items.slice(start, start + FOLDERS_AT_ONCE).map(work));
  }
}

export async function writeJobFolder(paths: JobPaths, content: FolderContent): Promise<void> {
  const { submission, environment, checkpoint, steps, earlierInputs, sharedFolder, values = [] } = content;
  await mkdir(dirname(paths.folder), { recursive: true, mode: 0o700 });
  // Several workspaces may share a folder, and each of them has a job of this id.
  const folder = sharedFolder === undefined ? paths.folder : join(sharedFolder, `${submission.id}-${randomId(8)}`);
  if (sharedFolder !== undefined) {
    await mkdir(sharedFolder, { recursive: true, mode: 0o700 });
    // The link comes before its target, because it is all that tells after a crash that the target is this workspace's.
    await symlink(folder, paths.folder, "junction");
  }
  await mkdir(folder, { recursive: true, mode: 0o700 });

  const writes = writeCode(paths, content, shareFile);
  if (typeof environment === "string") writes.push(shareFile(environment, paths.environment));
  else writes.push(writeFileAtomic(paths.environment, JSON.stringify(environment)));
  if (checkpoint) writes.push(shareFile(checkpoint, paths.checkpoint));
  // A journal is appended to in place, so two jobs cannot share one.
  if (steps) writes.push(copyFile(steps, paths.steps));
  if (earlierInputs) {
    const results = inputIdsIn(earlierInputs).map((id) => [id, inputPath(earlierInputs, id)] as const);
    writes.push(shareResults(new Map(results), paths));
  }
  if (values.length > 0) writes.push(shareValues(values, paths.values));
  await allOrFirstFailure(writes);
  // The submission comes last, because writing it syncs the folder, and with that the links above.
  await writeFileAtomic(paths.submission, JSON.stringify(submission));
}

/** Gives a job that is not running other code. Other jobs may share its files, so each is replaced, and never written to. */
export async function replaceCode(paths: JobPaths, code: CodeRef, files: JobCode): Promise<void> {
  await allOrFirstFailure(writeCode(paths, files, replaceWithShared));
  await rm(join(paths.folder, FROZEN_COPIES_FOLDER), { recursive: true, force: true });
  await writeFileAtomic(paths.submission, JSON.stringify({ ...readSubmission(paths), code }));
}

/** Puts into a job's folder the results of the jobs in its arguments. `results` has each job's file by the job's id. */
export async function shareResults(results: ReadonlyMap<string, string>, paths: JobPaths): Promise<void> {
  if (results.size === 0) return;
  await mkdir(paths.inputs, { recursive: true, mode: 0o700 });
  for (const [id, file] of results) {
    if (!existsSync(file)) throw troupeError("JOB_NOT_FOUND", `The result of job ${id} is no longer in ${file}.`);
    await replaceWithShared(file, inputPath(paths.inputs, id));
  }
  syncFolder(paths.inputs);
  syncFolder(paths.folder);
}

export async function removeJobFolder(paths: JobPaths): Promise<void> {
  const target = await ownTargetOf(paths);
  confirmLease();
  if (target !== undefined) await rm(target, { recursive: true, force: true });
  await rm(paths.folder, { recursive: true, force: true });
}

/** The shared folder that a job's folder is a link to, if `writeJobFolder` has named it. */
export async function ownTargetOf({ folder }: JobPaths): Promise<string | undefined> {
  const target = await readlink(folder).catch(() => "");
  // A link that came with a copied project may lead anywhere.
  const isOwn = /^(.+)-[a-z\d]{8}$/.exec(basename(target))?.[1] === basename(folder);
  return isOwn ? resolve(dirname(folder), target) : undefined;
}

/** Unlike `Promise.all`, this leaves no write under way that could put a file into a folder as it is being removed. */
async function allOrFirstFailure(work: readonly Promise<void>[]): Promise<void> {
  for (const result of await Promise.allSettled(work)) {
    if (result.status === "rejected") throw result.reason;
  }
}

function writeCode(paths: JobPaths, { bundle, portable }: JobCode, share: typeof shareFile): Promise<void>[] {
  const writes = [share(bundle, paths.bundle), share(`${bundle}.map`, `${paths.bundle}.map`)];
  if (typeof portable === "string") {
    writes.push(share(portable, paths.portable), share(`${portable}.map`, `${paths.portable}.map`));
  } else if (portable) {
    writes.push(writeFileAtomic(paths.portable, portable.code));
    writes.push(writeFileAtomic(`${paths.portable}.map`, portable.sourceMap));
  }
  return writes;
}

async function shareValues(files: readonly string[], folder: string): Promise<void> {
  await mkdir(folder, { mode: 0o700 });
  for (const file of files) await shareFile(file, join(folder, basename(file)));
  syncFolder(folder);
}

/** Makes a hard link, or a copy where the file system allows no link. */
function shareFile(from: string, to: string): Promise<void> {
  return link(from, to).catch(() => copyFile(from, to));
}

/** Like `shareFile`, for a place that may have a file already. */
async function replaceWithShared(from: string, to: string): Promise<void> {
  const temporary = `${to}.${randomId(8)}.tmp`;
  try {
    await shareFile(from, temporary);
    await rename(temporary, to);
  } finally {
    // Renaming a link onto another link to the same file leaves both.
    await rm(temporary, { force: true });
  }
}
