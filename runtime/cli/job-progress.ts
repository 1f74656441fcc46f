import { ignore } from "../base/deferred";
import { plainText } from "../base/terminal-text";
import { count } from "../base/words";
import { troupeError } from "../contracts/errors/errors";
import { hasFailed } from "../contracts/jobs/status";
import { asCompleted, type Job } from "../sdk";
import { IF_CONNECTED } from "../sdk/tools/connection";
import { LogFollower } from "../sdk/tools/log-follower";
import { failureLineOf } from "../views/cause";
import { arrayNotes, jobNotes } from "../views/jobs";
import { joinNotes } from "../views/notes";
import type { Context } from "./context";
import type { Output } from "./output";

const FOLLOW_MS = 100;
const PROGRESS_MS = 500;

/**
 * Waits until the jobs have ended, and meanwhile shows a single job's log or an array's failures on standard error. An
 * interrupt cancels the jobs, as it would end a program that was run directly.
 */
export async function watchJobs(
  { client: { control }, output }: Context,
  jobs: readonly Job[],
  arrayId: string | undefined,
): Promise<void> {
  const { jobId, paths } = jobs[0] as Job;
  const id = arrayId ?? jobId;
  const follower = new LogFollower();
  if (!arrayId) follower.include([paths.stdout, paths.stderr].map((path) => ({ label: "", path })));

  let isOver = false;
  const print = (text: string): void => {
    if (!text) return;
    drawProgress("");
    process.stderr.write(text);
  };
  const showProgress = async (): Promise<void> => {
    const infos = await control.request("jobs.list", { id }, { background: true, ...IF_CONNECTED });
    if (!isOver) drawProgress(joinNotes(arrayId ? arrayNotes(infos) : infos.flatMap(jobNotes)));
  };
  const timers = [
    setInterval(() => print(follower.read()), FOLLOW_MS),
    process.stderr.isTTY ? setInterval(() => void showProgress().catch(ignore), PROGRESS_MS) : undefined,
  ];
  const cancel = (): void => void control.request("jobs.cancel", { id }).catch(ignore);
  process.once("SIGINT", cancel);
  try {
    for await (const job of asCompleted(jobs)) {
      const { info } = job.tracker;
      if (!arrayId || !hasFailed(info.state)) continue;
      drawProgress("");
      output.note(plainText(`${job.jobId} (${info.label}) failed: ${failureLineOf(info)}`));
    }
  } finally {
    isOver = true;
    process.off("SIGINT", cancel);
    timers.forEach(clearInterval);
    drawProgress("");
    print(follower.read({ final: true }));
  }
}

/** Replaces the terminal's last line, on which the progress stands. An empty text clears it. */
function drawProgress(line: string): void {
  const { stderr } = process;
  if (stderr.isTTY) stderr.write(`\r\x1b[K${plainText(line).slice(0, stderr.columns - 1)}`);
}

/** Waits, and prints a job's result or the list of an array's results. Throws unless every job is done. */
export async function printResults(output: Output, jobs: readonly Job[], isArray: boolean): Promise<void> {
  if (!isArray) return output.value(await jobs[0]?.result());
  await Promise.all(jobs.map((job) => job.wait()));
  if (jobs.some(({ state }) => state !== "DONE")) throw incompleteArray(jobs);
  output.value(await Promise.all(jobs.map((job) => job.result())));
}

/** Waits, and points out the jobs that are done but had not finished all of their work. */
export async function noteWarnings(output: Output, jobs: readonly Job[]): Promise<void> {
  await Promise.all(jobs.map((job) => job.wait()));
  const [first, ...others] = jobs
    .map((job) => job.tracker.info)
    .filter(({ state, message }) => state === "DONE" && message);
  if (!first || output.isJson) return;
  const more = others.length > 0 ? ` ${count(others.length, "more job")} had such a warning.` : "";
  output.note(plainText(`${first.id} is done, with a warning: ${first.message}${more}`));
}

/** The error for an array that has ended with some jobs failed or cancelled. */
function incompleteArray(jobs: readonly Job[]): Error {
  const undone = jobs.filter(({ state }) => state !== "DONE");
  const failed = undone.filter(({ state }) => hasFailed(state));
  const id = undone[0]?.tracker.info.array?.id ?? "";
  const [first] = failed;
  if (!first) {
    return troupeError(
      "JOB_UNCOMPLETED",
      `${undone.length} of the ${count(jobs.length, "job")} of ${id} were cancelled. "troupe job rerun ${id} --failed" runs those again.`,
    );
  }
  const { info } = first.tracker;
  // The debug executor's jobs have ids of another form. They end with this process, so no command could find them.
  const advice = id.startsWith("job-")
    ? `\nSee "troupe job report ${first.jobId}". "troupe job rerun ${id} --failed" runs the failures again, and "troupe job result ${id} --all" shows the rest.`
    : "";
  return troupeError(
    "JOB_FAILED",
    `${failed.length} of ${count(jobs.length, "job")} failed. The first is ${first.jobId}: ${failureLineOf(info)}${advice}`,
    { location: info.location },
  );
}

/** Waits, and prints what came of each job. */
export async function printOutcomes(output: Output, jobs: readonly Job[]): Promise<void> {
  const outcomeOf = async (job: Job): Promise<object> => {
    await job.wait();
    const { id, state, message } = job.tracker.info;
    return state === "DONE"
      ? { id, state, result: await job.result(), ...(message && { message }) }
      : { id, state, message };
  };
  output.value(await Promise.all(jobs.map(outcomeOf)));
}
