import { troupeError } from "../../runtime/contracts/errors/errors";
import { hasFailed, type JobInfo } from "../../runtime/contracts/jobs/status";
import { headlineOf, joinNotes } from "../../runtime/views/notes";
import type { Row } from "../tree/row";
import type { CommandContext } from "./command-context";
import { choose } from "./prompts";

export async function pickFailedJob(
  { monitor }: CommandContext,
  row: Row | undefined,
  title: string,
): Promise<JobInfo> {
  if (row?.subject.kind === "job") return row.subject.job;
  const jobs = await monitor.client.control.request("jobs.list", {});
  const failed = jobs.filter(({ state }) => hasFailed(state));
  if (failed.length === 0) throw troupeError("JOB_NOT_FOUND", "No job that is kept has failed.");
  const choices = failed.toReversed().map((value) => ({
    label: value.id,
    description: joinNotes([value.label, headlineOf(value)]),
    value,
  }));
  return choose(title, "Pick a failed job", choices);
}
