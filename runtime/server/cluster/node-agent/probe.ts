import { existsSync } from "node:fs";
import { hostname } from "node:os";
import { messageOf } from "../../../base/thrown";
import { dial } from "./dial";

export const PROBE_MARK = "troupe-probe ";

export interface Findings {
  readonly host: string;
  readonly node: string;
  readonly seesFile: boolean;
  /** Empty if it could dial back. */
  readonly dialProblem: string;
}

/** Prints what `troupe doctor` wants to know of a node. `file` is one that the runtime has put in the shared folder. */
export async function runProbe(file: string): Promise<void> {
  const dialProblem = await dial().then((socket) => (socket.end(), ""), messageOf);
  const findings: Findings = { host: hostname(), node: process.versions.node, seesFile: existsSync(file), dialProblem };
  console.log(PROBE_MARK + JSON.stringify(findings));
}
