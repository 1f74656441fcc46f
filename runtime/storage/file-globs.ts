import { type Dirent, existsSync, readdir } from "node:fs";
import { isAbsolute, resolve } from "node:path";
import { codeOf } from "../base/thrown";

export interface FileMatches {
  /** Sorted, and relative to the workspace, except where an absolute glob leads out of it. */
  readonly paths: string[];
  /** The absolute paths of the folders in which a new file might match. Some may not exist yet. */
  readonly folders: string[];
  /** The globs that have added no file. */
  readonly unmatched: string[];
}

/** A glob such as `/**` would otherwise have the whole disk searched, again and again. */
const MAX_ENTRIES = 100_000;
/** Troupe's own folder changes with every deploy, so it never counts. */
const STATE_FOLDER = /(^|\/)\.troupe\//;
/** What tools keep among a project's files counts only for a glob that spells out its name. */
const KEPT_BY_TOOLS = /^(node_modules|\.git|\.troupe|\.DS_Store|\..+\.sw[a-p])$/;

/**
 * Finds the files that a deployment's `files` option names. A folder stands for all that is in it, dotfiles count, and
 * symbolic links are followed. A glob that begins with `!` takes files out, wherever it stands in the list.
 */
export async function matchFiles(root: string, globs: readonly string[]): Promise<FileMatches> {
  const exclusions = globs.filter((glob) => glob.startsWith("!"));
  const inclusions = globs.filter((glob) => !glob.startsWith("!"));
  const paths = new Set<string>();
  const folders = new Set<string>();
  // Exclusions alone match nothing, so they are what the warning has to name.
  const unmatched = inclusions.length === 0 ? exclusions : [];
  for (const glob of inclusions) {
    const found = await search(root, glob, exclusions, folders);
    if (found.length === 0) unmatched.push(glob);
    for (const path of found) paths.add(isAbsolute(glob) && path.startsWith("../") ? resolve(root, path) : path);
  }
  return { paths: [...paths].sort(), folders: [...folders], unmatched };
}

/** Whether the error says that a file or folder is not there, as when it was removed during a search. */
export function isMissing(error: unknown): boolean {
  return codeOf(error) === "ENOENT" || codeOf(error) === "ENOTDIR";
}

/** Adds the folders that it looks into to `folders`. */
async function search(root: string, glob: string, exclusions: string[], folders: Set<string>): Promise<string[]> {
  const tinyglobby = await import("tinyglobby");
  // A path that exists means itself, even with brackets in its name.
  const patternOf = (text: string): string =>
    existsSync(resolve(root, text)) ? tinyglobby.convertPathToPattern(text) : text;
  let entryCount = 0;
  let failure: Error | undefined;

  // The library would take a folder that it cannot read for an empty one, and does not say where it has looked.
  const list = (folder: string, _: unknown, done: (error: null, entries: Dirent[]) => void): void => {
    folders.add(resolve(folder));
    readdir(folder, { withFileTypes: true }, (error, listing) => {
      const entries = error ? [] : listing;
      entryCount += entries.length;
      if (error && !isMissing(error)) failure ??= error;
      if (entryCount > MAX_ENTRIES) failure ??= new Error(`"${glob}" searches more than ${MAX_ENTRIES} files`);
      done(null, failure ? [] : entries.filter(({ name }) => !KEPT_BY_TOOLS.test(name) || glob.includes(name)));
    });
  };
  const ignore = exclusions.map((exclusion) => patternOf(exclusion.slice(1)));
  const fs = { readdir: list as typeof readdir };
  const paths = await tinyglobby.glob(patternOf(glob), { cwd: root, dot: true, ignore, fs });
  if (failure) throw failure;
  return paths.filter((path) => !STATE_FOLDER.test(path));
}
