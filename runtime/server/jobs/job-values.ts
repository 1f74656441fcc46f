import { existsSync } from "node:fs";
import { troupeError } from "../../contracts/errors/errors";
import { sharedIdsOfCall } from "../../contracts/values/find-shared";
import { valueGone } from "../../contracts/values/shared-ref";
import type { StoredCall } from "../../storage/job-folder";
import { valuePath } from "../../storage/value-file";

/** The files of the shared values in a job's arguments, each from the first of these folders that has it. */
export function valueFilesOf(call: StoredCall, folders: readonly string[]): string[] {
  return [...sharedIdsOfCall(call)].map((id) => {
    const file = folders.map((folder) => valuePath(folder, id)).find((path) => existsSync(path));
    if (file === undefined) throw call.scratch ? cannotRepeat() : valueGone();
    return file;
  });
}

function cannotRepeat(): Error {
  return troupeError(
    "VALUE_GONE",
    "This call cannot be repeated, because a shared value in its arguments is gone. " +
      "Make the call again, and keep the value and its owner until you have begun to debug it.",
  );
}
