import { ignore } from "../base/deferred";
import { plainText } from "../base/plain-text";
import { count, firstLine } from "../base/words";
import { troupeError } from "../contracts/errors/errors";
import { hasFailed } from "../contracts/jobs/status";
import { IF_CONNECTED } from "../sdk/control/control";
import { asCompleted } from "../sdk/jobs/as-completed";
import type { Job } from "../sdk/jobs/job";
import { LogFollower } from "../sdk/tools/log-follower";
import { arrayNotes, jobNotes } from "../views/jobs";
import type { Context } from "./context";
import type { Output } from "./output";

const FOLLOW_MS = 100;
const PROGRESS_MS = 500;

/**
 * Stays with jobs until they have ended, and shows a single job's log or an array's failures. An interrupt cancels them,
 * as it would a program run directly.
 */
export async function attend(
  { client: { control }, output }: Context,
  jobs: readonly Job[],
  arrayId: string | undefined,
): Promise<void> {
  const { jobId, paths } = jobs[0] as Job;
  const id = arrayId ?? jobId;
  const follower = new LogFollower();
  if (!arrayId) follower.include([paths.stdout, paths.stderr].map((path) => ({ label: "", path })));

  let isOver = false;
  const draw = (line: string): void =>
    void (
      process.stderr.isTTY && process.stderr.write(`\r\x1b[K${plainText(line).slice(0, process.stderr.columns - 1)}`)
    );
  const print = (text: string): void => void (text && (draw(""), process.stderr.write(text)));
  const showProgress = async (): Promise<void> => {
    const infos = await control.request("jobs.list", { id }, { background: true, ...IF_CONNECTED });
    if (!isOver) draw((arrayId ? arrayNotes(infos) : infos.flatMap(jobNotes)).join(" · "));
  };
  const timers = [
    setInterval(() => print(follower.read()), FOLLOW_MS),
    process.stderr.isTTY ? setInterval(() => void showProgress().catch(ignore), PROGRESS_MS) : undefined,
  ];
  const cancel = (): void => void control.request("jobs.cancel", { id }).catch(ignore);
  process.once("SIGINT", cancel);
  try {
    for await (const job of asCompleted(jobs)) {
      const { state, label, message } = job.tracker.info;
      if (!arrayId || !hasFailed(state)) continue;
      draw("");
      output.note(plainText(`${job.jobId} (${label}) failed: ${firstLine(message)}`));
    }
  } finally {
    isOver = true;
    process.off("SIGINT", cancel);
    timers.forEach(clearInterval);
    draw("");
    print(follower.read({ final: true }));
  }
}

/** Waits, and prints a job's result or the list of an array's. */
export async function printResults(output: Output, jobs: readonly Job[], isArray: boolean): Promise<void> {
  if (!isArray) return output.value(await jobs[0]?.result());
  await Promise.all(jobs.map((job) => job.wait()));
  const [first, ...others] = jobs.filter(({ state }) => state !== "DONE");
  if (!first) return output.value(await Promise.all(jobs.map((job) => job.result())));

  const id = first.tracker.info.array?.id ?? "";
  const failed = jobs.filter(({ state }) => hasFailed(state));
  if (!failed[0]) {
    throw troupeError(
      "JOB_UNCOMPLETED",
      `${others.length + 1} of the ${count(jobs.length, "job")} of ${id} were cancelled. "troupe job rerun ${id} --failed" runs those again.`,
    );
  }
  const { message, location } = failed[0].tracker.info;
  const advice = id.startsWith("job-")
    ? `\nSee "troupe job report ${failed[0].jobId}". "troupe job rerun ${id} --failed" runs the failures again, and "troupe job result ${id} --all" shows the rest.`
    : "";
  throw troupeError(
    "JOB_FAILED",
    `${failed.length} of ${count(jobs.length, "job")} failed. The first is ${failed[0].jobId}: ${firstLine(message)}${advice}`,
    { location },
  );
}

/** Waits, and prints what came of each job. */
export async function printOutcomes(output: Output, jobs: readonly Job[]): Promise<void> {
  const outcomeOf = async (job: Job): Promise<object> => {
    await job.wait();
    const { id, state, message } = job.tracker.info;
    return state === "DONE" ? { id, state, result: await job.result() } : { id, state, message };
  };
  output.value(await Promise.all(jobs.map(outcomeOf)));
}
