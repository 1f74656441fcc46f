import { existsSync } from "node:fs";
import { hostname } from "node:os";
import { messageOf } from "../../../base/thrown";
import { dial } from "./dial";

/** Begins the line of the probe's output that holds its report, as JSON. */
export const PROBE_MARK = "troupe-probe ";

export interface ProbeReport {
  readonly host: string;
  /** The version of Node. */
  readonly node: string;
  readonly seesFile: boolean;
  /** Why the node could not dial back. Empty if it could. */
  readonly dialProblem: string;
}

/** Prints what `troupe doctor` wants to know of a node. The runtime has put `markerFile` in the shared folder. */
export async function runProbe(markerFile: string): Promise<void> {
  let dialProblem = "";
  try {
    const socket = await dial();
    socket.end();
  } catch (error) {
    dialProblem = messageOf(error);
  }
  const seesFile = existsSync(markerFile);
  const report: ProbeReport = { host: hostname(), node: process.versions.node, seesFile, dialProblem };
  console.log(PROBE_MARK + JSON.stringify(report));
}
