import { readFileSync, writeFileSync } from "node:fs";
import { renameWithRetriesSync, temporaryName } from "../../io/atomic-file";
import type { JobOutcome, JobPaths, JobSubmission } from "../../io/job-folder";
import { sendableThrown } from "../../io/thrown";
import { decodeValue } from "../../io/value-reader";
import { encodeValue } from "../../io/value-writer";
import { isClass, type Method } from "../../protocol/classes";
import { troupeError } from "../../protocol/errors";
import { trimHostFrames } from "../../protocol/stack";
import { formatTarget } from "../../protocol/target";
import { homeClient } from "../../sdk/connect";
import { loadExport } from "../loader";

/** Runs the job in a folder, writes its outcome there and ends the process. `prepare` runs before any user code. */
export function runJob(paths: JobPaths, prepare: (submission: JobSubmission) => Promise<void>): void {
  const finish = (outcome: JobOutcome): never => {
    const temporary = temporaryName(paths.result);
    writeFileSync(temporary, encodeValue(outcome, "result"), { mode: 0o600, flush: true });
    renameWithRetriesSync(temporary, paths.result);
    return process.exit(outcome.ok ? 0 : 1);
  };
  const fail = (error: unknown): void => {
    trimHostFrames(error);
    console.error(error);
    finish({ ok: false, error: sendableThrown(error) });
  };

  // Nothing here catches. A debugger stops at a throw only if it can see that no handler awaits it, so the failure has
  // to arrive as an unhandled one.
  process.on("unhandledRejection", fail).on("uncaughtException", fail);
  process.on("beforeExit", () => {
    fail(troupeError("JOB_UNCOMPLETED", "The job waits for a promise that nothing is left to settle."));
  });

  async function run(): Promise<void> {
    const submission = JSON.parse(readFileSync(paths.submission, "utf8")) as JobSubmission;
    await prepare(submission);
    const job = await loadExport(paths.bundle, submission.code);
    if (typeof job !== "function" || isClass(job)) {
      throw troupeError(
        "INVALID_TARGET",
        `${formatTarget(submission.code)} is not a function, so it cannot run as a job.`,
      );
    }
    const args = decodeValue(Buffer.from(submission.args, "base64"), (ref) => homeClient().handle(ref)) as unknown[];
    finish({ ok: true, value: await (job as Method)(...args) });
  }
  setImmediate(() => void run());
}
