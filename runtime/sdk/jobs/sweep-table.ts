import { statSync } from "node:fs";
import { jobPaths, readEnvironment } from "../../io/job-folder";
import type { Cell, SweepRow } from "../../protocol/dashboard";
import { firstLine } from "../../protocol/format";
import { looksSecret, MASK, Scrubber } from "../../protocol/secrets";
import type { JobInfo } from "../../protocol/status";
import type { Client } from "../client";
import { QueuedJob } from "./queued-job";
import { brief } from "./snapshot";

type Cells = [column: string, value: Cell][];

const MAX_COLUMNS = 20;
/** A larger result is shown by the few words that the job has left on it. */
const MAX_RESULT_BYTES = 64 * 1024;

/** One job of an array as a row of a table. An object among its arguments, or as its result, gives a column for each key. */
export function sweepRow(client: Client, info: JobInfo, parameters: readonly string[]): SweepRow {
  const { id, state, array, message, startedAtMs, endedAtMs } = info;
  const durationMs = startedAtMs === null || endedAtMs === null ? null : endedAtMs - startedAtMs;
  const row = {
    id,
    index: array?.index ?? 0,
    state,
    durationMs,
    message: endedAtMs === null ? "" : firstLine(message),
  };
  try {
    const job = new QueuedJob(client, info);
    const scrubber = Scrubber.of(readEnvironment(jobPaths(job.paths.folder)));
    const args = job
      .submission()
      .args.flatMap((value, index) => cellsOf(parameters[index] || `argument ${index + 1}`, value, scrubber));
    const isReadable = state === "DONE" && statSync(job.paths.result).size <= MAX_RESULT_BYTES;
    const ending = isReadable ? job.ending() : undefined;
    const result: Cells =
      ending && "value" in ending
        ? cellsOf("result", ending.value, scrubber)
        : info.result
          ? [["result", info.result]]
          : [];
    return { ...row, args, result };
  } catch {
    // Its folder has been removed.
    return { ...row, args: [], result: [] };
  }
}

function cellsOf(name: string, value: unknown, scrubber: Scrubber): Cells {
  const isRecord = typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype;
  const entries: [string, unknown][] =
    isRecord && !looksSecret(name) ? Object.entries(value).slice(0, MAX_COLUMNS) : [[name, value]];
  return entries.map(([key, each]) => [key, looksSecret(key) ? MASK : cellOf(each, scrubber)]);
}

function cellOf(value: unknown, scrubber: Scrubber): Cell {
  if (value === undefined || value === null) return null;
  if (typeof value === "number" && Number.isFinite(value)) return value;
  return typeof value === "string" ? scrubber.scrub(value.slice(0, 4096)).slice(0, 200) : brief([value], scrubber);
}
