import { basename } from "node:path";
import { count } from "../../runtime/base/words";
import type { FailureTracker } from "../failures/failure-tracker";
import type { Folders } from "../folders";
import type { Paging } from "./paging";
import { bareRow, type Row } from "./row";
import { rowsOf } from "./rows";

/** The Troupe view: the current folder's rows, and then a row for each other folder that has a failure. */
export function rootRows({ current }: Folders, failures: FailureTracker, paging: Paging): Row[] {
  if (!current?.status) return [];
  const others = failures.othersInTrouble().map((monitor): Row => ({
    ...bareRow(`folder/${monitor.root}`, { kind: "folder" }),
    label: basename(monitor.root),
    description: `${count(failures.openCountOf(monitor), "failure")} in this folder`,
    details: ["Click to switch to it."],
    icon: "bad",
    root: monitor.root,
    command: "troupe.showStatus",
  }));
  return [...rowsOf(current.status, paging, failures.of(current)), ...others];
}
