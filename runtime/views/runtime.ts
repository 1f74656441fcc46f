import { count } from "../base/words";
import type { Status } from "../contracts/status";
import { VERSION } from "../contracts/version";
import { actorLabel } from "./actors";
import { applicable } from "./notes";

const MAX_NAMES = 5;

/** What any crash of the runtime costs. */
export const CRASH_LOSSES =
  "It did not stop in good order, so no onStop ran. The calls under way, unnamed actors and the state of actors that are " +
  "not durable were lost. Nothing stored is lost, and interrupted jobs are taken up again.";

/** What a crash has cost, by name if the last status before it is known. */
export function describeLosses(before: Status | undefined): string {
  if (!before) return CRASH_LOSSES;
  const live = before.actors.filter(({ state }) => state !== "DEAD");
  const forgetful = live.filter(({ name, durable }) => name !== null && !durable).map(actorLabel);
  const rest = forgetful.length > MAX_NAMES ? ` and ${count(forgetful.length - MAX_NAMES, "other actor")}` : "";
  const unnamed = live.filter(({ name }) => name === null).length;
  const jobs = before.jobs.filter(({ state, cluster }) => state === "RUNNING" && !cluster).length;
  const losses = applicable([
    forgetful.length > 0 && `the memory of ${forgetful.slice(0, MAX_NAMES).join(", ")}${rest} (not durable)`,
    unnamed > 0 && count(unnamed, "unnamed actor"),
    "any calls and requests that were under way",
  ]);
  const interrupted = jobs > 0 ? ` It interrupted ${count(jobs, "job")}, which Troupe takes up again.` : "";
  return `Lost: ${losses.join("; ")}. Nothing stored is lost.${interrupted}`;
}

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
