import { count } from "../base/words";
import type { Rollback, RolledBackDeployment } from "../contracts/deployments/rollback";
import { CONFIG_FILE } from "../contracts/names";
import type { AppliedConfig } from "../contracts/runtime";
import { applicable } from "./notes";

// What the command line and the editor say of a deploy.

/** More things of one kind than this are counted instead of named. */
const MAX_NAMED = 5;

export function declaresNothing({ applications, actors, families, batchers, schedules }: AppliedConfig): boolean {
  return applications.length + actors.length + families.length + batchers.length + schedules.length === 0;
}

/** For when all that the file declares runs. What the deploy has removed is in the `notes`. */
export function describeApplied(applied: AppliedConfig, file = CONFIG_FILE): string {
  if (declaresNothing(applied)) {
    return `${file} declares nothing to run: it has no "applications", "actors", "families", "batchers" or "schedules".`;
  }
  const things = [
    ...named("application", applied.applications),
    ...named("actor", applied.actors),
    ...named("family", applied.families, "families"),
    ...named("batcher", applied.batchers),
    ...named("schedule", applied.schedules),
  ];
  return `Everything in ${file} is running: ${listed(things)}.`;
}

/** Counts what the file declares besides applications. Empty if that is nothing. */
export function describeInPlace({ actors, families, batchers, schedules }: AppliedConfig): string {
  const total = actors.length + families.length + batchers.length + schedules.length;
  if (total === 0) return "";
  const counts = applicable([
    actors.length > 0 && count(actors.length, "actor"),
    families.length > 0 && count(families.length, "family", "families"),
    batchers.length > 0 && count(batchers.length, "batcher"),
    schedules.length > 0 && count(schedules.length, "schedule"),
  ]);
  return `${listed(counts)} ${total === 1 ? "is" : "are"} in place.`;
}

/** Only the options' names are given, since their values may be secret. */
export function describeDropped(application: string, options: readonly string[]): string {
  const loss = `This deploy drops the ${listed(options)} that "${application}" had, since it keeps only what it is given.`;
  return `${loss} To keep options from one deploy to the next, declare the application in ${CONFIG_FILE}.`;
}

/** A sentence on each change. They read as well before the rollback as after it. */
export function describeRollback({ deployments, route, ingress }: Rollback): string[] {
  return applicable([
    ...deployments.map(describeRolledBack),
    route.from !== route.to && `Route: from ${route.from} to ${route.to}.`,
    ingress.from !== ingress.to && `Ingress: from ${ingress.from} to ${ingress.to}.`,
  ]);
}

function describeRolledBack({ name, from, to, options }: RolledBackDeployment): string {
  if (from === null) return `${name}: brought back, as version ${to}.`;
  if (to === null) return `${name}: removed, from version ${from}.`;
  const versions = from === to ? `still version ${to}` : `from version ${from} to ${to}`;
  return `${name}: ${versions}${options.length > 0 ? `, with its earlier ${listed(options)}` : ""}.`;
}

/** "a, b and c". */
export function listed(words: readonly string[]): string {
  return new Intl.ListFormat("en-GB").format(words);
}

function named(kind: string, names: readonly string[], plural?: string): string[] {
  return names.length > MAX_NAMED ? [count(names.length, kind, plural)] : names.map((name) => `${kind} "${name}"`);
}
