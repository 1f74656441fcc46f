import type * as Inspector from "node:inspector";
import { createRequire } from "node:module";

/** Lets a debugger attach to this process, on a free port of loopback, and gives the address. */
export function openInspector(): Promise<string> {
  if (!isInspectorOpen()) inspector().open(0, "127.0.0.1");
  return Promise.resolve(inspector().url() as string);
}

export function closeInspector(): Promise<void> {
  inspector().close();
  return Promise.resolve();
}

export function isInspectorOpen(): boolean {
  return inspector().url() !== undefined;
}

/** The module takes some milliseconds to load, and most processes never need it. */
function inspector(): typeof Inspector {
  return createRequire(__filename)("node:inspector") as typeof Inspector;
}
