import { readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, extname, join } from "node:path";
import { nearest } from "../base/nearest";
import { troupeError } from "../contracts/errors/errors";
import { displayPath } from "../contracts/errors/stack";

export const SOURCE_FILE = /\.[cm]?[jt]sx?$/;

/** The real path of a source file, which must exist. */
export function existingSource(file: string, root: string): string {
  if (isFile(file)) return realpathSync.native(file);
  const similar = similarSource(file);
  const missing = `There is no file ${displayPath(file, root)}`;
  const message = similar
    ? `${missing}. Did you mean "${displayPath(similar, root)}"?`
    : `${missing} (looked for ${file}). A target is written path/file.ts:Export.`;
  throw troupeError("FILE_NOT_FOUND", message);
}

export function textIfFile(path: string): string | undefined {
  return isFile(path) ? readFileSync(path, "utf8") : undefined;
}

/** A path that leads through a file, or that is too long, throws even with `throwIfNoEntry` off. */
export function isFile(path: string): boolean {
  try {
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** Extensions are left out of the comparison, since they would make all short names look alike. */
function similarSource(file: string): string | undefined {
  const folder = dirname(file);
  const stemOf = (name: string): string => basename(name, extname(name));
  try {
    const sources = readdirSync(folder).filter((name) => SOURCE_FILE.test(name) && name !== basename(file));
    const stem = nearest(stemOf(file), sources.map(stemOf));
    const name = sources.find((source) => stemOf(source) === stem);
    return name && join(folder, name);
  } catch {
    return undefined;
  }
}
