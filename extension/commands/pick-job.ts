import { firstLine } from "../../runtime/base/words";
import { troupeError } from "../../runtime/contracts/errors/errors";
import { hasFailed, type JobInfo } from "../../runtime/contracts/jobs/status";
import type { Row } from "../tree/row";
import { choose } from "./prompts";
import type { Tools } from "./tools";

export async function pickFailedJob({ monitor }: Tools, row: Row | undefined, title: string): Promise<JobInfo> {
  if (row?.subject.kind === "job") return row.subject.job;
  const failed = (await monitor.client.control.request("jobs.list", {})).filter(({ state }) => hasFailed(state));
  if (failed.length === 0) throw troupeError("JOB_NOT_FOUND", "No job that is kept has failed.");
  const choices = failed.toReversed().map((value) => ({
    label: value.id,
    description: [value.label, firstLine(value.message)].filter(Boolean).join(" · "),
    value,
  }));
  return choose(title, "Pick a failed job", choices);
}
