import { copyFile, link, mkdir, readlink, rm, symlink } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { randomId } from "../../base/ids";
import type { PortableBundle } from "../../code/portable-bundle";
import { writeFileAtomic } from "../../storage/atomic-file";
import type { JobPaths, JobSubmission } from "../../storage/job-folder";

/** What goes into a job's folder. A string is the path of an existing file, which the new folder is to share. */
export interface FolderContent {
  readonly submission: JobSubmission;
  readonly bundle: string;
  readonly environment: string | Record<string, string>;
  readonly checkpoint?: string | undefined;
  /** The bundle that runs on a cluster. */
  readonly portable?: string | PortableBundle | undefined;
  /** A folder that a cluster's nodes share. The job's folder lies in there, with only a link to it in the state folder. */
  readonly sharedFolder?: string | undefined;
}

export async function writeJobFolder(paths: JobPaths, content: FolderContent): Promise<void> {
  const { submission, bundle, environment, checkpoint, portable, sharedFolder } = content;
  await mkdir(dirname(paths.folder), { recursive: true, mode: 0o700 });
  // Several workspaces may share a folder, and each of them has a job of this id.
  const folder = sharedFolder === undefined ? paths.folder : join(sharedFolder, `${submission.id}-${randomId(8)}`);
  await mkdir(folder, { recursive: true, mode: 0o700 });
  if (sharedFolder !== undefined) await symlink(folder, paths.folder, "junction");

  const writes = [shareFile(bundle, paths.bundle), shareFile(`${bundle}.map`, `${paths.bundle}.map`)];
  if (typeof environment === "string") writes.push(shareFile(environment, paths.environment));
  else writes.push(writeFileAtomic(paths.environment, JSON.stringify(environment)));
  if (checkpoint) writes.push(shareFile(checkpoint, paths.checkpoint));
  if (typeof portable === "string") {
    writes.push(shareFile(portable, paths.portable), shareFile(`${portable}.map`, `${paths.portable}.map`));
  } else if (portable) {
    writes.push(writeFileAtomic(paths.portable, portable.code));
    writes.push(writeFileAtomic(`${paths.portable}.map`, portable.sourceMap));
  }
  await Promise.all(writes);
  // The submission comes last, because writing it syncs the folder, and with that the links above.
  await writeFileAtomic(paths.submission, JSON.stringify(submission));
}

export async function removeJobFolder({ folder }: JobPaths): Promise<void> {
  const target = await readlink(folder).catch(() => "");
  // A link that came with a copied project may lead anywhere, so only a folder named by `writeJobFolder` is removed.
  const isOwnTarget = basename(target).startsWith(`${basename(folder)}-`);
  if (isOwnTarget) await rm(target, { recursive: true, force: true });
  await rm(folder, { recursive: true, force: true });
}

/** Makes a hard link, or a copy where the file system allows no link. */
function shareFile(from: string, to: string): Promise<void> {
  return link(from, to).catch(() => copyFile(from, to));
}
