import type { Status } from "../../runtime/contracts/status";
import { rowId } from "../../runtime/views/row-ids";
import { actorRow } from "./actor-rows";
import { clusterRows } from "./cluster-rows";
import { jobRow } from "./job-rows";
import { Paging } from "./paging";
import { bareRow, type Row } from "./row";
import { rowsOf, RUNTIME_ROW } from "./rows";

/** The row with this id, whether or not the tree is showing it. The runtime and the pool have only a log. */
export function findRow(status: Status, id: string): Row | undefined {
  if (id === rowId.runtime) return RUNTIME_ROW;
  if (id === "pool") return { ...bareRow(id, { kind: "figures" }), logName: id };
  // There may be thousands of jobs and actors, so they are found without making the rows of all.
  const job = status.jobs.find((each) => rowId.job(each.id) === id);
  if (job) return jobRow(job);
  const actor = status.actors.find((each) => rowId.actor(each.id) === id);
  if (actor) return actorRow(actor);
  const jobs = status.jobs.filter(({ array }) => array && rowId.array(array.id) === id);
  const found = search([...rowsOf({ ...status, actors: [], jobs }, new Paging(Infinity)), ...clusterRows(status)], id);
  if (found || !id.startsWith("replica/")) return found;
  // The log of a replica that has gone is part of its deployment's.
  return findRow(status, id.replace(/^replica(.*)#[^#]*$/, "deployment$1"));
}

function search(rows: readonly Row[], id: string): Row | undefined {
  for (const row of rows) {
    const found = row.id === id || row.foldedIds?.includes(id) ? row : search(row.children ?? [], id);
    if (found) return found;
  }
  return undefined;
}
