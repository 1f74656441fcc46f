import * as z from "zod/mini";
import { method, noParams, nothing, returns } from "../method";
import { nameSchema } from "../options/schemas";
import { byId, resources, tokens } from "../params";
import { priority } from "./options";
import type { Resources } from "./resources";
import type { Check, ClusterInfo, NodePoolView } from "./status";

const resourceList = z.readonly(z.array(resources).check(z.maxLength(100_000)));

/** Why the resources are wanted, as the end of a sentence. */
const reason = z.string().check(z.maxLength(500));

const resourceRequest = z.strictObject({
  cluster: z.string(),
  requesterId: nameSchema,
  resources: resourceList,
  expireAfterS: z.number().check(z.positive()),
  requestRemaining: z.optional(z.boolean()),
  priority: z.optional(priority),
  reason,
});

const watchedPipeline = z.extend(byId, {
  priority,
  /** The most CPUs that the pipeline could use. */
  cpus: z.number().check(z.gte(0)),
  /** What one worker of each stage needs. */
  stages: resourceList,
});

export const clusterMethods = {
  "cluster.request": method({ params: resourceRequest, result: nothing, idempotent: false }),
  "cluster.cancel": method({ params: byId, result: nothing, idempotent: true }),
  /** What the coordinator has allocated to a requester. */
  "cluster.get": method({ params: byId, result: returns<Resources[]>(), idempotent: true }),
  /** The request of a pipeline under autoscaler V1. On the wire, `bundles` is the released name for its amounts. */
  "cluster.requestTasks": method({
    params: z.extend(byId, { cluster: z.string(), bundles: resourceList, reason }),
    result: nothing,
    idempotent: false,
  }),
  /** Rejects if a pipeline's stages could never all have a worker at once. */
  "cluster.admit": method({
    params: z.object({ cluster: z.string(), stages: z.array(z.object({ subject: z.string(), needs: resources })) }),
    result: nothing,
    idempotent: false,
  }),
  /** Waits until the pipeline's view of its nodes differs from `after`, which is the last view as JSON. */
  "cluster.watch": method({
    params: z.object({ cluster: z.string(), pipeline: watchedPipeline, after: z.string() }),
    result: returns<NodePoolView>(),
    idempotent: false,
  }),
  /** Says that a pipeline has ended, which ends its requests. */
  "cluster.leave": method({ params: byId, result: nothing, idempotent: false }),
  /** Asks each engine for its nodes before it answers. */
  "cluster.list": method({ params: noParams, result: returns<ClusterInfo[]>(), idempotent: true }),
  "cluster.setTokens": method({ params: z.object({ tokens }), result: nothing, idempotent: false }),
  /** Tests each cluster, for `troupe doctor`. */
  "cluster.examine": method({ params: noParams, result: returns<Check[]>(), idempotent: false }),
};
