import { locateInConfig } from "../code/config-file";
import { type ConfigEntry, SECTIONS } from "../contracts/config-entry";
import { type ErrorCode, hasCode, TroupeError } from "../contracts/errors/errors";
import { explain, explainedError, explanationOf } from "../contracts/errors/explanation";
import { formatLocation } from "../contracts/errors/stack";

/** The key of an entry that an error with this code is about. Any other error is about the entry as a whole. */
const KEYS_AT_FAULT: Partial<Record<ErrorCode, string>> = {
  FILE_NOT_FOUND: "target",
  EXPORT_NOT_FOUND: "target",
  INVALID_TARGET: "target",
  LOAD_FAILED: "target",
  CLUSTER_NOT_FOUND: "cluster",
  ROUTE_TAKEN: "route",
  INVALID_CONFIG: "route",
};

/** Runs the part of a deploy that concerns one entry of `troupe.json`, and has its error say which entry that is. */
export async function forEntry<T>(root: string, entry: ConfigEntry, task: () => T | Promise<T>): Promise<T> {
  try {
    return await task();
  } catch (error) {
    throw entryError(root, entry, error);
  }
}

export function entryError(root: string, entry: ConfigEntry, error: unknown): unknown {
  const isRuntimesFault = hasCode(error, "STORAGE_FAILED", "RUNTIME_STOPPED", "CLOSED", "INTERNAL");
  if (!(error instanceof TroupeError) || isRuntimesFault) return error;
  const path = pathOf(entry);
  const key = KEYS_AT_FAULT[error.code];
  return errorAt(root, key ? [...path, key] : path, error, entry);
}

/**
 * Gives an error that points to no line of the source a line of `troupe.json`, also at the start of its message. The
 * result is a copy, since the requests for one export share a load and its failure.
 */
export function errorAt(root: string, path: readonly string[], error: TroupeError, entry?: ConfigEntry): TroupeError {
  const { code, cause } = error;
  const location = error.location ?? locateInConfig(root, path) ?? locateInConfig(root, path.slice(0, -1));
  const place = location && !error.location ? `${formatLocation(location, root)}: ` : "";
  return explainedError(code, explain(place, explanationOf(error)), { cause, location, entry });
}

function pathOf({ kind, name, deployment }: ConfigEntry): string[] {
  return deployment === undefined ? [SECTIONS[kind], name] : [SECTIONS[kind], name, "deployments", deployment];
}
