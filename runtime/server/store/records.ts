// The records of `state.json` as the runtime sees them: the latest format, with today's types for the options.
//
// A new option needs no edit here, because the formats let unknown options pass. A new collection, a new key of a record
// that an older release must not ignore, or a new meaning for an old key needs a new format. "Adding a format" in
// docs/runtime.md has the steps.
import type * as z from "zod/mini";
import type { PipelineInfo } from "../../contracts/data/status";
import type { WireError } from "../../contracts/errors/wire-error";
import type * as Options from "../../contracts/options/types";
import { latestVersion, type VersionedFormat } from "../../storage/migrate";
import { recordSchemas, stateSchema } from "./format-1";

/** The format of `state.json`. Its version also stands for the files that the records refer to. */
export const STATE_FORMAT: VersionedFormat<State> = {
  steps: [],
  // The schema has checked the types of the options that it knows. The others are taken on trust.
  latest: stateSchema as z.ZodMiniType as z.ZodMiniType<State>,
};

export type State = { formatVersion: number } & Collections;
export type Collections = { [C in Collection]: RecordOf<C>[] };
export type Collection = keyof typeof recordSchemas;
export type RecordOf<C extends Collection> = Records[C];

interface Records {
  actors: ActorRecord;
  applications: ApplicationRecord;
  batchers: BatcherRecord;
  pipelines: PipelineInfo;
  jobs: JobRecord;
  counters: Stored<"counters">;
  listeners: Stored<"listeners">;
  declarations: Stored<"declarations">;
}

export interface ActorRecord extends Omit<Stored<"actors">, "options" | "given" | "death"> {
  options: Options.ActorOptions & Options.FamilyOptions;
  /** The options without the class's own, for a reload to lay over those of the new class. */
  given: Options.ActorOptions & Options.FamilyOptions;
  /** A dead actor's record stays for a while, so that its name can be told from a name that was never used. */
  death?: { error: WireError; isExpected: boolean; hasRun: boolean } | undefined;
}

export interface ApplicationRecord extends Omit<Stored<"applications">, "deployments"> {
  deployments: DeploymentRecord[];
}

export interface DeploymentRecord extends Omit<StoredDeployment, "target" | "lastGood"> {
  target: Revision;
  /** The latest version that ran in full. It serves for as long as the target cannot. */
  lastGood?: Revision | undefined;
}

/** One version of a deployment: its code and all of its settings. */
export interface Revision extends Omit<StoredVersion, "deploymentConfig" | "replicaConfig" | "given"> {
  deploymentConfig: Omit<StoredVersion["deploymentConfig"], "autoscaling"> & {
    autoscaling?: Options.AutoscalingOptions | undefined;
  };
  replicaConfig: Omit<StoredVersion["replicaConfig"], "actorOptions"> & {
    actorOptions: Options.EnvironmentOptions & Options.PlacementOptions;
  };
  /** The options without the class's own, for a redeploy to lay over those of the new class. */
  given: Options.DeploymentOptions;
}

export interface BatcherRecord extends Omit<Stored<"batchers">, "options"> {
  options: Options.BatcherOptions;
}

export interface JobRecord extends Omit<Stored<"jobs">, "options"> {
  options: Options.JobOptions;
  /** See `Explanation`. */
  summary?: string | undefined;
}

type Stored<C extends Collection> = z.output<(typeof recordSchemas)[C]>;
type StoredDeployment = Stored<"applications">["deployments"][number];
type StoredVersion = StoredDeployment["target"];

export function emptyState(): State {
  return {
    formatVersion: latestVersion(STATE_FORMAT),
    actors: [],
    applications: [],
    batchers: [],
    pipelines: [],
    jobs: [],
    counters: [],
    listeners: [],
    declarations: [],
  };
}

/** The names of the collections in a state that this release does not know. */
export function unknownCollections(state: State): string[] {
  return Object.keys(state).filter((key) => key !== "formatVersion" && !Object.hasOwn(recordSchemas, key));
}

/** The keys of a record that this release does not know, with their values. Nested objects are not searched. */
export function unknownFields(collection: Collection, record: object): object {
  const { shape } = recordSchemas[collection];
  return Object.fromEntries(Object.entries(record).filter(([key]) => !Object.hasOwn(shape, key)));
}
