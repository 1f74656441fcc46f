import { count, formatDuration } from "../base/words";
import type { PipelineInfo, StageInfo } from "../contracts/data/status";

/** How far it has come, in a few words each. */
export function progressNotes(pipeline: PipelineInfo): string[] {
  const { state, fraction, rowsIn, rowsOut, rowsPerS, remainingS, failedRows, startedAtMs, endedAtMs } = pipeline;
  const isRunning = state === "RUNNING";
  const notes = [
    state !== "DONE" && fraction !== null && `${Math.floor(100 * fraction)}%`,
    count(state === "DONE" ? rowsOut : rowsIn, "row"),
    isRunning && `${rowsPerS.toLocaleString("en-US")} rows/s`,
    isRunning &&
      remainingS !== null &&
      `${remainingS < 60 ? `${Math.ceil(remainingS)} s` : formatDuration(1000 * remainingS)} left`,
    state === "DONE" && endedAtMs !== null && formatDuration(endedAtMs - startedAtMs),
    failedRows > 0 && `${failedRows.toLocaleString("en-US")} failed`,
  ];
  return notes.filter((note): note is string => Boolean(note));
}

/** Of several stages, the one that holds the others up: the one that most blocks wait for or, if none do, the slowest. */
export function bottleneckOf({ stages }: PipelineInfo): StageInfo | undefined {
  const [first] = stages.toSorted((a, b) => b.queued - a.queued || b.busyMs - a.busyMs);
  return stages.length > 1 && first?.busyMs ? first : undefined;
}
