import { existsSync, rmSync, writeFileSync } from "node:fs";
import { Scrubber } from "../../base/secrets";
import { messageOf } from "../../base/thrown";
import { troupeError } from "../../contracts/errors/errors";
import { encodeValue } from "../../contracts/values/value-writer";
import { writeFileAtomicSync } from "../../storage/atomic-file";
import { type JobOutcome, type JobPaths, releaseResult, tryMark } from "../../storage/job-folder";
import { checkLease } from "../../storage/lock/lease";
import { brief } from "../../views/snapshot";

/**
 * Puts what the job has returned on disk, though not yet as its result. If the job's pending work then blocks this
 * process, the supervisor can still release it. Throws if the value cannot be sent or stored.
 */
export function holdResult(paths: JobPaths, value: unknown): void {
  const bytes = encodeValue({ ok: true, value } satisfies JobOutcome, "result");
  const words = value === undefined ? undefined : brief(value, Scrubber.of(process.env, { all: true }));
  checkLease();
  storing(() => {
    // A folder that is run by hand may hold an earlier failure, which would pass for a result beside the marker.
    if (existsSync(paths.result)) rmSync(paths.result);
    if (words !== undefined) writeFileSync(paths.brief, words, { mode: 0o600 });
    writeFileSync(paths.heldResult, bytes, { mode: 0o600, flush: true });
  });
  tryMark(paths.returned);
}

export function writeResult(paths: JobPaths, warning: string): void {
  storing(() => releaseResult(paths, warning));
}

function storing(write: () => void): void {
  try {
    write();
  } catch (cause) {
    const message = `its result could not be stored: ${messageOf(cause)}. Check the disk, and run the job again.`;
    throw troupeError("STORAGE_FAILED", message, { cause });
  }
}

/** Replaces whatever says that the job has returned. It never throws, because nobody is left to catch that. */
export function writeFailure(paths: JobPaths, failure: JobOutcome & { ok: false }): void {
  checkLease();
  try {
    for (const path of [paths.result, paths.heldResult, paths.returned, paths.brief]) rmSync(path, { force: true });
    writeFileAtomicSync(paths.result, encodeValue(failure, "result"));
  } catch (cause) {
    console.error(`[troupe] The job's failure could not be stored: ${messageOf(cause)}`);
  }
}
