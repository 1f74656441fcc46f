import { count, formatDuration, formatNumber } from "../base/words";
import type { PipelineInfo, SavedWork, StageInfo } from "../contracts/data/status";
import { applicable, percentOf } from "./notes";

/** How far a pipeline has come, in a few words each. A narrow place shows only the first, so speeds come last. */
export function progressNotes(pipeline: PipelineInfo): string[] {
  const { state, fraction, rowsIn, rowsOut, rowsPerS, remainingS, failedRows, resumedRows } = pipeline;
  const { startedAtMs, endedAtMs } = pipeline;
  const isRunning = state === "RUNNING";
  const isDone = state === "DONE";
  return applicable([
    !isDone && fraction !== null && percentOf(fraction),
    count(isDone ? rowsOut : rowsIn, "row"),
    failedRows > 0 && `${formatNumber(failedRows)} failed`,
    ...(isRunning ? waitNotes(pipeline.stages) : []),
    resumedRows > 0 && `resumed after ${formatNumber(resumedRows)}`,
    isRunning && `${formatNumber(rowsPerS)} rows/s`,
    isRunning && remainingS !== null && `${formatEstimate(remainingS)} left`,
    isDone && endedAtMs !== null && formatDuration(endedAtMs - startedAtMs),
  ]);
}

/** What these stages wait for, other than workers. */
export function waitNotes(stages: readonly StageInfo[]): string[] {
  const retrying = stages.reduce((sum, stage) => sum + (stage.retrying ?? 0), 0);
  const isAtRate = stages.some(({ waitingForRate = 0 }) => waitingForRate > 0);
  return applicable([retrying > 0 && `${formatNumber(retrying)} retrying`, isAtRate && "held to its rate"]);
}

/** "Wrote 3 rows to out.csv in 2.5 s", without a full stop, so that the caller can go on. */
export function describeWrite(path: string, { rows, elapsedMs }: { rows: number; elapsedMs: number }): string {
  return `Wrote ${count(rows, "row")} to ${path} in ${formatDuration(elapsedMs)}`;
}

export function describeResuming({ savedRows, isCodeChanged }: SavedWork): string {
  const maker = isCodeChanged ? "an earlier version of the code" : "an interrupted write";
  const doubt = isCodeChanged === null ? " The code may have changed since." : "";
  return `Resuming after ${count(savedRows, "row")}, which ${maker} had done.${doubt}`;
}

/** What a write would do about an interrupted one, for a user who has not started it yet. */
export function describeSavedWork(saved: SavedWork): string {
  const { savedRows, discardedRows } = saved;
  if (savedRows > 0) return `${describeResuming(saved)} Rows are kept only as far as the input is unchanged.`;
  const loss = ` This discards ${count(discardedRows, "row")} that an interrupted write had done.`;
  return `Starting from the first row.${discardedRows > 0 ? loss : ""}`;
}

/** The stage that holds the others up: the stage with the most blocks waiting or, among equals, the slowest. */
export function bottleneckOf({ stages }: PipelineInfo): StageInfo | undefined {
  const [first] = stages.toSorted((a, b) => b.queued - a.queued || b.busyMs - a.busyMs);
  return stages.length > 1 && first?.busyMs ? first : undefined;
}

/** An estimate is too rough for fractions of a second. */
function formatEstimate(seconds: number): string {
  return seconds < 60 ? `${Math.ceil(seconds)} s` : formatDuration(1000 * seconds);
}
