import * as z from "zod/mini";
import { actorMethods } from "./actors/methods";
import { batcherMethods } from "./batchers/methods";
import { clusterMethods } from "./cluster/methods";
import { dashboardMethods } from "./dashboard/methods";
import { pipelineMethods } from "./data/methods";
import { debugMethods } from "./debug/methods";
import { deploymentMethods } from "./deployments/methods";
import type { WireError } from "./errors/wire-error";
import { jobMethods } from "./jobs/methods";
import { poolMethods } from "./pool/methods";
import { runtimeMethods } from "./runtime";
import { scheduleMethods } from "./schedules/methods";
import type { Status } from "./status";
import { valueMethods } from "./values/methods";

/** Every request that a client can send to the runtime, by its name on the wire. */
export const controlMethods = {
  ...runtimeMethods,
  ...actorMethods,
  ...poolMethods,
  ...valueMethods,
  ...deploymentMethods,
  ...batcherMethods,
  ...pipelineMethods,
  ...jobMethods,
  ...scheduleMethods,
  ...clusterMethods,
  ...debugMethods,
  ...dashboardMethods,
};

export type Method = keyof typeof controlMethods;
export type Params<M extends Method> = z.output<(typeof controlMethods)[M]["params"]>;
export type Result<M extends Method> = Required<(typeof controlMethods)[M]["result"]>["type"];

/**
 * The requests that are carried out even if their client has gone before the runtime reads them. Each only winds up
 * something of that client's own. Any other such request is dropped, since its caller has seen it fail or has given it up.
 */
export const PARTING_METHODS: ReadonlySet<string> = new Set<Method>([
  "pipelines.report",
  "pool.release",
  "values.release",
  "cluster.cancel",
  "cluster.leave",
  "debug.end",
]);

/** What a client sends. */
export const requestEnvelope = z.object({ id: z.int(), method: z.string(), params: z.unknown() });

/**
 * What the runtime sends. After `stopping`, a request that the runtime leaves unanswered was not carried out. The last
 * message of a stop repeats `stopping`, with a sentence for each thing that the stop has cut short.
 */
export type ServerMessage =
  | { readonly id: number; readonly result: unknown }
  | { readonly id: number; readonly error: WireError }
  | { readonly event: "status"; readonly status: Status }
  | { readonly event: "stopping"; readonly warnings?: readonly string[] };
