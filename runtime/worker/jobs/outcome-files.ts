import { existsSync, rmSync, writeFileSync } from "node:fs";
import { Scrubber } from "../../base/secrets";
import { messageOf } from "../../base/thrown";
import { troupeError } from "../../contracts/errors/errors";
import { encodeValue } from "../../contracts/values/value-writer";
import { writeFileAtomicSync } from "../../storage/atomic-file";
import { type JobOutcome, type JobPaths, tryMark } from "../../storage/job-folder";
import { checkLease } from "../../storage/lock/lease";
import { brief } from "../../views/snapshot";

/** What a job has returned, as it was at that moment. */
export interface EncodedResult {
  readonly bytes: Uint8Array;
  readonly brief: string | undefined;
}

/** Throws if the value cannot be sent. */
export function encodeResult(value: unknown): EncodedResult {
  return {
    bytes: encodeValue({ ok: true, value } satisfies JobOutcome, "result"),
    brief: value === undefined ? undefined : brief(value, Scrubber.of(process.env, { all: true })),
  };
}

export function markReturned(paths: JobPaths): void {
  checkLease();
  // A folder that is run by hand may hold an earlier failure, which would pass for a result beside the marker.
  if (existsSync(paths.result)) rmSync(paths.result);
  tryMark(paths.returned);
}

export function writeResult(paths: JobPaths, result: EncodedResult, warning: string): void {
  checkLease();
  try {
    if (result.brief !== undefined) writeFileSync(paths.brief, result.brief, { mode: 0o600 });
    if (warning) writeFileSync(paths.returned, warning, { mode: 0o600 });
    // The result is written last, because a folder that has a result counts as that of a job that has ended.
    writeFileAtomicSync(paths.result, result.bytes);
  } catch (cause) {
    const message = `its result could not be stored: ${messageOf(cause)}. Check the disk, and run the job again.`;
    throw troupeError("STORAGE_FAILED", message, { cause });
  }
}

/** Replaces whatever says that the job has returned. It never throws, because nobody is left to catch that. */
export function writeFailure(paths: JobPaths, failure: JobOutcome & { ok: false }): void {
  checkLease();
  try {
    for (const path of [paths.result, paths.returned, paths.brief]) rmSync(path, { force: true });
    writeFileAtomicSync(paths.result, encodeValue(failure, "result"));
  } catch (cause) {
    console.error(`[troupe] The job's failure could not be stored: ${messageOf(cause)}`);
  }
}
