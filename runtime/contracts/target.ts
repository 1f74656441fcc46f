import { basename, extname, resolve } from "node:path";
import { nearest } from "../base/nearest";
import { troupeError } from "./errors/errors";

/** An export of a source file. */
export interface TargetRef {
  /** An absolute path. */
  readonly file: string;
  readonly exportName: string;
}

/** A target frozen in a bundle. */
export interface CodeRef {
  /** The bundle's hash, which is also the code version. */
  readonly bundle: string;
  /** The source file, relative to the workspace. */
  readonly file: string;
  readonly exportName: string;
  /** Set for a deployment whose file has to run as the main module, to start its server. */
  readonly isProgram?: true;
  /** Set if such a file exports its app, and under no condition leaves out its `listen()` unless its start-up fails. */
  readonly mustListen?: true;
}

const EXPORT_SUFFIX = /^(.*):([\p{ID_Start}$_][\p{ID_Continue}$]*)$/su;

/** Reads `path/file.ts:Export`, with the path relative to `base`. Without an export it means the default one. */
export function parseTarget(text: string, base: string): TargetRef {
  const [, path = text, exportName = "default"] = EXPORT_SUFFIX.exec(text) ?? [];
  if (path === "" || path.endsWith(":") || path.includes("\0")) {
    throw troupeError("INVALID_TARGET", `"${text}" is not a target. Write it as path/file.ts:Export.`);
  }
  return { file: resolve(base, path), exportName };
}

/** Like `parseTarget`, for a text that may be half typed. */
export function targetIfValid(text: string, base: string): TargetRef | undefined {
  try {
    return parseTarget(text, base);
  } catch {
    return undefined;
  }
}

export function formatTarget({ file, exportName }: TargetRef): string {
  return exportName === "default" ? file : `${file}:${exportName}`;
}

/** What a person would call the target: its export's name, or its file's for a default export. */
export function targetName({ file, exportName }: TargetRef): string {
  return exportName === "default" ? basename(file, extname(file)) : exportName;
}

export function exportNotFound({ file, exportName }: TargetRef, available: readonly string[]): Error {
  const missing = exportName === "default" ? "no default export" : `no export "${exportName}"`;
  const [first] = available;
  const guess = exportName === "default" ? undefined : nearest(exportName, available);
  const advice = guess ? `Did you mean "${guess}"?` : `Name one of them, as in ${file}:${first ?? ""}.`;
  const next = first
    ? `It exports ${available.join(", ")}. ${advice}`
    : `It exports nothing: put "export" before the class or function.`;
  return troupeError("EXPORT_NOT_FOUND", `${file} has ${missing}. ${next}`);
}
