import { shortened } from "../../runtime/base/words";
import type { ShownValue, SweepRow } from "../../runtime/contracts/dashboard/sweep";
import type { JobInfo } from "../../runtime/contracts/jobs/status";
import { type FieldSource, placeOf } from "../../runtime/contracts/jobs/table";
import type { ReadCase } from "../../runtime/sdk/tools/job-table";
import { shortTextOf } from "../../runtime/views/job-table/fields";
import { headlineOf } from "../../runtime/views/notes";

/** This holds for the arguments, the result and the metrics each, so that a wide result does not push out the metrics. */
const MAX_FIELDS = 100;
const MAX_TEXT_LENGTH = 500;

/** A job's row, cut down to what a page can show. */
export function sweepRow(info: JobInfo, { id, state, error, fields, isAbridged }: ReadCase): SweepRow {
  const { array, attempt, startedAtMs, endedAtMs } = info;
  const counts: Record<FieldSource, number> = { args: 0, result: 0, metrics: 0 };
  const all = Object.entries(fields);
  const kept = all.filter(([key]) => ++counts[placeOf(key).source] <= MAX_FIELDS);
  return {
    id,
    state,
    error: shortened(error, MAX_TEXT_LENGTH),
    fields: Object.fromEntries(kept.map(([key, value]) => [key, shownValueOf(value)])),
    index: array?.index ?? 0,
    attempt,
    durationMs: startedAtMs === null || endedAtMs === null ? null : endedAtMs - startedAtMs,
    note: error ? "" : shortened(headlineOf(info), MAX_TEXT_LENGTH),
    isAbridged: isAbridged || kept.length < all.length,
  };
}

function shownValueOf(value: unknown): ShownValue {
  if (value === null || typeof value === "boolean") return value;
  return typeof value === "number" && Number.isFinite(value) ? value : shortTextOf(value, MAX_TEXT_LENGTH);
}
