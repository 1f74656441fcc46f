/** An actor, a family, an application, a batcher or a schedule, by the names that it has or would have in `troupe.json`. */
export interface ConfigEntry {
  readonly kind: "actor" | "family" | "application" | "batcher" | "schedule";
  readonly name: string;
  /** For an actor or a family. */
  readonly namespace?: string | undefined;
  /** For an application: the only one of its deployments that is meant. */
  readonly deployment?: string | undefined;
}

/** The key of `troupe.json` under which each kind is declared. */
export const SECTIONS = {
  actor: "actors",
  family: "families",
  application: "applications",
  batcher: "batchers",
  schedule: "schedules",
} as const satisfies Record<ConfigEntry["kind"], string>;
