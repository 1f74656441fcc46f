import { realpathSync, statSync } from "node:fs";
import { open } from "node:fs/promises";
import { extname, resolve } from "node:path";
import { messageOf } from "../../base/thrown";
import { troupeError } from "../../contracts/errors/errors";
import { displayPath } from "../../contracts/errors/stack";
import type { InputFormat } from "../../contracts/options/types";
import { badData, type ByteRange, type InputFile } from "./part";

const FORMATS = new Map<string, InputFormat>([
  [".csv", "csv"],
  [".tsv", "tsv"],
  [".tab", "tsv"],
  [".jsonl", "jsonl"],
  [".ndjson", "jsonl"],
  [".json", "json"],
  [".parquet", "parquet"],
  [".pq", "parquet"],
  [".arrow", "arrow"],
  [".arrows", "arrow"],
  [".feather", "arrow"],
  [".ipc", "arrow"],
  [".txt", "text"],
  [".text", "text"],
  [".log", "text"],
]);

/** What a write saves beside its output. A pattern does not match it, as it holds no rows of the data. */
export const ERRORS_SUFFIX = ".errors.jsonl";

/** The format that a file's extension stands for, in any case and before a `.gz`. */
export function formatByName(path: string): InputFormat | undefined {
  return FORMATS.get(extname(path.toLowerCase().replace(/\.gz$/, "")));
}

/** The files that paths, folders and patterns stand for, each in natural order. None is the real path `output`. */
export async function findFiles(patterns: readonly string[], cwd: string, output?: string): Promise<InputFile[]> {
  const paths: string[] = [];
  for (const pattern of patterns) {
    const stats = statSync(resolve(cwd, pattern), { throwIfNoEntry: false });
    const matches =
      stats && !stats.isDirectory() ? [resolve(cwd, pattern)] : await expand(pattern, cwd, Boolean(stats), output);
    if (matches.length === 0) {
      const what = stats ? `The folder ${pattern} holds no data file` : `No file matches ${pattern} in ${cwd}`;
      throw troupeError("FILE_NOT_FOUND", `${what}. Give a file, a folder, or a pattern such as "data/*.csv".`);
    }
    for (const match of matches) paths.push(match);
  }
  return [...new Set(paths)].map((path, index) => {
    const stats = statSync(path);
    const file = {
      path,
      name: displayPath(path, cwd),
      index,
      size: stats.size,
      modifiedMs: stats.mtimeMs,
      inode: stats.ino,
    };
    if (output !== undefined && realpathSync.native(path) === output) {
      throw troupeError(
        "INVALID_ARGUMENT",
        `${file.name} is both an input and the output. Write to another file, so that the original is kept.`,
      );
    }
    if (stats.isFile()) return file;
    throw badData(file, undefined, "this is a pipe or a device. Save it to a file, or pass its rows to data.from().");
  });
}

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

/** The first and last bytes of a range, which differ if anything before its end has moved. */
export function edgesOf(bytes: Buffer): string {
  return bytes.toString("latin1", 0, 64) + bytes.toString("latin1", Math.max(0, bytes.length - 64));
}

async function expand(pattern: string, cwd: string, isFolder: boolean, output: string | undefined): Promise<string[]> {
  const { glob } = await import("tinyglobby");
  const [where, what] = isFolder ? [resolve(cwd, pattern), "**/*"] : [cwd, anyCaseExtension(pattern)];
  const found = await glob(what, { cwd: where, absolute: true, expandDirectories: false });
  const { compare } = new Intl.Collator("en", { numeric: true });
  const isWanted = (path: string): boolean =>
    (output === undefined || realpathSync.native(path) !== output) &&
    (pattern.includes(ERRORS_SUFFIX) || !path.endsWith(ERRORS_SUFFIX)) &&
    (!isFolder || formatByName(path) !== undefined);
  return found
    .map((path) => resolve(path))
    .filter(isWanted)
    .sort((a, b) => compare(a, b) || (a < b ? -1 : 1));
}

/** `*.csv` also finds `EXPORT.CSV`. */
function anyCaseExtension(pattern: string): string {
  const portable = process.platform === "win32" ? pattern.replaceAll("\\", "/") : pattern;
  return portable.replace(/(\.[a-z]+)+$/i, (extension) =>
    extension.replace(/[a-z]/gi, (letter) => `[${letter.toLowerCase()}${letter.toUpperCase()}]`),
  );
}
