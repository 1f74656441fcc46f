import { statSync } from "node:fs";
import { dirname, isAbsolute } from "node:path";
import { fileURLToPath } from "node:url";
import { troupeError } from "../contracts/errors/errors";
import { sharedBetweenCopies } from "../contracts/shared-state";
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

/** @internal What a test runner knows about the code that is being sent to another process. */
export interface TargetInspector {
  /** Says why the value has no origin, and what to do. */
  adviseOnUnknown(value: object): string;
  /** Throws or warns if the target would not run as the test expects. */
  inspect(target: TargetRef, isPassedAsValue: boolean): void;
}

const shared = sharedBetweenCopies<{ targetInspector: TargetInspector }>();

/** @internal */
export function setTargetInspector(inspector: TargetInspector): void {
  shared.targetInspector = inspector;
}

/** Finds the file and export that `given` stands for. Strings are relative to `root`. */
export function resolveTarget(given: unknown, root: string): TargetRef {
  if (typeof given !== "string" && Object(given) !== given) {
    const message = `Expected an exported class or function, or a "path/file.ts:Export" string, but got ${String(given)}.`;
    throw troupeError("INVALID_TARGET", message);
  }
  const named = typeof given === "string" ? parseTarget(given, root) : (given as { [TARGET]?: TargetRef })[TARGET];
  const found = named ?? originOf(given as object);
  if (!found) throw unknownOrigin(given as object);
  shared.targetInspector?.inspect(found, named === undefined);
  return found;
}

function unknownOrigin(given: object): Error {
  const name = typeof given === "function" ? given.name : "";
  const subject = name ? `"${name}"` : `this ${typeof given}`;
  const advice = shared.targetInspector?.adviseOnUnknown(given) ?? adviseOnUnknown(name || "Export");
  return troupeError("UNKNOWN_ORIGIN", `Troupe cannot tell which file ${subject} comes from. ${advice}`);
}

function adviseOnUnknown(exportName: string): string {
  const byName = `a string such as "path/file.ts:${exportName}", or the typed target<typeof ${exportName}>("./file.ts:${exportName}", import.meta.url).`;
  // The variable VITEST would not do, since workers inherit it.
  if (Reflect.has(globalThis, "__vitest_worker__")) {
    return `Add the plugin to Vitest's config: import troupe from "troupe/vite", and plugins: [troupe()]. Or pass ${byName}`;
  }
  return loadedModules().length > 0
    ? "Only exports can travel to a worker; a closure runs where it was written. Export it from the top level of a file."
    : `This program was not compiled by Troupe. Pass ${byName}`;
}

const origins = new WeakMap<object, TargetRef>();

/** @internal The file that exports this value, and under which name. Only the loaded modules are searched. */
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
