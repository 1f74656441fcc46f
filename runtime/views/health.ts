import { count } from "../base/words";
import type { Explanation } from "../contracts/errors/errors";
import type { Status } from "../contracts/status";
import { rowId } from "./row-ids";
import { isTrouble, type ShownState } from "./states";

/** Something that is not as it should be. Its message is a sentence that names the thing and its state. */
export interface Problem extends Explanation {
  /** The id of the thing's row in the tree. */
  readonly row: string;
  readonly state: ShownState;
}

export type Health =
  | { readonly kind: "healthy"; readonly counts: string }
  | { readonly kind: "updating" | "unhealthy"; readonly problems: readonly Problem[] };

/** Sums a status up. While anything has gone wrong, the things that are only updating are left out. */
export function healthOf(status: Status): Health {
  const problems = problemsOf(status);
  const troubles = problems.filter(({ state }) => isTrouble(state));
  if (troubles.length > 0) return { kind: "unhealthy", problems: troubles };
  if (problems.length > 0) return { kind: "updating", problems };
  return { kind: "healthy", counts: countsOf(status) };
}

/** A failed job is a result and not ill health, and an actor that never ran was refused, not lost. Neither counts. */
function problemsOf({ applications, actors, batchers }: Status): Problem[] {
  return [
    ...applications
      .filter(({ status }) => status !== "RUNNING")
      .map((each) => problem(rowId.application(each.name), each.name, each.status, each)),
    ...actors
      .filter(({ state, hasRun }) => state !== "ALIVE" && (state !== "DEAD" || hasRun))
      .map((each) => problem(rowId.actor(each.id), each.name ?? each.id, each.state, each)),
    ...batchers
      .filter(({ state }) => state !== "ALIVE")
      .map((each) => problem(rowId.batcher(each.name), each.name, each.state, each)),
  ];
}

function problem(row: string, name: string, state: ShownState, { message, summary }: Explanation): Problem {
  const sentence = (reason: string): string => (reason ? `${name} is ${state}: ${reason}` : `${name} is ${state}`);
  return { row, state, message: sentence(message), summary: summary === undefined ? undefined : sentence(summary) };
}

/** "1 app, 2 actors". */
function countsOf({ applications, actors, batchers, pipelines, jobs }: Status): string {
  const amounts: [number, string][] = [
    [applications.length, "app"],
    [actors.filter(({ state }) => state === "ALIVE").length, "actor"],
    [batchers.length, "batcher"],
    [pipelines.filter(({ state }) => state === "RUNNING").length, "pipeline"],
    [jobs.filter(({ state }) => state === "RUNNING").length, "running job"],
  ];
  const counts = amounts.filter(([amount]) => amount > 0).map(([amount, noun]) => count(amount, noun));
  return counts.join(", ");
}
