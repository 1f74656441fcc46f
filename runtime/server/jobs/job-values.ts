import { existsSync } from "node:fs";
import { sharedIdsIn } from "../../contracts/values/find-shared";
import { valueGone } from "../../contracts/values/shared-ref";
import type { StoredCall } from "../../storage/job-folder";
import { valuePath } from "../../storage/value-file";

/** The files of the shared values in a job's arguments, each from the first of these folders that has it. */
export function valueFilesOf({ args, scratch }: StoredCall, folders: readonly string[]): string[] {
  const ids = new Set([...sharedIdsIn(args), ...sharedIdsIn(scratch?.args ?? "")]);
  return [...ids].map((id) => {
    const file = folders.map((folder) => valuePath(folder, id)).find((path) => existsSync(path));
    if (file === undefined) throw valueGone();
    return file;
  });
}
