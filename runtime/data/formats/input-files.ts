import { realpathSync, statSync } from "node:fs";
import { open } from "node:fs/promises";
import { resolve } from "node:path";
import { messageOf } from "../../base/thrown";
import { troupeError } from "../../contracts/errors/errors";
import { displayPath } from "../../contracts/errors/stack";
import { formatByName } from "./file-formats";
import { badData, type ByteRange, type InputFile } from "./part";

/** Ends the name of the file of failed rows that a write saves beside its output. Such a file is no input. */
export const ERRORS_SUFFIX = ".errors.jsonl";

/**
 * The files that paths, folders and patterns stand for. The matches of each come in natural order, `2.csv` before
 * `10.csv`. `output` is the real path that the pipeline writes: a pattern passes over it, and naming it is refused.
 */
export async function findFiles(patterns: readonly string[], cwd: string, output?: string): Promise<InputFile[]> {
  const paths = new Set<string>();
  for (const pattern of patterns) {
    for (const path of await matchesOf(pattern, cwd, output)) paths.add(path);
  }
  return [...paths].map((path, index) => {
    const stats = statSync(path);
    const name = displayPath(path, cwd);
    const file = { path, name, index, size: stats.size, modifiedMs: stats.mtimeMs, inode: stats.ino };
    if (isOutput(path, output)) {
      const message = `${name} is both an input and the output. Write to another file, so that the original is kept.`;
      throw troupeError("INVALID_ARGUMENT", message);
    }
    if (stats.isFile()) return file;
    throw badData(file, undefined, "this is a pipe or a device. Save it to a file, or pass its rows to data.from().");
  });
}

/** Reads bytes of a file into a buffer of their own. Throws if the file has changed since `findFiles` saw it. */
export async function readRange(file: InputFile, { start, end, edges }: ByteRange): Promise<Buffer<ArrayBuffer>> {
  const handle = await open(file.path).catch((cause: unknown) => {
    throw troupeError("FILE_NOT_FOUND", `Cannot read ${file.name}: ${messageOf(cause)}.`);
  });
  try {
    const bytes = Buffer.allocUnsafeSlow(end - start);
    const { bytesRead } = await handle.read(bytes, 0, bytes.length, start);
    const { ino, size, mtimeMs } = await handle.stat();
    // A text file that only grows, such as a log, is read as far as it went at the start.
    const isSame = size === file.size ? mtimeMs === file.modifiedMs : size > file.size && edges === edgesOf(bytes);
    if (bytesRead === bytes.length && ino === file.inode && isSame) return bytes;
    throw badData(file, undefined, "the file changed while it was being read. Run the pipeline again.");
  } finally {
    await handle.close();
  }
}

/** The first and last bytes of a range. They change if anything was inserted or removed before the end of the range. */
export function edgesOf(bytes: Buffer): string {
  return bytes.toString("latin1", 0, 64) + bytes.toString("latin1", Math.max(0, bytes.length - 64));
}

async function matchesOf(pattern: string, cwd: string, output: string | undefined): Promise<string[]> {
  const literal = resolve(cwd, pattern);
  const stats = statSync(literal, { throwIfNoEntry: false });
  if (stats && !stats.isDirectory()) return [literal];

  const isFolder = stats !== undefined;
  const found = isFolder ? await globFiles("**/*", literal) : await globFiles(anyCaseExtension(pattern), cwd);
  const isInput = (path: string): boolean =>
    !isOutput(path, output) &&
    (pattern.includes(ERRORS_SUFFIX) || !path.endsWith(ERRORS_SUFFIX)) &&
    (!isFolder || formatByName(path) !== undefined);
  const matches = found.filter(isInput);
  if (matches.length === 0) {
    const problem = isFolder ? `The folder ${pattern} holds no data file` : `No file matches ${pattern} in ${cwd}`;
    throw troupeError("FILE_NOT_FOUND", `${problem}. Give a file, a folder, or a pattern such as "data/*.csv".`);
  }
  const { compare } = new Intl.Collator("en", { numeric: true });
  // The collator takes 01 and 1 for equal, and the order must not depend on how the folder was listed.
  return matches.sort((a, b) => compare(a, b) || (a < b ? -1 : 1));
}

async function globFiles(pattern: string, cwd: string): Promise<string[]> {
  const { glob } = await import("tinyglobby");
  const paths = await glob(pattern, { cwd, absolute: true, expandDirectories: false });
  // The library gives forward slashes on Windows too.
  return paths.map((path) => resolve(path));
}

function isOutput(path: string, output: string | undefined): boolean {
  return output !== undefined && realpathSync.native(path) === output;
}

/** Rewrites a pattern so that `*.csv` also finds `EXPORT.CSV`. */
function anyCaseExtension(pattern: string): string {
  const portable = process.platform === "win32" ? pattern.replaceAll("\\", "/") : pattern;
  return portable.replace(/(\.[a-z]+)+$/i, (extension) =>
    extension.replace(/[a-z]/gi, (letter) => `[${letter.toLowerCase()}${letter.toUpperCase()}]`),
  );
}
