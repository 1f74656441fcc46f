import { count, formatDuration } from "../base/words";
import { hasFailed, type JobInfo, type JobState, type JobStep } from "../contracts/jobs/status";
import { applicable } from "./notes";

/** A step in the words that a job's row uses. */
export interface ShownStep {
  readonly name: string;
  readonly state: JobState;
  /** How long the step took, or why it has no time. */
  readonly note: string;
}

/** The step that a job is in or has failed in, and how many are done. */
export function stepNotes({ steps, state }: JobInfo): string[] {
  if (!steps) return [];
  const running = steps.latest.filter((step) => step.state === "RUNNING");
  const failed = steps.latest.findLast((step) => step.state === "FAILED");
  const more = running.length > 1 ? ` and ${running.length - 1} more` : "";
  const last = failed ?? running[0];
  return applicable([
    state === "RUNNING" && running[0] && `in step ${running[0].name}${more}`,
    hasFailed(state) && last && `step ${last.name} ${last === failed ? "failed" : "cut short"}`,
    steps.done > 0 && `${count(steps.done, "step")} done`,
  ]);
}

export function shownSteps({ steps, state }: JobInfo): ShownStep[] {
  return (steps?.latest ?? []).map((step) => shownStep(step, state));
}

/** How many steps are done, and too early to be among those that the runtime lists. */
export function unlistedSteps({ steps }: JobInfo): number {
  const listed = steps?.latest.filter(({ state }) => state === "DONE" || state === "SKIPPED");
  return (steps?.done ?? 0) - (listed?.length ?? 0);
}

function shownStep({ name, state, durationMs }: JobStep, jobState: JobState): ShownStep {
  if (state === "SKIPPED") return { name, state: "DONE", note: "kept from an earlier attempt" };
  if (state === "RUNNING" && jobState !== "RUNNING") return { name, state: "CANCELLED", note: "cut short" };
  return { name, state, note: durationMs === null ? "" : formatDuration(durationMs) };
}
