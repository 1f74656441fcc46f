import { sharedIdsIn } from "../../contracts/values/find-shared";
import { refsOfDecoded } from "../../contracts/values/shared-ref";
import type { ReviveHandle } from "../../contracts/values/value-reader";
import { homeClient } from "../../sdk/hosting";
import type { JobPaths, StoredCall } from "../../storage/job-folder";
import { readValueFile, valuePath } from "../../storage/value-file";

const reviveHandle: ReviveHandle = (ref) => homeClient().handle(ref);

/**
 * Reads a job's arguments and checkpoint. The values that the job was submitted with are in its folder, and are decoded
 * once. Any other shared value is one that the job has put in a checkpoint, and stays a reference.
 */
export function reviverOf(paths: JobPaths, { args, scratch }: StoredCall): ReviveHandle {
  const submitted = new Set([...sharedIdsIn(args), ...sharedIdsIn(scratch?.args ?? "")]);
  const decoded = new Map<string, unknown>();
  return (ref) => {
    if (ref.kind !== "value" || !submitted.has(ref.id)) return reviveHandle(ref);
    if (decoded.has(ref.id)) return decoded.get(ref.id);
    const value = readValueFile(valuePath(paths.values, ref.id), reviveHandle);
    decoded.set(ref.id, value);
    if (typeof value === "object" && value !== null) refsOfDecoded.set(value, ref);
    return value;
  };
}
