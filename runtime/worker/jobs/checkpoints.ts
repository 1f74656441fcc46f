import { resolve } from "node:path";
import { readIfThere } from "../../base/read-if-there";
import { troupeError } from "../../contracts/errors/errors";
import { displayPath } from "../../contracts/errors/stack";
import type { Checkpoint } from "../../contracts/jobs/running-job";
import { formatTarget } from "../../contracts/target";
import { STORAGE_LIMIT } from "../../contracts/values/size-limits";
import { decodeValue, type ReviveHandle } from "../../contracts/values/value-reader";
import { encodeValue } from "../../contracts/values/value-writer";
import { exportsOfLoaded, resolveTarget } from "../../sdk/hosting";
import { writeFileAtomicSync } from "../../storage/atomic-file";
import type { JobCheckpoint, JobPaths } from "../../storage/job-folder";
import type { SubmittedValues } from "./job-values";

export function readCheckpoint(paths: JobPaths, revive?: ReviveHandle): JobCheckpoint | undefined {
  const bytes = readIfThere(paths.checkpoint);
  return bytes && (decodeValue(bytes, revive) as JobCheckpoint);
}

/** Stores the checkpoint that the user's code gave. A target or arguments that it leaves out stay as in `current`. */
export function writeCheckpoint(
  paths: JobPaths,
  given: unknown,
  current: JobCheckpoint,
  root: string,
  values: SubmittedValues,
): void {
  // `rest` has the key "state" only if the user gave one, and only then does the next attempt replace its own state.
  const { target, args = current.args, ...rest } = checked(given);
  const ref = target === undefined ? undefined : resolveTarget(target, root);
  const checkpoint: JobCheckpoint = {
    target: ref ? { ...ref, file: displayPath(ref.file, root) } : current.target,
    args,
    ...rest,
  };
  // A target that the next attempt could not find is refused here, while the job can still hear of it.
  if (checkpoint.target) exportInBundle(checkpoint.target, root);
  writeFileAtomicSync(
    paths.checkpoint,
    encodeValue(checkpoint, "checkpoint", STORAGE_LIMIT, values.refsFor(checkpoint)),
  );
}

/**
 * Finds a checkpoint's target, or throws. A job's code is frozen, so a checkpoint can lead only to what that code
 * holds.
 */
export function exportInBundle(target: NonNullable<JobCheckpoint["target"]>, root: string): unknown {
  const exports = exportsOfLoaded(resolve(root, target.file));
  const found = (exports as Record<string, unknown> | undefined)?.[target.exportName];
  if (found !== undefined) return found;
  throw troupeError(
    "EXPORT_NOT_FOUND",
    `A checkpoint names ${formatTarget(target)}, which is not part of the job's code. Import it into the job's file.`,
  );
}

function checked(given: unknown): Checkpoint {
  if (typeof given === "object" && given !== null && !Array.isArray(given) && !(given instanceof Promise)) {
    const { args = [] } = given as Checkpoint;
    const hasOnlyKnownKeys = Object.keys(given).every((key) => ["target", "args", "state"].includes(key));
    if (Array.isArray(args) && hasOnlyKnownKeys) return given;
  }
  const advice = given instanceof Promise ? "Await it first" : "For a function, give the arguments of its next attempt";
  throw troupeError(
    "INVALID_ARGUMENT",
    `A checkpoint is an object with "args" (an array), "state" or "target". ${advice}.`,
  );
}
