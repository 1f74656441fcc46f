import { resolve } from "node:path";
import { troupeError } from "../../contracts/errors/errors";
import { displayPath } from "../../contracts/errors/stack";
import type { Checkpoint } from "../../contracts/jobs/running-job";
import { formatTarget } from "../../contracts/target";
import { decodeValue, type ReviveHandle } from "../../contracts/values/value-reader";
import { encodeValue } from "../../contracts/values/value-writer";
import { exportsOfLoaded } from "../../sdk/loaded-modules";
import { resolveTarget } from "../../sdk/targets";
import { writeFileAtomicSync } from "../../storage/atomic-file";
import { type JobCheckpoint, type JobPaths, readIfThere } from "../../storage/job-folder";

export function readCheckpoint(paths: JobPaths, revive?: ReviveHandle): JobCheckpoint | undefined {
  const bytes = readIfThere(paths.checkpoint);
  return bytes && (decodeValue(bytes, revive) as JobCheckpoint);
}

/** Stores what the user's code gave, laid over what this attempt is running. */
export function writeCheckpoint(paths: JobPaths, given: unknown, current: JobCheckpoint, root: string): void {
  const isObject = typeof given === "object" && given !== null && !Array.isArray(given) && !(given instanceof Promise);
  const { target, args = current.args, ...rest } = (isObject ? given : {}) as Checkpoint;
  if (!isObject || !Array.isArray(args) || Object.keys(rest).some((key) => key !== "state")) {
    const advice =
      given instanceof Promise ? "Await it first" : "For a function, give the arguments of its next attempt";
    throw troupeError(
      "INVALID_ARGUMENT",
      `A checkpoint is an object with "args" (an array), "state" or "target". ${advice}.`,
    );
  }
  const ref = target === undefined ? undefined : resolveTarget(target, root);
  const checkpoint: JobCheckpoint = {
    target: ref ? { ...ref, file: displayPath(ref.file, root) } : current.target,
    args,
    ...rest,
  };
  if (checkpoint.target) exportInBundle(checkpoint.target, root);
  writeFileAtomicSync(paths.checkpoint, encodeValue(checkpoint, "checkpoint"));
}

/** A job's code is frozen, so a checkpoint can lead only to what that code holds. */
export function exportInBundle(target: NonNullable<JobCheckpoint["target"]>, root: string): unknown {
  const exports = exportsOfLoaded(resolve(root, target.file));
  const found = (exports as Record<string, unknown> | undefined)?.[target.exportName];
  if (found !== undefined) return found;
  throw troupeError(
    "EXPORT_NOT_FOUND",
    `A checkpoint names ${formatTarget(target)}, which is not part of the job's code. Import it into the job's file.`,
  );
}
