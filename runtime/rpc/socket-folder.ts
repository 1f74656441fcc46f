// Workers' sockets lie in a private folder among the system's temporary files, which may be cleaned at any time.
//
// A socket keeps the path that it was first given as its name for good, since that name is in every caller's hands. A
// folder that has been removed is made again. If that is impossible, or another user has taken the folder's name, a
// stand-in is made, whose name is the folder's with a random ending. `findSocket` leads from the name to the stand-in.
import { chmodSync, lstatSync, mkdirSync, mkdtempSync, readdirSync, rmSync, type Stats } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";

/** A socket's path may have 104 bytes on macOS and 108 on Linux. This limit leaves enough for Troupe's part of it. */
const MAX_TEMPORARY_FOLDER_BYTES = 70;
/** Where the folder goes if the user's temporary folder is of no use. */
export const FALLBACK_PARENT = "/tmp";
const PRIVATE = 0o700;

/** Makes a private folder whose path is short enough for sockets, for a reaper to remove. */
export function makeSocketFolder(): string {
  const isShort = Buffer.byteLength(tmpdir()) <= MAX_TEMPORARY_FOLDER_BYTES || process.platform === "win32";
  return makeFolderIn(isShort ? tmpdir() : FALLBACK_PARENT, "troupe-");
}

/** Where to connect in order to reach the socket with this name. */
export function findSocket(name: string): string {
  if (process.platform === "win32") return name;
  const folder = findFolder(dirname(name));
  return folder === undefined ? name : join(folder, basename(name));
}

/** Gives the folder or its stand-in, and makes one of them if there is neither. */
export function restoreSocketFolder(folder: string): string {
  const found = findFolder(folder);
  if (found === undefined) return remake(folder);
  // A folder that the user's own script has made again may be open to others.
  if ((lstatSync(found).mode & 0o777) !== PRIVATE) chmodSync(found, PRIVATE);
  return found;
}

/** Removes the folder and its stand-ins, but nothing of another user's. */
export function removeSocketFolder(folder: string): void {
  for (const path of [folder, ...standInsFor(folder)].filter(isOwnFolder)) {
    rmSync(path, { recursive: true, force: true });
  }
}

function findFolder(folder: string): string | undefined {
  return isOwnFolder(folder) ? folder : standInsFor(folder).find(isOwnFolder);
}

function remake(folder: string): string {
  try {
    mkdirSync(folder, { recursive: true, mode: PRIVATE });
  } catch {
    // A file has the name, or the parent is gone and is not this user's to make.
  }
  return isOwnFolder(folder) ? folder : makeFolderIn(dirname(folder), `${basename(folder)}.`);
}

function makeFolderIn(parent: string, prefix: string): string {
  try {
    mkdirSync(parent, { recursive: true, mode: PRIVATE });
    return mkdtempSync(join(parent, prefix));
  } catch (error) {
    if (process.platform === "win32") throw error;
    return mkdtempSync(join(FALLBACK_PARENT, prefix));
  }
}

function standInsFor(folder: string): string[] {
  const prefix = `${basename(folder)}.`;
  return [dirname(folder), FALLBACK_PARENT].flatMap((parent) =>
    namesIn(parent)
      .filter((name) => name.startsWith(prefix))
      .map((name) => join(parent, name)),
  );
}

function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder).sort();
  } catch {
    return [];
  }
}

/** A link does not count, since whoever owns it can point it elsewhere. */
function isOwnFolder(path: string): boolean {
  const stats = statsOf(path);
  return stats?.isDirectory() === true && stats.uid === (process.geteuid?.() ?? stats.uid);
}

function statsOf(path: string): Stats | undefined {
  try {
    return lstatSync(path);
  } catch {
    return undefined;
  }
}
