import type { Status } from "../../runtime/contracts/status";
import { jobRow } from "./job-rows";
import { Paging } from "./paging";
import { bareRow, type Row } from "./row";
import { actorRow, rowsOf } from "./rows";

/** The row with this id, whether or not the tree is showing it. The runtime and the pool have only a log. */
export function findRow(status: Status, id: string): Row | undefined {
  if (id === "runtime" || id === "pool") return { ...bareRow(id, "figures"), logName: id };
  const job = status.jobs.find((each) => `job/${each.id}` === id);
  const actor = status.actors.find((each) => `actor/${each.id}` === id);
  if (job ?? actor) return job ? jobRow(job) : actor && actorRow(actor);
  const search = (rows: readonly Row[]): Row | undefined =>
    rows.find((row) => row.id === id) ?? rows.map(({ children = [] }) => search(children)).find(Boolean);
  const rows = rowsOf({ ...status, actors: [], jobs: [] }, new Paging(Infinity));
  // The log of a replica that has gone is part of its deployment's.
  return (
    search(rows) ??
    (id.startsWith("replica/") ? findRow(status, id.replace(/^replica(.*)#[^#]*$/, "deployment$1")) : undefined)
  );
}
