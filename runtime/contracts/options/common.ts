import * as z from "zod";
import { unknownOption } from "../../base/nearest";
import { maxRowsOf, rowsForBatch } from "../batchers/options";
import { troupeError } from "../errors/errors";
import { deploymentNameProblem, nameProblem, routeProblem } from "../names";
import { checkNesting } from "./check";
import type {
  ActorOptions,
  AutoscalingOptions,
  BatcherOptions,
  DeploymentOptions,
  FamilyOptions,
  JobOptions,
} from "./types";

export const nameSchema = textWithout(nameProblem);

const atLeast = (least: number): z.ZodNumber => {
  const error = `must be a whole number of at least ${least}`;
  return z.int({ error }).min(least, { error });
};
const limit = atLeast(-1).refine((value) => value !== 0, { error: "must be at least 1, or -1 for no limit" });
const seconds = z.number().min(0).max(2_000_000);

const environment = {
  env: z.record(z.string().regex(/^[^=\0]+$/), z.string().regex(/^[^\0]*$/)).optional(),
  envFile: z.string().min(1).optional(),
};

export const clusterName = z
  .string()
  .regex(/^[a-z][\w-]{0,39}$/i, { error: "must be a letter, and then up to 39 letters, digits, - or _" });

export const resourceFields = {
  cpus: z.number().min(0).max(1e6).optional().describe("CPUs to reserve. Default: 1 on a cluster, and none here."),
  gpus: atLeast(0).max(1000).optional().describe("GPUs to reserve. Default: 0."),
  memoryGb: z.number().min(0).max(1e6).optional().describe("GiB of memory to reserve. Default: none."),
};

const placement = {
  ...resourceFields,
  cluster: clusterName.optional().describe('One of the "clusters". Default: this machine.'),
};

const word = z.string().regex(/^[^\0]+$/, { error: "must not be empty" });

export const launchFields = {
  folder: word
    .optional()
    .describe("A folder that has one path on the nodes and here. Default: for Slurm, .troupe/; for Ray, none."),
  setup: z
    .array(word)
    .optional()
    .describe("Lines of bash that run on the node before Node does, in your working folder if the node has it."),
  passEnv: z.array(word).optional().describe("Ray: the variables of your environment that the work is to have."),
  external: z
    .array(word)
    .optional()
    .describe("Packages that are installed on the nodes, and not sent along. Default: those with native code."),
  slurm: z
    .strictObject({
      partition: word.optional().describe("The value of sbatch's --partition."),
      account: word.optional().describe("The value of sbatch's --account."),
      qos: word.optional().describe("The value of sbatch's --qos."),
      extra: z
        .array(word.startsWith("-", { error: 'must be an option of sbatch in one word, such as "--constraint=a100"' }))
        .optional()
        .describe('Further arguments for sbatch, such as "--constraint=a100".'),
    })
    .optional(),
};

const methodOptions = z.strictObject({
  group: z.string().min(1).optional(),
  readOnly: z.boolean().optional(),
  maxTaskRetries: atLeast(-1).optional(),
  retryExceptions: z.boolean().optional(),
});

/** A class's `static options` may serve for an actor or a family, so one schema takes the options of both. */
export const actorOptions = z.strictObject({
  ...environment,
  ...placement,
  name: nameSchema.optional(),
  namespace: nameSchema.optional(),
  getIfExists: z.boolean().optional(),
  lifetime: z.enum(["owned", "detached"], { error: 'must be "owned" or "detached"' }).optional(),
  durable: z.boolean().optional(),
  shared: z.boolean().optional(),
  maxRestarts: atLeast(-1).optional(),
  maxTaskRetries: atLeast(-1).optional(),
  retryExceptions: z.boolean().optional(),
  maxConcurrency: atLeast(1).optional(),
  concurrencyGroups: z.record(z.string().min(1), atLeast(1)).optional(),
  maxPendingCalls: limit.optional(),
  methods: z.record(z.string(), methodOptions).optional(),
  sleepAfterS: seconds.optional(),
}) satisfies z.ZodType<ActorOptions & FamilyOptions>;

