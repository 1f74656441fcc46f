import { statSync } from "node:fs";
import { dirname, isAbsolute } from "node:path";
import { fileURLToPath } from "node:url";
import { troupeError } from "../contracts/errors/errors";
import { parseTarget, type TargetRef } from "../contracts/target";
import { loadedModules } from "./loaded-modules";

const TARGET = Symbol.for("troupe.target");
declare const TYPE: unique symbol;

/** An export of a source file, with its type. */
export interface Target<T> {
  readonly [TYPE]: T;
}

/**
 * Names an export from a program that Troupe did not compile, and keeps its type. The path is relative to `from`: the
 * calling file's `import.meta.url` or `__filename`.
 *
 * @example
 * import type { Chat } from "./chat";
 * const chats = troupe.actors.family(target<typeof Chat>("./chat.ts:Chat", import.meta.url));
 */
export function target<T>(text: string, from: string | URL): Target<T> {
  const isUrl = from instanceof URL || (typeof from === "string" && from.startsWith("file:"));
  const file = isUrl ? fileURLToPath(from) : from;
  if (typeof text !== "string" || typeof file !== "string" || !isAbsolute(file)) {
    throw troupeError("INVALID_TARGET", 'Write it as target("./file.ts:Export", import.meta.url), or with __filename.');
  }
  const folder = statSync(file, { throwIfNoEntry: false })?.isDirectory() ? file : dirname(file);
  return { [TARGET]: parseTarget(text, folder) } as unknown as Target<T>;
}

/** Finds the file and export that `given` stands for. Strings are relative to `root`. */
export function resolveTarget(given: unknown, root: string): TargetRef {
  if (typeof given === "string") return parseTarget(given, root);
  if (typeof given !== "function" && (typeof given !== "object" || given === null)) {
    const message = `Expected an exported class or function, or a "path/file.ts:Export" string, but got ${String(given)}.`;
    throw troupeError("INVALID_TARGET", message);
  }
  const origin = (given as { [TARGET]?: TargetRef })[TARGET] ?? originOf(given);
  if (origin) return origin;
  throw unknownOrigin(given);
}

function unknownOrigin(given: object): Error {
  const name = typeof given === "function" ? given.name : "";
  const subject = name ? `"${name}"` : `this ${typeof given}`;
  const exportName = name || "Export";
  const advice =
    loadedModules().length > 0
      ? "Only exports can travel to a worker; a closure runs where it was written. Export it from the top level of a file."
      : `This program was not compiled by Troupe. Pass a string such as "path/file.ts:${exportName}", or the typed target<typeof ${exportName}>("./file.ts:${exportName}", import.meta.url).`;
  return troupeError("UNKNOWN_ORIGIN", `Troupe cannot tell which file ${subject} comes from. ${advice}`);
}

const origins = new WeakMap<object, TargetRef>();

/** @internal The file that exports this value, and under which name. Only code that Troupe compiled is searched. */
export function originOf(value: object): TargetRef | undefined {
  if (origins.has(value)) return origins.get(value);
  for (const { file, getExports } of loadedModules()) {
    const exportName = nameAmong(getExports(), value);
    if (exportName === undefined) continue;
    const origin = { file, exportName };
    origins.set(value, origin);
    return origin;
  }
  return undefined;
}

function nameAmong(exports: unknown, value: object): string | undefined {
  // A CommonJS file may export the value itself, with `module.exports = value`.
  if (exports === value) return "default";
  const entry = Object.entries(exports ?? {}).find(([, exported]) => exported === value);
  return entry?.[0];
}
