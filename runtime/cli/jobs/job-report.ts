import { plainText } from "../../base/terminal-text";
import { count } from "../../base/words";
import { troupeError } from "../../contracts/errors/errors";
import { hasFailed, type JobInfo } from "../../contracts/jobs/status";
import type { Job } from "../../sdk";
import { reportText } from "../../views/report";
import type { Context } from "../context";
import { reportWithFlagNames } from "./flag-names";

/** For an array, the report is that of the first job that has failed, or that failed in the given attempt. */
export async function printReport(context: Context, id: string, attempt: number | undefined): Promise<void> {
  const { troupe, client, output } = context;
  const jobs = await troupe.jobs.getArray(id);
  const [first, ...others] = jobs.filter(({ tracker }) => hasFailedIn(tracker.info, attempt));
  const found = await first?.report({ attempt });
  if (!first || !found) throw troupeError("INVALID_ARGUMENT", whyNoReport(id, jobs, attempt));
  const lines = reportText(reportWithFlagNames(found, first.tracker.info), client.workspace.root).split("\n");
  output.result(found, lines.map(plainText).join("\n"));
  if (others.length > 0) {
    const when = attempt === undefined ? "" : ` in attempt ${attempt}`;
    output.note(`${count(others.length, "more job")} of ${id} failed${when}. "troupe job list ${id}" shows them.`);
  }
}

function hasFailedIn(job: JobInfo, attempt = job.attempt): boolean {
  const state =
    attempt === job.attempt ? job.state : job.earlierAttempts.find((each) => each.attempt === attempt)?.state;
  return state !== undefined && hasFailed(state);
}

function whyNoReport(id: string, jobs: readonly Job[], attempt: number | undefined): string {
  const infos = jobs.map(({ tracker }) => tracker.info);
  const single = infos.find((job) => job.id === id);
  const kept = infos.flatMap((job) =>
    [...job.earlierAttempts, job]
      .filter(({ state }) => hasFailed(state))
      .map((each) => ({ id: job.id, attempt: each.attempt })),
  );
  const example = kept.findLast((each) => each.id === kept[0]?.id);
  const advice = example
    ? ` For a failure that is kept, run "troupe job report ${example.id} --attempt ${example.attempt}".`
    : "";
  if (attempt !== undefined) {
    return `${single ? `${id} has no` : `No job of ${id} has a`} failure report of attempt ${attempt}.${advice}`;
  }
  const why = single ? `${id} is ${single.state}` : `No job of ${id} has failed`;
  return `${why}, so there is no failure report.${advice}`;
}
