// Format 1 of `state.json`, as it was released. Never edit this file, and never let it import a schema that is in use
// elsewhere: it describes files that are already on users' disks. docs/runtime.md says how to add a format.
//
// It checks what protects the runtime: ids and hashes that become file names, and the shapes that the code relies on.
// Of an option it checks the type and not the range, since another release may allow more. Unknown keys pass through.
import * as z from "zod/mini";

/** Keeps the keys that it does not know, but leaves them out of the type, so that a misspelt key does not compile. */
function object<Shape extends z.core.$ZodShape>(shape: Shape): z.ZodMiniObject<Shape> {
  return z.looseObject(shape);
}

/** An object in which every key may be left out. */
function options(shape: z.core.$ZodShape): z.ZodMiniObject {
  return z.partial(z.looseObject(shape));
}

/** Ids and hashes become file names, so a state file must not be able to put a path there. */
const fileSafe = z.string().check(z.regex(/^[\w-]+$/));
const code = object({ bundle: fileSafe, file: z.string(), exportName: z.string() });
const location = object({ file: z.string(), line: z.int(), column: z.int() });
const strings = z.array(z.string());

const resourceFields = { cpus: z.number(), gpus: z.number(), memoryGb: z.number() };
const workerFields = {
  ...resourceFields,
  cluster: z.string(),
  env: z.record(z.string(), z.string()),
  envFile: z.string(),
};

const methodOptions = options({
  group: z.string(),
  readOnly: z.boolean(),
  maxTaskRetries: z.number(),
  retryExceptions: z.boolean(),
});

const actorOptions = options({
  ...workerFields,
  name: z.string(),
  namespace: z.string(),
  getIfExists: z.boolean(),
  lifetime: z.string(),
  durable: z.boolean(),
  shared: z.boolean(),
  maxRestarts: z.number(),
  maxTaskRetries: z.number(),
  retryExceptions: z.boolean(),
  maxConcurrency: z.number(),
  concurrencyGroups: z.record(z.string(), z.number()),
  maxPendingCalls: z.number(),
  methods: z.record(z.string(), methodOptions),
  sleepAfterS: z.number(),
});

interface StoredError {
  readonly name: string;
  readonly message: string;
  readonly reason?: { readonly message: string; readonly summary?: string | undefined } | undefined;
  readonly summary?: string | undefined;
}

/**
 * The first release stored the cause of an actor's death only as the message `<subject> is dead: <reason>`, which may
 * end with lines from the log. This supplies the fields that the runtime reads instead, so nothing else cuts messages.
 */
function withReasonAndSummary(error: StoredError): StoredError {
  const reason = /^.*? is dead: (.*)$/s.exec(error.message)?.[1];
  if (reason === undefined || error.reason !== undefined) return error;
  const beforeLog = (text: string): string | undefined => /^(.*?) The end of its log:\n/s.exec(text)?.[1];
  return { ...error, reason: { message: reason, summary: beforeLog(reason) }, summary: beforeLog(error.message) };
}

const deathError = z.pipe(
  z.custom<StoredError>((value) => typeof (value as Partial<StoredError> | null)?.message === "string"),
  z.transform(withReasonAndSummary),
);

const actor = object({
  id: fileSafe,
  name: z.optional(z.string()),
  namespace: z.string(),
  /** One record stands for all members of a family. */
  isFamily: z.boolean(),
  /** Only detached actors are stored. */
  isDetached: z.boolean(),
  code,
  /** The constructor's arguments, encoded, in base 64. */
  args: z.string(),
  options: actorOptions,
  given: actorOptions,
  death: z.optional(object({ error: deathError, isExpected: z.boolean(), hasRun: z.boolean() })),
});

