import { existsSync } from "node:fs";
import { refsOfDecoded } from "../../contracts/values/shared-ref";
import type { ReviveHandle } from "../../contracts/values/value-reader";
import { homeClient } from "../../sdk/hosting";
import type { JobPaths } from "../../storage/job-folder";
import { readValueFile, valuePath } from "../../storage/value-file";

const reviveHandle: ReviveHandle = (ref) => homeClient().handle(ref);

/**
 * Reads a job's arguments and checkpoint. The values that the job was submitted with are in its folder, and are decoded
 * once. Any other shared value is one that the job has put in a checkpoint, and stays a reference.
 */
export function reviverOf(paths: JobPaths): ReviveHandle {
  const decoded = new Map<string, unknown>();
  return (ref) => {
    if (ref.kind !== "value") return reviveHandle(ref);
    if (decoded.has(ref.id)) return decoded.get(ref.id);
    const path = valuePath(paths.values, ref.id);
    if (!existsSync(path)) return reviveHandle(ref);
    const value = readValueFile(path, reviveHandle);
    decoded.set(ref.id, value);
    if (typeof value === "object" && value !== null) refsOfDecoded.set(value, ref);
    return value;
  };
}