const positive = z.number().positive().max(2_000_000);

export const autoscalingOptions = z.strictObject({
  minReplicas: atLeast(0).optional().describe("Default: 1. With 0 it stops when idle, and starts on the next request."),
  maxReplicas: atLeast(1).optional().describe("Default: 1."),
  initialReplicas: atLeast(0).optional().describe("Default: minReplicas."),
  targetOngoingRequests: positive
    .optional()
    .describe("Requests to aim for in each replica. Default: 2, or maxBatchSize."),
  upscalingFactor: positive.optional(),
  downscalingFactor: positive.optional(),
  upscaleDelayS: seconds.optional().describe("Default: 30."),
  downscaleDelayS: seconds.optional().describe("Default: 600."),
  downscaleToZeroDelayS: seconds.optional().describe("Default: downscaleDelayS."),
  metricsIntervalS: positive.optional().describe("Default: 10."),
  lookBackPeriodS: positive.optional().describe("Default: 30."),
}) satisfies z.ZodType<AutoscalingOptions>;

/** The rules that tie `numReplicas` and `autoscaling` together. */
export const oneWayToScale = z.superRefine(({ numReplicas, autoscaling }: DeploymentOptions, context) => {
  if (!autoscaling) return;
  const {
    minReplicas = 1,
    maxReplicas = numReplicas === "auto" ? 100 : 1,
    initialReplicas = minReplicas,
  } = autoscaling;
  const refuse = (message: string): void => context.addIssue({ code: "custom", path: ["autoscaling"], message });
  if (typeof numReplicas === "number") refuse('must not be set together with a number in "numReplicas"');
  else if (minReplicas > initialReplicas || initialReplicas > maxReplicas) {
    refuse(
      `must have minReplicas ≤ initialReplicas ≤ maxReplicas, but has ${minReplicas}, ${initialReplicas} and ${maxReplicas}`,
    );
  }
});

export const deploymentName = textWithout(deploymentNameProblem);
export const route = textWithout(routeProblem);
export const replicaCount = atLeast(1).max(1000);

/** What a deployment's entry in `troupe.json` has in common with the options of a call. */
export const deploymentFields = {
  ...environment,
  ...placement,
  numReplicas: z
    .union([replicaCount, z.literal("auto")], { error: 'must be a whole number from 1 to 1000, or "auto"' })
    .optional()
    .describe('Replicas to keep running; "auto" scales from 1 to 100. Default: 1.'),
  autoscaling: autoscalingOptions.optional().describe("Scales with the load, instead of numReplicas."),
  userConfig: (z.json() as z.ZodType).optional().describe("Given to reconfigure(), at start and when it changes."),
  version: z.string().min(1).optional().describe("The code version. Default: the bundle's hash."),
  maxConcurrentQueries: atLeast(1).optional().describe("Requests that one replica handles at once. Default: 100."),
  maxQueuedRequests: limit
    .optional()
    .describe("Requests that may wait in one caller; -1 for no limit. Default: 10000."),
  healthCheckPeriodS: positive.optional().describe("Default: 10."),
  healthCheckTimeoutS: positive.optional().describe("Default: 30."),
  gracefulShutdownTimeoutS: seconds.optional().describe("Time for a stopping replica to finish. Default: 20."),
  maxConstructorRetryCount: atLeast(1).optional().describe("Failed starts before giving up. Default: 20."),
};

export const deploymentOptions = z
  .strictObject({
    name: deploymentName.optional(),
    application: deploymentName.optional(),
    route: route.optional(),
    ...deploymentFields,
  })
  .check(oneWayToScale) satisfies z.ZodType<DeploymentOptions>;

