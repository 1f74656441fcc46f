// The stored records as the runtime sees them: the latest format, with today's types for the options.
//
// A new option needs no edit here, because the formats let unknown options pass. A new collection, a new key of a record
// that an older release must not ignore, or a new meaning for an old key needs a new format. "Adding a format" in
// docs/runtime.md has the steps.
import type * as z from "zod/mini";
import type { PipelineInfo } from "../../contracts/data/status";
import type { WireError } from "../../contracts/errors/wire-error";
import type * as Options from "../../contracts/options/types";
import type { ScheduleDeclaration } from "../../contracts/schedules/options";
import { latestVersion, type VersionedFormat } from "../../storage/migrate";
import * as format1 from "./format-1";
import { recordSchemas, stateSchema } from "./format-2";

/** The format of `state.json`. Its version also stands for the files that the records refer to. */
export const STATE_FORMAT: VersionedFormat<State> = {
  steps: [{ from: format1.stateSchema, upgrade: (old: object) => old }],
  // The schema has checked the types of the options that it knows. The others are taken on trust.
  latest: stateSchema as z.ZodMiniType as z.ZodMiniType<State>,
};

/** The content of `state.json`. It has the jobs' collections only just after an upgrade from format 1. */
export type State = { formatVersion: number } & Omit<Collections, Optional> & Partial<Pick<Collections, Optional>>;
type Optional = keyof JobCollections | "schedules";
/** The content of `jobs.journal`. */
export type JobCollections = Pick<Collections, "jobs" | "counters">;
type Collections = { [C in Collection]: RecordOf<C>[] };
export type Collection = keyof typeof recordSchemas;
export type RecordOf<C extends Collection> = Records[C];

interface Records {
  actors: ActorRecord;
  applications: ApplicationRecord;
  batchers: BatcherRecord;
  pipelines: PipelineInfo;
  jobs: JobRecord;
  schedules: ScheduleRecord;
  counters: Stored<"counters">;
  listeners: Stored<"listeners">;
  declarations: Stored<"declarations">;
}

export interface ActorRecord extends Omit<Stored<"actors">, "options" | "given" | "death" | "pendingUpdate"> {
  options: Options.ActorOptions & Options.FamilyOptions;
  /** The options without the class's own, for a reload to lay over those of the new class. */
  given: Options.ActorOptions & Options.FamilyOptions;
  /** A dead actor's record stays for a while, so that its name can be told from a name that was never used. */
  death?: { error: WireError; isExpected: boolean; hasRun: boolean } | undefined;
  /** Present only during a reload. */
  pendingUpdate?: PendingUpdate | undefined;
}

/** What a reload or a deploy changes in an actor's record. */
export type ActorUpdate = Pick<ActorRecord, "code" | "args" | "options" | "given" | "unresolved">;

export interface PendingUpdate extends ActorUpdate {
  readonly updateId: string;
}

export interface ApplicationRecord extends Omit<Stored<"applications">, "deployments" | "history"> {
  deployments: DeploymentRecord[];
  history?: ApplicationVersion[] | undefined;
}

/** One version of a whole application. */
export interface ApplicationVersion {
  endpoint: ApplicationRecord["endpoint"];
  deployments: Pick<DeploymentRecord, "name" | "target">[];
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
}

export interface ScheduleRecord extends Omit<Stored<"schedules">, "given"> {
  given: ScheduleDeclaration;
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
    listeners: [],
    declarations: [],
  };
}

/** The names of the collections in a state that this release does not know. */
export function unknownCollections(state: State): string[] {
  return Object.keys(state).filter((key) => key !== "formatVersion" && !Object.hasOwn(recordSchemas, key));
}

/** Puts a record, or removes it if `record` is absent. */
export interface Edit {
  readonly collection: Collection;
  readonly id: string;
  readonly record?: object;
}

/** The record that an edit leaves in place of `old`. It keeps the keys of `old` that this release does not know. */
export function withEdit(old: object | undefined, { collection, record }: Edit): object | undefined {
  if (!record || !old) return record;
  const { shape } = recordSchemas[collection];
  const unknown = Object.entries(old).filter(([key]) => !Object.hasOwn(shape, key));
  return { ...Object.fromEntries(unknown), ...record };
}
