import * as z from "zod";
import { actorOptions, actorOrFamilyOptions } from "../../contracts/actors/options";
import { batcherOptions } from "../../contracts/batchers/options";
import { pipelineInfo } from "../../contracts/data/methods";
import { autoscalingOptions, deploymentOptions } from "../../contracts/deployments/options";
import type { WireError } from "../../contracts/errors/wire-error";
import { jobOptions } from "../../contracts/jobs/options";

/** The version of `state.json` and of the files that it refers to. */
export const FORMAT_VERSION = 1;

/** Ids and hashes become file names, so a state file must not be able to put a path there. */
const fileSafe = z.string().regex(/^[\w-]+$/);
const code = z.object({ bundle: fileSafe, file: z.string(), exportName: z.string() });
const location = z.object({ file: z.string(), line: z.int(), column: z.int() });
const wireError = z.custom<WireError>((value) => typeof (value as Partial<WireError> | null)?.message === "string");

const actor = z.object({
  id: fileSafe,
  name: z.string().optional(),
  namespace: z.string(),
  /** One record stands for all members of a family. */
  isFamily: z.boolean(),
  /** Only detached actors are stored. */
  isDetached: z.boolean(),
  code,
  /** The constructor's arguments, encoded, in base 64. */
  args: z.string(),
  options: actorOrFamilyOptions.schema,
  /** The options without the class's own, for a reload to lay over those of the new class. */
  given: actorOrFamilyOptions.schema,
  /** A dead actor's record stays for a while, so that its name can be told from one that was never used. */
  death: z.object({ error: wireError, isExpected: z.boolean(), hasRun: z.boolean() }).optional(),
});

/** An empty or zero value means that there is none. */
const unlessEmpty = <Schema extends z.ZodString | z.ZodNumber>(
  schema: Schema,
): z.ZodOptional<z.ZodType<z.output<Schema> | undefined>> =>
  schema.transform((value) => (value === "" || value === 0 ? undefined : value)).optional() as z.ZodOptional<
    z.ZodType<z.output<Schema> | undefined>
  >;

/** One version of a deployment: its code and all of its settings. */
const deploymentInfo = z.object({
  deploymentConfig: z.object({
    numReplicas: z.int(),
    autoscaling: z.optional(autoscalingOptions.schema),
    maxConcurrentQueries: z.int().optional(),
    maxQueuedRequests: z.int(),
    userConfig: z.unknown().optional(),
    healthCheckPeriodS: z.number(),
    healthCheckTimeoutS: z.number(),
    gracefulShutdownTimeoutS: z.number(),
    maxConstructorRetryCount: z.int(),
  }),
  replicaConfig: z.object({
    code,
    args: z.string(),
    actorOptions: actorOptions.pick("env", "envFile", "cluster", "cpus", "gpus", "memoryGb").schema,
    /** Lets a deploy after an edit of that file replace the replicas, without storing anything of its content. */
    envFileSavedMs: z.number().optional(),
  }),
  /** When the deployment was first deployed. */
  startTimeMs: z.number(),
  /** The connection that deployed this version. */
  deployerJobId: z.string(),
  actorName: unlessEmpty(z.string()),
  version: unlessEmpty(z.string()),
  /** When its deletion began. */
  endTimeMs: unlessEmpty(z.number()),
  /** The options without the class's own, for a redeploy to lay over those of the new class. */
  given: deploymentOptions.schema,
  /** Whether it came from `troupe.json`. */
  isDeclared: z.boolean().optional(),
});

const deployment = z.object({
  name: z.string(),
  target: deploymentInfo,
  /** The latest version that ran in full. It serves for as long as the target cannot. */
  lastGood: deploymentInfo.optional(),
  /** It is no longer wanted, and goes once the rest of its application runs. */
  isRetiring: z.boolean().optional(),
});

/** A route, and the deployment that takes its requests. */
const endpoint = z.object({ route: z.string(), ingress: z.string() });

/** An application's id is its name. */
const application = z.object({
  id: z.string(),
  endpoint,
  /** The endpoint that goes on serving until the new one can. */
  lastEndpoint: endpoint.optional(),
  isDeclared: z.boolean(),
  deployedAtMs: z.number(),
  deployments: z.array(deployment),
});

/** An actor or a batcher that `troupe.json` has declared, and may therefore remove. */
const declaration = z.object({ id: z.string(), kind: z.enum(["actor", "batcher"]) });

const batcher = z.object({ id: fileSafe, name: z.string(), options: batcherOptions.schema });

const job = z.object({
  id: fileSafe,
  code,
  array: z.object({ id: fileSafe, index: z.int() }).optional(),
  label: z.string().default(""),
  options: z._default(jobOptions.schema, {}),
  cluster: z
    .object({
      name: z.string(),
      /** Its task there, once it has been handed over. */
      engineId: z
        .string()
        .regex(/^\w[\w-]*$/)
        .optional(),
      /** With the number of tasks that it has had before, this names its next one. */
      nonce: fileSafe,
      formerTasks: z.int(),
      /** The attempt with which that task began. */
      firstAttempt: z.int(),
    })
    .optional(),
  /** Whether it is run for a debugger's sake, and ends with that. */
  debug: z.boolean(),
  attempt: z.int().default(1),
  timeouts: z.int().default(0),
  state: z.enum(["QUEUED", "RUNNING", "DONE", "FAILED", "CANCELLED", "TIMEOUT"]),
  message: z.string(),
  location: location.optional(),
  submittedAtMs: z.number(),
  startedAtMs: z.number().nullable(),
  endedAtMs: z.number().nullable(),
});

/** Where the front door last listened, so that URLs outlast a restart. */
const listener = z.object({ id: z.literal("http"), port: z.int().min(1).max(65_535) });

export const stateSchema = z.object({
  formatVersion: z.literal(FORMAT_VERSION),
  actors: z.array(actor),
  applications: z.array(application),
  batchers: z.array(batcher),
  pipelines: z.array(pipelineInfo).default([]),
  jobs: z.array(job),
  counters: z.array(z.object({ id: z.literal("jobs"), last: z.int() })).default([]),
  listeners: z.array(listener),
  declarations: z.array(declaration),
});

export type State = z.output<typeof stateSchema>;
export type Collection = Exclude<keyof State, "formatVersion">;
export type RecordOf<C extends Collection> = State[C][number];

export type ActorRecord = RecordOf<"actors">;
export type ApplicationRecord = RecordOf<"applications">;
export type DeploymentRecord = z.output<typeof deployment>;
export type DeploymentInfo = z.output<typeof deploymentInfo>;
export type BatcherRecord = RecordOf<"batchers">;
export type JobRecord = RecordOf<"jobs">;

export function emptyState(): State {
  return {
    formatVersion: FORMAT_VERSION,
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
