import { setImmediate } from "node:timers/promises";
import { troupeError } from "../../contracts/errors/errors";
import type { Case, JobTableRow } from "../../contracts/jobs/table";
import type { JobTableOptions } from "../../contracts/options/types";
import {
  type Column,
  columnsOf,
  describeUnknownColumn,
  findColumn,
  flatRow,
  valueIn,
} from "../../views/job-table/columns";
import { parseFilter } from "../../views/job-table/filter";
import { sortedByValue } from "../../views/job-table/order";
import type { Client } from "../client";
import { CaseReader } from "./case-reader";

/** The jobs of a sweep, with all of their values. The CLI, the SDK and the dashboard's export all give this table. */
export interface JobTable {
  /** The columns of the whole sweep, whichever of its cases a filter has left. */
  readonly columns: readonly Column[];
  readonly cases: readonly Case[];
}

/** Files are read synchronously, so the rest of the process gets a turn after this many jobs. */
const JOBS_IN_A_TURN = 20;

/** The table of an array or of a single job, as it is now. */
export async function readJobTable(client: Client, id: string, options: JobTableOptions = {}): Promise<JobTable> {
  const reader = new CaseReader(client);
  const cases: Case[] = [];
  for (const info of await client.control.request("jobs.list", { id })) {
    cases.push(await reader.read(info));
    if (cases.length % JOBS_IN_A_TURN === 0) await setImmediate();
  }
  return arranged({ columns: columnsOf(cases), cases }, options);
}

export function rowsOf({ columns, cases }: JobTable): JobTableRow[] {
  return cases.map((each) => flatRow(each, columns));
}

function arranged({ columns, cases }: JobTable, { sort, descending, filter = "" }: JobTableOptions): JobTable {
  const parsed = parseFilter(filter, columns);
  if ("problem" in parsed) throw troupeError("INVALID_ARGUMENT", parsed.problem);
  const matching = cases.filter(parsed.matches);
  if (sort === undefined) return { columns, cases: descending ? matching.reverse() : matching };
  const column = findColumn(columns, sort);
  if (!column) throw troupeError("INVALID_ARGUMENT", describeUnknownColumn(columns, sort));
  return { columns, cases: sortedByValue(matching, (each) => valueIn(each, column), descending ? -1 : 1) };
}
