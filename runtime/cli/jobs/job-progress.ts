import { ignore } from "../../base/deferred";
import { plainText } from "../../base/terminal-text";
import { hasFailed, type JobInfo } from "../../contracts/jobs/status";
import { asCompleted, type Job } from "../../sdk";
import { IF_CONNECTED } from "../../sdk/tools/connection";
import { LogFollower } from "../../sdk/tools/log-follower";
import { failureLineOf } from "../../views/cause";
import { arrayNotes, jobNotes } from "../../views/jobs";
import { headlineOf, joinNotes } from "../../views/notes";
import type { Context } from "../context";
import { jobWithFlagNames, logWithFlagNames } from "./flag-names";

const FOLLOW_MS = 100;
const PROGRESS_MS = 500;

/** The jobs that a command has started, and now waits for. */
export interface Watched {
  readonly jobs: readonly Job[];
  /** Set to show the progress and the failures of this array. Without it, the only job's log is shown. */
  readonly arrayId: string | undefined;
  /** The log to show, if a part of it is to be left out and has been read already. */
  readonly log?: LogFollower | undefined;
  /** What an interrupt cancels, if not the whole array or the only job. */
  readonly cancelIds?: readonly string[] | undefined;
}

export function followerOf({ paths }: Job): LogFollower {
  const follower = new LogFollower();
  follower.include([paths.stdout, paths.stderr].map((path) => ({ label: "", path })));
  return follower;
}

/**
 * Waits until the jobs have ended, and meanwhile shows a single job's log or an array's failures on standard error. An
 * interrupt cancels the jobs, as it would end a program that was run directly. Says whether there was an interrupt.
 */
export async function watchJobs(context: Context, watched: Watched): Promise<{ wasInterrupted: boolean }> {
  const { control } = context.client;
  const { output } = context;
  const { jobs, arrayId } = watched;
  const first = jobs[0] as Job;
  const id = arrayId ?? first.jobId;
  const follower = arrayId ? new LogFollower() : (watched.log ?? followerOf(first));

  let isOver = false;
  let wasInterrupted = false;
  const print = (text: string): void => {
    if (!text) return;
    drawProgress("");
    process.stderr.write(first.tracker.info.schedule ? text : logWithFlagNames(text));
  };
  const showProgress = async (): Promise<void> => {
    const infos = await control.request("jobs.list", { id }, { background: true, ...IF_CONNECTED });
    if (!isOver) drawProgress(joinNotes(arrayId ? arrayNotes(infos) : infos.flatMap(progressNotes)));
  };
  const timers = [
    setInterval(() => print(follower.read()), FOLLOW_MS),
    process.stderr.isTTY ? setInterval(() => void showProgress().catch(ignore), PROGRESS_MS) : undefined,
  ];
  const cancel = (): void => {
    wasInterrupted = true;
    for (const each of watched.cancelIds ?? [id]) control.request("jobs.cancel", { id: each }).catch(ignore);
  };
  const waitForAll = async (): Promise<void> => {
    for await (const job of asCompleted(jobs)) {
      const info = jobWithFlagNames(job.tracker.info);
      if (!arrayId || !hasFailed(info.state)) continue;
      drawProgress("");
      const when = info.attempt > 1 ? ` in attempt ${info.attempt}` : "";
      output.note(plainText(`${job.jobId} (${info.label}) failed${when}: ${failureLineOf(info)}`));
    }
  };
  const waitReason = async (): Promise<string> => {
    const info = await first.getInfo();
    // A job that has run has said in its log why it waits.
    if (!arrayId && info.startedAtMs !== null) return "";
    drawProgress("");
    return plainText(waitReasonOf(info));
  };
  process.once("SIGINT", cancel);
  try {
    await output.whileWaiting(waitForAll(), "", waitReason);
    return { wasInterrupted };
  } finally {
    isOver = true;
    process.off("SIGINT", cancel);
    timers.forEach(clearInterval);
    drawProgress("");
    print(follower.read({ final: true }));
  }
}

function progressNotes(job: JobInfo): string[] {
  return [...jobNotes(job), waitReasonOf(job)];
}

function waitReasonOf(job: JobInfo): string {
  return job.state === "QUEUED" ? headlineOf(jobWithFlagNames(job)) : "";
}

/** Replaces the terminal's last line, on which the progress stands. An empty text clears it. */
function drawProgress(line: string): void {
  const { stderr } = process;
  if (stderr.isTTY) stderr.write(`\r\x1b[K${plainText(line).slice(0, stderr.columns - 1)}`);
}
