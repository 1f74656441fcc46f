import type { ShownValue, SweepRow } from "../../runtime/contracts/dashboard/sweep";
import type { SortOrder } from "../../runtime/contracts/dashboard/tables";
import { type Column, valueIn } from "../../runtime/views/job-table/columns";
import { parseFilter } from "../../runtime/views/job-table/filter";
import { sortedByValue } from "../../runtime/views/job-table/order";

export interface Arranged {
  readonly rows: readonly SweepRow[];
  /** What is wrong with the filter, which then leaves all rows; otherwise empty. */
  readonly problem: string;
}

/** The rows that the filter leaves, in the order that the user has chosen. */
export function arranged(
  rows: readonly SweepRow[],
  columns: readonly Column[],
  filter: string,
  order: SortOrder,
): Arranged {
  const parsed = parseFilter(filter, columns);
  const matching = "problem" in parsed ? rows : rows.filter(parsed.matches);
  return {
    rows: sortedByValue(matching, (row) => sortValueOf(row, order.key), order.sign),
    problem: "problem" in parsed ? parsed.problem : "",
  };
}

/** The page has the index and the time beside the columns of the table's model. */
function sortValueOf(row: SweepRow, key: string): ShownValue | undefined {
  if (key === "index") return row.index;
  return key === "time" ? row.durationMs : valueIn(row, { key });
}