export const batcherOptions = z
  .strictObject({
    batchSize: atLeast(1).describe("Rows in each batch."),
    shuffleBufferMinSize: atLeast(1).optional().describe("Shuffles, and keeps this many rows to draw from."),
    shuffleSeed: z.int({ error: "must be a whole number" }).optional().describe("Makes the shuffle repeatable."),
    maxWaitS: seconds.optional().describe("Seconds after which waiting rows go out as a short batch."),
    maxRows: atLeast(1).optional().describe("With this many rows it is full, and producers wait. Default: 1000000."),
  })
  .superRefine((options, context) => {
    const refuse = (key: string, message: string): void => context.addIssue({ code: "custom", path: [key], message });
    if (options.shuffleSeed !== undefined && options.shuffleBufferMinSize === undefined)
      refuse("shuffleSeed", 'must come with "shuffleBufferMinSize"');
    if (maxRowsOf(options) < rowsForBatch(options))
      refuse("maxRows", `must be at least ${rowsForBatch(options)}, or no batch could ever fill`);
  }) satisfies z.ZodType<BatcherOptions>;

export const jobOptions = z.strictObject({
  ...resourceFields,
  ...launchFields,
  cpus: atLeast(1).optional(),
  maxParallel: atLeast(1).optional(),
  // A timer holds a little under 25 days.
  timeoutMin: z.number().positive().max(35_000, { error: "must be at most 35,000, which is 24 days" }).optional(),
  signalDelayS: seconds.optional(),
  maxNumTimeout: atLeast(0).optional(),
  stderrToStdout: z.boolean().optional(),
  captureLocals: z.boolean().optional(),
}) satisfies z.ZodType<JobOptions>;

/** Checks outside data, and names the offending key when refusing it. `what` says where the data came from. */
export function check<Schema extends z.ZodObject>(schema: Schema, value: unknown, what: string): z.output<Schema> {
  checkNesting(value);
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  throw troupeError(
    "INVALID_ARGUMENT",
    `Invalid ${what}: ${problemsOf(schema, result.error)
      .map(({ text }) => text)
      .join("; ")}.`,
  );
}

/** Each fault as part of a sentence, with the path of the key that it concerns. */
export function problemsOf(schema: z.ZodObject, { issues }: z.ZodError): { path: PropertyKey[]; text: string }[] {
  return issues.flatMap((issue) => {
    const { path } = issue;
    if (issue.code === "unrecognized_keys")
      return issue.keys.map((key) => ({ path: [...path, key], text: unknownOption(key, keysAt(schema, path)) }));
    const message = issue.code === "invalid_key" ? (issue.issues[0]?.message ?? issue.message) : issue.message;
    const subject = path.length > 0 ? `"${path.join(".")}"` : "the value";
    if (message.endsWith("received undefined")) return { path, text: `${subject} is missing` };
    return { path, text: message.startsWith("must") ? `${subject} ${message}` : `${subject} is wrong (${message})` };
  });
}

/** Lays `overrides` over a class's own options. An option set to `undefined` overrides nothing, and `env` is merged. */
export function overlay<Options extends { env?: Record<string, string> }>(
  defaults: Options,
  overrides: Options,
): Options {
  const given = Object.entries(overrides).filter(([, value]) => (value as unknown) !== undefined);
  const merged: Options = { ...defaults, ...Object.fromEntries(given) };
  return defaults.env && overrides.env ? { ...merged, env: { ...defaults.env, ...overrides.env } } : merged;
}

/** The keys of the object schema that `path` leads to. */
function keysAt(schema: z.core.$ZodType | undefined, path: readonly PropertyKey[]): string[] {
  if (schema instanceof z.ZodOptional) return keysAt(schema.unwrap(), path);
  if (schema instanceof z.ZodRecord) return keysAt(schema.valueType, path.slice(1));
  if (schema instanceof z.ZodArray) return keysAt(schema.element, path.slice(1));
  if (!(schema instanceof z.ZodObject)) return [];
  const shape = schema.shape as Record<PropertyKey, z.ZodType | undefined>;
  return path[0] === undefined ? Object.keys(shape) : keysAt(shape[path[0]], path.slice(1));
}

function textWithout(problemOf: (text: string) => string | undefined): z.ZodString {
  return z.string({ error: "must be a string" }).superRefine((text, context) => {
    const problem = problemOf(text);
    if (problem) context.addIssue(problem);
  });
}
