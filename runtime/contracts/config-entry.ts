/** An actor, an application or a batcher, by the names that it has or would have in `troupe.json`. */
export interface ConfigEntry {
  readonly kind: "actor" | "application" | "batcher";
  readonly name: string;
  /** For an actor. */
  readonly namespace?: string | undefined;
  /** For an application: the only one of its deployments that is meant. */
  readonly deployment?: string | undefined;
}
