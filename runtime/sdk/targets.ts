import { troupeError } from "../protocol/errors";
import { parseTarget, type TargetRef } from "../protocol/target";
import { processContext } from "./process-context";

/** Finds the file and export that `target` stands for. Strings are relative to `root`. */
export function resolveTarget(target: unknown, root: string): TargetRef {
  if (typeof target === "string") return parseTarget(target, root);
  if (typeof target !== "function" && (typeof target !== "object" || target === null)) {
    const message = `Expected an exported class or function, or a "path/file.ts:Export" string, but got ${String(target)}.`;
    throw troupeError("INVALID_TARGET", message);
  }
  const origin = originOf(target);
  if (origin) return origin;

  const name = typeof target === "function" ? target.name : "";
  const subject = name ? `"${name}"` : `this ${typeof target}`;
  const advice =
    processContext.modules.length > 0
      ? "Only exports can travel to a worker; a closure runs where it was written. Export it from the top level of a file."
      : `This program was not compiled by Troupe. Pass a string such as "path/file.ts:${name || "Export"}", or start it with "troupe run".`;
  throw troupeError("UNKNOWN_ORIGIN", `Troupe cannot tell which file ${subject} comes from. ${advice}`);
}

const origins = new WeakMap<object, TargetRef>();

function originOf(value: object): TargetRef | undefined {
  if (origins.has(value)) return origins.get(value);
  for (const { file, getExports } of processContext.modules) {
    const exports = getExports();
    const exportName =
      exports === value ? "default" : Object.entries(exports ?? {}).find(([, item]) => item === value)?.[0];
    if (exportName !== undefined) return origins.set(value, { file, exportName }).get(value);
  }
  return undefined;
}
