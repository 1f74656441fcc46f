import { count } from "../base/words";
import type { Status } from "../contracts/status";

/** Something that is not as it should be, and the thing that it concerns. */
export interface Problem {
  readonly kind: "application" | "actor" | "batcher";
  /** The actor's id, or the name of anything else. */
  readonly key: string;
  readonly text: string;
}

export type Health =
  | { readonly kind: "healthy"; readonly counts: string }
  | { readonly kind: "updating" | "unhealthy"; readonly problems: readonly [Problem, ...Problem[]] };

/**
 * Sums a status up. A failed job is a result and not ill health, and an actor that never ran was refused rather than
 * lost, so neither counts.
 */
export function healthOf({ applications, actors, batchers, pipelines, jobs }: Status): Health {
  const unhealthy: Problem[] = [];
  const updating: Problem[] = [];
  const note = (
    list: Problem[],
    kind: Problem["kind"],
    key: string,
    name: string,
    state: string,
    why: string,
  ): void => {
    list.push({ kind, key, text: `${name} is ${state}${why && `: ${why}`}` });
  };

  for (const { name, status, message } of applications) {
    if (status === "RUNNING") continue;
    const failed = status === "DEPLOY_FAILED" || status === "UNHEALTHY";
    note(failed ? unhealthy : updating, "application", name, name, status, message);
  }
  for (const { id, name, state, message, hasRun } of actors) {
    if (state === "ALIVE" || (state === "DEAD" && !hasRun)) continue;
    note(state === "DEAD" ? unhealthy : updating, "actor", id, name ?? id, state, message);
  }
  for (const { name, state, message } of batchers) {
    if (state !== "ALIVE") note(state === "DEAD" ? unhealthy : updating, "batcher", name, name, state, message);
  }

  if (unhealthy[0]) return { kind: "unhealthy", problems: [unhealthy[0], ...unhealthy.slice(1)] };
  if (updating[0]) return { kind: "updating", problems: [updating[0], ...updating.slice(1)] };
  const amounts: [number, string][] = [
    [applications.length, "app"],
    [actors.filter(({ state }) => state === "ALIVE").length, "actor"],
    [batchers.length, "batcher"],
    [pipelines.filter(({ state }) => state === "RUNNING").length, "pipeline"],
    [jobs.filter(({ state }) => state === "RUNNING").length, "running job"],
  ];
  const counts = amounts.filter(([amount]) => amount > 0).map(([amount, noun]) => count(amount, noun));
  return { kind: "healthy", counts: counts.join(", ") };
}