const autoscalingOptions = options({
  minReplicas: z.number(),
  maxReplicas: z.number(),
  initialReplicas: z.number(),
  targetOngoingRequests: z.number(),
  upscalingFactor: z.number(),
  downscalingFactor: z.number(),
  upscaleDelayS: z.number(),
  downscaleDelayS: z.number(),
  downscaleToZeroDelayS: z.number(),
  metricsIntervalS: z.number(),
  lookBackPeriodS: z.number(),
});

const deploymentOptions = options({
  ...workerFields,
  name: z.string(),
  application: z.string(),
  route: z.string(),
  numReplicas: z.union([z.number(), z.string()]),
  autoscaling: autoscalingOptions,
  userConfig: z.unknown(),
  version: z.string(),
  maxConcurrentQueries: z.number(),
  maxQueuedRequests: z.number(),
  healthCheckPeriodS: z.number(),
  healthCheckTimeoutS: z.number(),
  gracefulShutdownTimeoutS: z.number(),
  maxConstructorRetryCount: z.number(),
});

/** An empty text or a zero stands for a value that is absent. */
function unlessEmpty<Value extends string | number>(
  schema: z.ZodMiniType<Value>,
): z.ZodMiniOptional<z.ZodMiniType<Value | undefined>> {
  const emptyToAbsent = z.transform((value: Value) => (value === "" || value === 0 ? undefined : value));
  return z.optional(z.pipe(schema, emptyToAbsent));
}

const deploymentInfo = object({
  deploymentConfig: object({
    numReplicas: z.int(),
    autoscaling: z.optional(autoscalingOptions),
    maxConcurrentQueries: z.optional(z.int()),
    maxQueuedRequests: z.int(),
    userConfig: z.optional(z.unknown()),
    healthCheckPeriodS: z.number(),
    healthCheckTimeoutS: z.number(),
    gracefulShutdownTimeoutS: z.number(),
    maxConstructorRetryCount: z.int(),
  }),
  replicaConfig: object({
    code,
    args: z.string(),
    actorOptions: options(workerFields),
    /** When the `envFile` was last saved. A deploy after an edit then replaces the replicas, and no secret is stored. */
    envFileSavedMs: z.optional(z.number()),
  }),
  /** When the deployment was first deployed. */
  startTimeMs: z.number(),
  /** The connection that deployed this version. */
  deployerJobId: z.string(),
  actorName: unlessEmpty(z.string()),
  version: unlessEmpty(z.string()),
  /** When the deletion of the deployment began. */
  endTimeMs: unlessEmpty(z.number()),
  given: deploymentOptions,
  /** Whether this version came from `troupe.json`. */
  isDeclared: z.optional(z.boolean()),
});

const deployment = object({
  name: z.string(),
  target: deploymentInfo,
  lastGood: z.optional(deploymentInfo),
  /** The deployment is no longer wanted, and is removed once the rest of its application runs. */
  isRetiring: z.optional(z.boolean()),
});

/** A route, and the deployment that takes its requests. */
const endpoint = object({ route: z.string(), ingress: z.string() });

const application = object({
  /** The application's name. */
  id: z.string(),
  endpoint,
  /** The former endpoint, which goes on serving until the new one can. */
  lastEndpoint: z.optional(endpoint),
  isDeclared: z.boolean(),
  deployedAtMs: z.number(),
  deployments: z.array(deployment),
});

const batcher = object({
  id: fileSafe,
  name: z.string(),
  options: object({
    batchSize: z.number(),
    shuffleBufferMinSize: z.optional(z.number()),
    shuffleSeed: z.optional(z.number()),
    maxWaitS: z.optional(z.number()),
    maxRows: z.optional(z.number()),
  }),
});

const stage = object({
  name: z.string(),
  place: z.enum(["caller", "pool", "actors"]),
  running: z.int(),
  queued: z.int(),
  rows: z.number(),
  busyMs: z.number(),
});

const failedRow = object({
  place: z.string(),
  step: z.string(),
  message: z.string(),
  location: z.optional(location),
  bundle: z.optional(z.string()),
});

