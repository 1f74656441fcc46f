import * as z from "zod/mini";
import { method, nothing, returns } from "../method";
import { byId, callerEnvironment, resources, targetRef } from "../params";
import type { ActorLocation } from "../routing";
import type { CodeRef } from "../target";

const lease = z.extend(callerEnvironment, {
  id: z.string().check(z.regex(/^[\w-]{8,40}$/)),
  maxMemoryMb: z.number().check(z.positive()),
  onlyIfFree: z.boolean(),
  /** The variables of an `envFile`. They are laid over `env`, reach any cluster, and all count as secrets. */
  fileEnv: z.optional(callerEnvironment.shape.env),
  /** For a stage's worker that is on a cluster, or that holds GPUs or memory. */
  place: z.optional(z.object({ cluster: z.string(), needs: resources })),
});

export const poolMethods = {
  /** Bundles a target. The runtime keeps the bundle for as long as the caller runs. */
  "pool.freeze": method({ params: z.object({ target: targetRef }), result: returns<CodeRef>(), idempotent: true }),
  /** Succeeds if the runtime's workers know these options. A worker of the first release would ignore them. */
  "pool.checkOptions": method({ params: z.object({ names: z.array(z.string()) }), result: nothing, idempotent: true }),
  /** Gives the caller a worker of its own, or `null` if `onlyIfFree` is set and no CPU is free. */
  "pool.lease": method({ params: lease, result: returns<ActorLocation | null>(), idempotent: true }),
  "pool.release": method({
    params: z.extend(byId, { isOrderly: z.optional(z.boolean()) }),
    result: nothing,
    idempotent: false,
  }),
};
