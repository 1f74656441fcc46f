import { troupeError } from "../../../runtime/contracts/errors/errors";
import { hasFailed, type JobInfo } from "../../../runtime/contracts/jobs/status";
import { arrayNotes, groupJobs, type JobGroup, nestDebugRuns } from "../../../runtime/views/jobs";
import { headlineOf, joinNotes } from "../../../runtime/views/notes";
import { stateLabel } from "../../../runtime/views/states";
import type { Row } from "../../tree/row";
import type { CommandContext } from "../command-context";
import { type Choice, choose } from "../prompts";

interface JobQuery {
  readonly title: string;
  /** Whether a job, or the members of an array together, can be picked. The default is that all can. */
  readonly fits?: (jobs: readonly JobInfo[]) => boolean;
  /** What to say if there are jobs, but none that fits. */
  readonly noneFits?: string;
  /** Whether a member of an array can be picked on its own. The default is that it can. */
  readonly withMembers?: boolean;
}

const NO_JOBS = 'There is no job yet. Run "Troupe: Run Job" first.';

/** The row's job or array as it is now or, from the palette, the user's choice among those that fit, the latest first. */
export async function pickJobOrArray(
  context: CommandContext,
  row: Row | undefined,
  query: JobQuery,
): Promise<JobGroup> {
  const id = idOf(row) ?? (await chooseId(context, query));
  const jobs = await context.monitor.client.control.request("jobs.list", { id });
  return { id, isArray: jobs[0]?.id !== id, jobs: jobs as [JobInfo, ...JobInfo[]] };
}

/** From an array's row, only its own members are offered. */
export async function pickFailedJob(
  { monitor }: CommandContext,
  row: Row | undefined,
  title: string,
): Promise<JobInfo> {
  const id = idOf(row);
  const jobs = await monitor.client.control.request("jobs.list", { id });
  const failed = nestDebugRuns(jobs).jobs.filter(({ state }) => hasFailed(state));
  if (row?.subject.kind === "job") {
    // A notification's button outlasts the failure, if the job is retried.
    const job = jobs[0] as JobInfo;
    if (hasFailed(job.state)) return job;
    throw troupeError("INVALID_ARGUMENT", `${job.id} is ${stateLabel(job.state)} now, so it has no failure.`);
  }
  if (failed.length === 0) throw troupeError("JOB_NOT_FOUND", `No job ${id ? `of ${id}` : "that is kept"} has failed.`);
  const choices = failed.toReversed().map((value) => ({
    label: value.id,
    description: joinNotes([value.label, headlineOf(value)]),
    value,
  }));
  return choose(title, "Pick a failed job", choices);
}

async function chooseId({ monitor }: CommandContext, query: JobQuery): Promise<string> {
  const { title, fits = () => true, noneFits = NO_JOBS, withMembers = true } = query;
  const all = await monitor.client.control.request("jobs.list", {});
  const { jobs: listed, debugRunsOf } = nestDebugRuns(all);
  const groups = groupJobs(listed).reverse();
  // Debug runs and members come last, so that they do not push the other submissions out of sight.
  const debugRuns = listed.flatMap(({ id }) => debugRunsOf(id)).reverse();
  const members = withMembers ? groups.flatMap(({ isArray, jobs }) => (isArray ? jobs : [])) : [];
  const choices = [
    ...groups.filter(({ jobs }) => fits(jobs)).map(submissionChoice),
    ...[...debugRuns, ...members].filter((job) => fits([job])).map(jobChoice),
  ];
  if (choices.length === 0) throw troupeError("JOB_NOT_FOUND", all.length === 0 ? NO_JOBS : noneFits);
  return choose(title, "Pick a job or an array", choices);
}

function submissionChoice({ id, isArray, jobs }: JobGroup): Choice<string> {
  if (!isArray) return jobChoice(jobs[0]);
  return { label: id, description: joinNotes([...arrayNotes(jobs), jobs[0].target]), value: id };
}

function jobChoice({ id, state, label, target, repeats, schedule }: JobInfo): Choice<string> {
  const notes = [stateLabel(state), repeats && `debug run of ${repeats}`, schedule && `schedule ${schedule}`];
  return { label: id, description: joinNotes([...notes, label, target]), value: id };
}

/** The id of the job or the array that a row stands for. */
function idOf(row: Row | undefined): string | undefined {
  if (row?.subject.kind === "job") return row.subject.job.id;
  return row?.subject.kind === "array" ? row.subject.id : undefined;
}
