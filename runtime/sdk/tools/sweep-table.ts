import { statSync } from "node:fs";
import { looksSecret, MASK, Scrubber } from "../../base/secrets";
import type { Cell, SweepRow } from "../../contracts/dashboard/messages";
import type { JobInfo } from "../../contracts/jobs/status";
import { decodeArguments } from "../../contracts/values/decode-arguments";
import { jobPaths, readEnvironment, readSubmission } from "../../storage/job-folder";
import { failureLineOf } from "../../views/cause";
import { brief } from "../../views/snapshot";
import type { Client } from "../client";
import { QueuedJob } from "../jobs/queued-job";

type Cells = [column: string, value: Cell][];

const MAX_COLUMNS = 20;
/** Arguments or results in a larger file are not read. The few words that the job's status has on them stand in. */
const MAX_FILE_BYTES = 64 * 1024;
const MAX_CELL_LENGTH = 200;
/** More of a text is scrubbed than is shown, so that a secret across the cut is still found. */
const MAX_SCRUBBED_LENGTH = 4096;

/** One job of an array as a row of a table. An object among its arguments, or as its result, gives a column for each key. */
export function sweepRow(client: Client, info: JobInfo, parameters: readonly string[] | undefined): SweepRow {
  const { id, state, array, startedAtMs, endedAtMs } = info;
  const durationMs = startedAtMs === null || endedAtMs === null ? null : endedAtMs - startedAtMs;
  const row = {
    id,
    index: array?.index ?? 0,
    state,
    durationMs,
    message: endedAtMs === null ? "" : failureLineOf(info),
  };
  try {
    const job = new QueuedJob(client, info);
    const paths = jobPaths(client.workspace.jobFolder(id));
    const isSmall = (path: string): boolean => statSync(path).size <= MAX_FILE_BYTES;
    const scrubber = Scrubber.of(readEnvironment(paths));
    // These are the arguments as submitted, whatever a checkpoint has made of them.
    const given = isSmall(paths.submission) ? decodeArguments(readSubmission(paths).args, client.handle) : undefined;
    // Without the parameters' names there is no telling which argument is a secret. The label has been masked already.
    const args: Cells = given && parameters ? argumentCells(given, parameters, scrubber) : [["arguments", info.label]];
    const outcome = state === "DONE" && isSmall(paths.result) ? job.ending() : undefined;
    if (outcome && "value" in outcome) return { ...row, args, result: cellsOf("result", outcome.value, scrubber) };
    return { ...row, args, result: info.result ? [["result", info.result]] : [] };
  } catch {
    // The job's folder has been removed.
    return { ...row, args: [], result: [] };
  }
}

/** A key that two arguments share is told apart by its parameter's name. */
function argumentCells(args: readonly unknown[], parameters: readonly string[], scrubber: Scrubber): Cells {
  const all = args.flatMap((value, index) => {
    const parameter = parameters[index] || `argument ${index + 1}`;
    return cellsOf(parameter, value, scrubber).map(([key, cell]) => ({
      parameter,
      key,
      cell,
      isWhole: !isRecord(value),
    }));
  });
  return all.map(({ parameter, key, cell, isWhole }) => {
    const needsPrefix = !isWhole && all.filter((other) => other.key === key).length > 1;
    return [needsPrefix ? `${parameter}.${key}` : key, cell];
  });
}

function isRecord(value: unknown): value is object {
  return typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype;
}

function cellsOf(name: string, value: unknown, scrubber: Scrubber): Cells {
  const entries: [string, unknown][] =
    isRecord(value) && !looksSecret(name) ? Object.entries(value).slice(0, MAX_COLUMNS) : [[name, value]];
  return entries.map(([key, each]) => [key, looksSecret(key) ? MASK : cellOf(each, scrubber)]);
}

function cellOf(value: unknown, scrubber: Scrubber): Cell {
  if (value === undefined || value === null) return null;
  if (typeof value === "number" && Number.isFinite(value)) return value;
  if (typeof value !== "string") return brief(value, scrubber);
  return scrubber.scrub(value.slice(0, MAX_SCRUBBED_LENGTH)).slice(0, MAX_CELL_LENGTH);
}
