import { readFileSync, statSync } from "node:fs";
import { basename, isAbsolute, sep } from "node:path";
import { displayPath } from "../contracts/errors/stack";
import { filesMeantBy, TYPESCRIPT_FILE } from "../contracts/module-files";
import type { PathUse } from "./adapt/path-use";
import { UNKNOWN } from "./adapt/path-values";
import { matchesOf } from "./path-patterns";
import { isFile, SOURCE_FILE } from "./source-file";

/** A source file that code names by its path. */
export interface NamedFile {
  readonly file: string;
  /** Whether the code surely runs this file, and Node could not. Any other file must not fail the build. */
  readonly isCertain: boolean;
  /** Whether the code may never run this file, and Node can load it from the disk if it does. */
  readonly isOptional: boolean;
  /** Whether the code imports the file by a relative path, as it does those that esbuild finds. */
  readonly isImported: boolean;
  /** Whether it is a package that loads the file, in the same thread. */
  readonly isForPackage: boolean;
}

/** What is known of a project once its sources have been read. */
export interface Naming {
  readonly uses: readonly PathUse[];
  /** Whether the code clears `require.cache`, and so expects to load a file's current text. */
  readonly reloadsFiles: boolean;
}

/** A pattern that matches more JavaScript than this has met data or the output of a build. */
const MAX_GUESSED_FILES = 200;
const MAX_GUESSED_BYTES = 2_000_000;

/** The project's files that are to be frozen because the code names them, sorted by path. */
export async function namedFiles({ uses, reloadsFiles }: Naming, root: string): Promise<NamedFile[]> {
  const writes = uses.filter(({ kind }) => kind === "write");
  const named = new Map<string, NamedFile>();
  for (const use of uses.filter((candidate) => candidate.kind !== "write" && isInProject(candidate, root))) {
    const { kind } = use;
    const isPattern = kind === "glob" || use.path.includes(UNKNOWN);
    const found = isPattern ? await matchesOf(use, root) : [filesMeantBy(use.path).find(isFile) ?? []].flat();
    const files = found.filter((path) => isMeant(path, use));
    const isGuess = kind === "mention" || (isPattern && kind !== "import" && kind !== "glob");
    const leavesOnDisk = (reloadsFiles && kind !== "thread") || (isGuess && areTooMany(files.filter(runsFromDisk)));
    const staysOnDisk = (file: string): boolean =>
      kind !== "import" && runsFromDisk(file) && (leavesOnDisk || writes.some((write) => mayWrite(write, file)));
    for (const file of files.filter((path) => !staysOnDisk(path))) {
      const known = named.get(file);
      named.set(file, {
        file,
        isCertain: known?.isCertain === true || (kind === "thread" && !isPattern && !runsFromDisk(file)),
        isOptional: known?.isOptional !== false && isGuess && runsFromDisk(file),
        isImported: known?.isImported === true || kind === "import",
        isForPackage: known?.isForPackage === true || kind === "glob",
      });
    }
  }
  return [...named.values()].sort((a, b) => (a.file < b.file ? -1 : 1));
}

/** A linked package may lie outside the workspace, and then so do the files that it names. */
function isInProject({ path, from }: PathUse, root: string): boolean {
  const isInside = (file: string): boolean => !isAbsolute(displayPath(file, root));
  return !path.includes(`${sep}node_modules${sep}`) && (isInside(path) || !isInside(from));
}

function isMeant(file: string, { kind, path, from }: PathUse): boolean {
  // JSON that is reached in any other way is data, which is read from the disk.
  if (!SOURCE_FILE.test(file)) return kind === "import" && file.endsWith(".json");
  // JavaScript that loads what lies in a folder was written for Node, and does not mean the TypeScript there.
  if (kind === "load" && path.endsWith(UNKNOWN) && runsFromDisk(from)) return runsFromDisk(file);
  if (kind !== "mention") return true;
  // A path may reach `new Worker` by ways that cannot be followed, so a file that looks like a worker is taken for one.
  return (
    (TYPESCRIPT_FILE.test(file) && /worker/i.test(basename(file))) ||
    /\bparentPort\b|\bworkerData\b/.test(readFileSync(file, "utf8"))
  );
}

function runsFromDisk(file: string): boolean {
  return /\.[cm]?js$/.test(file);
}

function areTooMany(files: readonly string[]): boolean {
  if (files.length > MAX_GUESSED_FILES) return true;
  return files.reduce((bytes, file) => bytes + statSync(file).size, 0) > MAX_GUESSED_BYTES;
}

/** Writing `<folder of the code>/<any name>` says nothing of the files there, so such a write counts for none. */
function mayWrite({ path, from }: PathUse, file: string): boolean {
  const matches = (candidate: string): boolean => {
    const parts = path.split(UNKNOWN);
    if (parts.length === 1) return candidate === path;
    return candidate.startsWith(parts[0] ?? "") && candidate.endsWith(parts.at(-1) ?? "");
  };
  return matches(file) && (SOURCE_FILE.test(path) || !matches(from));
}
