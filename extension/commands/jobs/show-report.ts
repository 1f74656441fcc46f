import { troupeError } from "../../../runtime/contracts/errors/errors";
import { hasFailed, type JobInfo } from "../../../runtime/contracts/jobs/status";
import { queuedJob, sourcesOf } from "../../../runtime/sdk/tools/jobs";
import { attemptReportOf, jobReportOf } from "../../failures/failure-report";
import { attemptRow } from "../../tree/job-part-rows";
import { jobRow } from "../../tree/job-rows";
import type { Row } from "../../tree/row";
import type { CommandContext, CommandHandler } from "../command-context";
import { pickFailedJob } from "./pick-job";

export const showReport: CommandHandler = async (context, row) => {
  const { client } = context.monitor;
  const { job, attempt } = await pickAttempt(context, row);
  const earlier = job.earlierAttempts.find((each) => each.attempt === attempt);
  const report = hasFailed((earlier ?? job).state) && (await queuedJob(client, job).report({ attempt }));
  if (!report) {
    const what = attempt === job.attempt ? `${job.id} has not failed` : `Attempt ${attempt} of ${job.id} is not kept`;
    throw troupeError("INVALID_ARGUMENT", `${what}, so there is no failure report.`);
  }
  const { root } = client.workspace;
  if (earlier) return context.reports.open(attemptReportOf(report, attempt, attemptRow(job, earlier), root));
  const sources = sourcesOf(client, job.id);
  await context.reports.open(jobReportOf(report, jobRow(job), root, (file) => sources.faithfulPath(file)));
  context.failures.markJobSeen(context.monitor, job);
};

/** A notification's button keeps the row as it was, and so means the attempt that had failed then. */
async function pickAttempt(context: CommandContext, row: Row | undefined): Promise<{ job: JobInfo; attempt: number }> {
  const subject = row?.subject;
  if (subject?.kind !== "job" && subject?.kind !== "attempt") {
    const job = await pickFailedJob(context, row, "Show Failure Report");
    return { job, attempt: job.attempt };
  }
  const job = await context.monitor.client.control.request("jobs.get", { id: subject.job.id });
  return { job, attempt: subject.kind === "attempt" ? subject.attempt : subject.job.attempt };
}
