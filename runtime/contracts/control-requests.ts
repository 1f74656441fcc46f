import * as z from "zod";
import { pipelineInfo } from "./data/methods";
import { replicaCount } from "./deployments/options";
import { nameSchema } from "./options/common";

const target = z.object({ file: z.string().min(1), exportName: z.string().min(1) });
/** Options are checked later, by the schema of their own kind, which gives better messages. */
const work = { target, args: z.base64(), options: z.unknown() };
const byId = z.object({ id: z.string() });
const byName = z.object({ name: nameSchema });
const actor = z.union([byId, z.object({ name: z.string(), namespace: z.string() })]);
const environment = { cwd: z.string(), env: z.record(z.string(), z.string()) };
const deployment = z.object({ application: z.string(), deployment: z.string() });
const byWatch = z.object({ watch: z.string() });
const codeVersion = z.enum(["current", "frozen"]);
const failure = z.union([
  byId.extend({ kind: z.literal("job") }),
  byId.extend({ kind: z.literal("request") }),
  z.object({ kind: z.literal("row"), id: pipelineInfo.shape.id, index: z.int().min(0) }),
]);
const resourceName = z
  .string()
  .regex(/^(?!(cpus?|gpus?|memoryGb)$)./, { error: 'must be written "CPU", "GPU" or "memory", which is in bytes' });
const bundle = z.record(resourceName, z.number().min(0));
const bundles = z.array(bundle).max(100_000).readonly();
const priority = z.enum(["LOW", "MEDIUM", "HIGH"], { error: 'must be "LOW", "MEDIUM" or "HIGH"' });
const nodePool = { cluster: z.string() };
const tokens = z.record(z.string(), z.string());
const nothing = z.object({});

/** The parameters of every control request. Only the runtime loads these schemas; clients import their types. */
export const requestSchemas = {
  hello: z.object({
    protocol: z.int(),
    role: z.enum(["editor", "program", "worker"]),
    pid: z.int().optional(),
    debugWatch: z.string().optional(),
    /** The tokens for clusters in the client's environment. */
    tokens: tokens.optional(),
  }),
  "runtime.stop": nothing,
  "status.get": nothing,
  "status.subscribe": nothing,
  "dashboard.get": z.object({ sinceMs: z.number() }),
  "logs.find": byName.extend({ namespace: nameSchema.optional() }),

  "actors.spawn": z.object({ ...work, namespace: nameSchema }),
  "actors.family": z.object({ target, options: z.unknown() }),
  "actors.get": byName.extend({ namespace: nameSchema }),
  "actors.list": nothing,
  "actors.name": byId.extend({ name: nameSchema, namespace: nameSchema }),
  "actors.kill": z.object({ actor, noRestart: z.boolean() }),
  "actors.reload": z.object({ actor }),
  "actors.reset": z.object({ actor }),
  "actors.locate": byId.extend({ callerPid: z.int().optional() }),
  "actors.fate": byId.extend({ incarnation: z.string() }),

  "pool.freeze": z.object({ target }),
  "pool.lease": z.object({
    ...environment,
    id: z.string().regex(/^[\w-]{8,40}$/),
    maxMemoryMb: z.number().positive(),
    onlyIfFree: z.boolean(),
    /** For a stage's worker that is on a cluster, or that holds GPUs or memory. */
    place: z.object({ ...nodePool, needs: bundle }).optional(),
  }),
  "pool.release": byId.extend({ isOrderly: z.boolean().optional() }),

  "deployments.deploy": z.object(work),
  "deployments.status": byName,
  "deployments.redeploy": byName.extend({ deployment: z.string().optional() }),
  "deployments.scale": deployment.extend({ numReplicas: replicaCount }),
  "deployments.sources": nothing,
  "deployments.find": byName.extend({ application: z.string().optional(), near: z.string().optional() }),
  "deployments.settled": byName.extend({ deployment: z.string().optional() }),
  "deployments.delete": byName,
  "deployments.routes": deployment.extend({ after: z.string() }),
  "deployments.queued": deployment.extend({ queued: z.int().min(0) }),
  "config.apply": nothing,

  "batchers.create": byName.extend({ options: z.unknown() }),
  "batchers.get": byName,
  "batchers.list": nothing,
  "batchers.delete": byName,
  "pipelines.report": pipelineInfo,
  "pipelines.cancel": byId,
  "pipelines.remove": byId,

  "jobs.submit": z.object({
    /** `labels` has a few words on each argument, and `surroundings` is an index of the list below. */
    jobs: z
      .array(z.object({ target, args: z.base64(), labels: z.array(z.string().max(500)), surroundings: z.int().min(0) }))
      .min(1),
    surroundings: z.array(z.object(environment)),
    options: z.unknown(),
    isArray: z.boolean(),
    cluster: z.string().optional(),
    debugWatch: z.string().optional(),
  }),
  "jobs.rerun": byId.extend({ failed: z.boolean(), code: codeVersion }),
  "jobs.debug": byWatch.extend({ failure, code: codeVersion }),
  "jobs.hasChanged": z.object({ failure }),
  "jobs.parameters": byId,
  "jobs.get": byId,
  "jobs.list": byId.partial(),
  "jobs.wait": byId.extend({ waiterPid: z.int() }),
  "jobs.poll": byId.extend({ waiterPid: z.int() }),
  "jobs.cancel": byId,
  "jobs.delete": byId,

  "cluster.request": z.strictObject({
    ...nodePool,
    requesterId: nameSchema,
    resources: bundles,
    expireAfterS: z.number().positive(),
    requestRemaining: z.boolean().optional(),
    priority: priority.optional(),
    /** Why it asks, as the end of a sentence. */
    reason: z.string().max(500),
  }),
  "cluster.cancel": byId,
  "cluster.get": byId,
  "cluster.requestTasks": byId.extend({ ...nodePool, bundles, reason: z.string().max(500) }),
  "cluster.admit": z.object({ ...nodePool, stages: z.array(z.object({ subject: z.string(), needs: bundle })) }),
  "cluster.watch": z.object({
    ...nodePool,
    /** `cpus` is the most that it could use, and `stages` is what one worker of each needs. */
    pipeline: byId.extend({ priority, cpus: z.number().min(0), stages: bundles }),
    /** The view that the driver has, as JSON. */
    after: z.string(),
  }),
  "cluster.leave": byId,
  "cluster.list": nothing,
  "cluster.setTokens": z.object({ tokens }),
  "cluster.examine": nothing,

  "debug.begin": byWatch.extend({
    subject: z.discriminatedUnion("kind", [
      z.object({ kind: z.literal("program") }),
      byId.extend({ kind: z.literal("actor") }),
      deployment.partial({ deployment: true }).extend({ kind: z.literal("replicas") }),
    ]),
  }),
  "debug.next": byWatch,
  "debug.ready": byWatch.extend({ pid: z.int() }),
  "debug.left": byWatch.extend({ pid: z.int() }),
  "debug.end": byWatch,
};

export const requestEnvelope = z.object({ id: z.int(), method: z.string(), params: z.unknown() });

export type Method = keyof typeof requestSchemas;
export type Params<M extends Method> = z.output<(typeof requestSchemas)[M]>;

/** An actor by its id, or by its name. */
export type ActorSelector = z.output<typeof actor>;
