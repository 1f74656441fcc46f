import type { Status } from "../contracts/status";
import { VERSION } from "../contracts/version";

/** "process 4711, on Node 22.1.0 (/usr/bin/node)". */
export function describeProcess({ pid, node }: Status["runtime"]): string {
  return `process ${pid}, on Node ${node.version} (${node.path})`;
}

/** For a runtime that is of another release than this program. */
export function describeOtherVersion(version: string): string {
  return `This is Troupe ${VERSION}, and the running runtime is ${version}.`;
}

/** What setting up a project has done, given the files that were written. */
export function describeSetUp(written: readonly string[]): string {
  return written.length > 0 ? `Added ${written.join(", ")}.` : "This project has all that it needs.";
}
