import * as z from "zod";
import { troupeError } from "./errors";
import { deploymentNameProblem, nameProblem, routeProblem } from "./names";
import { unknownOption } from "./nearest";
import type { ActorOptions, BatcherOptions, DeploymentOptions, FamilyOptions, JobOptions } from "./options";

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

const methodOptions = z.strictObject({
  group: z.string().min(1).optional(),
  readOnly: z.boolean().optional(),
  maxTaskRetries: atLeast(-1).optional(),
  retryExceptions: z.boolean().optional(),
});

/** A class's `static options` may serve for an actor or a family, so one schema takes the options of both. */
export const actorOptions = z.strictObject({
  ...environment,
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

export const deploymentOptions = z.strictObject({
  ...environment,
  name: textWithout(deploymentNameProblem).optional(),
  route: textWithout(routeProblem).optional(),
  numReplicas: atLeast(1).max(1000).optional(),
  maxConcurrentQueries: atLeast(1).optional(),
  maxQueuedRequests: limit.optional(),
  gracefulShutdownTimeoutS: seconds.optional(),
  maxConstructorRetryCount: atLeast(1).optional(),
}) satisfies z.ZodType<DeploymentOptions>;

export const batcherOptions = z.strictObject({
  batchSize: atLeast(1),
}) satisfies z.ZodType<BatcherOptions>;

export const jobOptions = z.strictObject({
  cpus: atLeast(1).optional(),
}) satisfies z.ZodType<JobOptions>;

/** Checks outside data, and names the offending key when refusing it. `what` says where the data came from. */
export function check<Schema extends z.ZodObject>(schema: Schema, value: unknown, what: string): z.output<Schema> {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const problems = result.error.issues.flatMap((issue) => {
    if (issue.code === "unrecognized_keys")
      return issue.keys.map((key) => unknownOption(key, keysAt(schema, issue.path)));
    const subject = issue.path.length > 0 ? `"${issue.path.join(".")}"` : "the value";
    return issue.message.startsWith("must") ? `${subject} ${issue.message}` : `${subject} is wrong (${issue.message})`;
  });
  throw troupeError("INVALID_ARGUMENT", `Invalid ${what}: ${problems.join("; ")}.`);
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