/** The first release did not store a failed row's message apart from the place with which the message may begin. */
function withReason(row: z.output<typeof failedRow>): z.output<typeof failedRow> & { reason?: string } {
  const prefix = `${row.place}: `;
  return row.message.startsWith(prefix) ? { reason: row.message.slice(prefix.length), ...row } : row;
}

/** The last report of a run that has ended. */
const pipeline = object({
  id: fileSafe,
  name: z.string(),
  output: z.nullable(z.string()),
  state: z.enum(["RUNNING", "DONE", "FAILED", "CANCELLED"]),
  message: z.string(),
  location: z.optional(location),
  pid: z.int(),
  startedAtMs: z.number(),
  endedAtMs: z.nullable(z.number()),
  rowsIn: z.number(),
  rowsOut: z.number(),
  resumedRows: z.number(),
  failedRows: z.number(),
  fraction: z.nullable(z.number()),
  rowsPerS: z.number(),
  remainingS: z.nullable(z.number()),
  stages: z.array(stage),
  failures: z.array(z.pipe(failedRow, z.transform(withReason))),
  failuresFile: z.nullable(z.string()),
  warnings: strings,
});

const jobOptions = options({
  ...resourceFields,
  folder: z.string(),
  setup: strings,
  passEnv: strings,
  external: strings,
  slurm: options({ partition: z.string(), account: z.string(), qos: z.string(), extra: strings }),
  maxParallel: z.number(),
  timeoutMin: z.number(),
  signalDelayS: z.number(),
  maxNumTimeout: z.number(),
  stderrToStdout: z.boolean(),
  captureLocals: z.boolean(),
});

const jobOnCluster = object({
  name: z.string(),
  /** The engine's id for the job's task, once the job has been handed over. */
  engineId: z.optional(z.string().check(z.regex(/^\w[\w-]*$/))),
  /** Together with `formerTasks`, this gives the name of the job's next task. */
  nonce: fileSafe,
  /** How many tasks the job has had before the present one. */
  formerTasks: z.int(),
  /** The attempt with which the present task began. */
  firstAttempt: z.int(),
});

const job = object({
  id: fileSafe,
  code,
  array: z.optional(object({ id: fileSafe, index: z.int() })),
  label: z._default(z.string(), ""),
  options: z._default(jobOptions, {}),
  cluster: z.optional(jobOnCluster),
  /** Whether the job is run for a debugger's sake, and ends when the debugging does. */
  debug: z.boolean(),
  attempt: z._default(z.int(), 1),
  timeouts: z._default(z.int(), 0),
  state: z.enum(["QUEUED", "RUNNING", "DONE", "FAILED", "CANCELLED", "TIMEOUT"]),
  message: z.string(),
  location: z.optional(location),
  submittedAtMs: z.number(),
  startedAtMs: z.nullable(z.number()),
  endedAtMs: z.nullable(z.number()),
});

/** The number in the id of the latest job. */
const counter = object({ id: z.literal("jobs"), last: z.int() });

/** Where the front door last listened, so that URLs outlast a restart. */
const listener = object({ id: z.literal("http"), port: z.int().check(z.gte(1), z.lte(65_535)) });

/** An actor or a batcher that `troupe.json` has declared, and may therefore remove. */
const declaration = object({ id: z.string(), kind: z.enum(["actor", "batcher"]) });

/** The schema of one record of each collection. */
export const recordSchemas = {
  actors: actor,
  applications: application,
  batchers: batcher,
  pipelines: pipeline,
  jobs: job,
  counters: counter,
  listeners: listener,
  declarations: declaration,
};

export const stateSchema = object({
  formatVersion: z.literal(1),
  actors: z.array(actor),
  applications: z.array(application),
  batchers: z.array(batcher),
  pipelines: z._default(z.array(pipeline), []),
  jobs: z.array(job),
  counters: z._default(z.array(counter), []),
  listeners: z.array(listener),
  declarations: z.array(declaration),
});
