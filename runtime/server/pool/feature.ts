import { ignore } from "../../base/deferred";
import type { poolMethods } from "../../contracts/pool/methods";
import type { Feature } from "../feature";
import type { Services } from "../services";
import { PoolLeases } from "./pool-leases";

/** The workers that callers lease for their parallel functions and pipeline stages. */
export function poolFeature(services: Services): Feature<typeof poolMethods> {
  const leases = new PoolLeases(services);
  return {
    handlers: {
      "pool.freeze": ({ target }, session) => leases.freeze(target, session),
      "pool.checkOptions": ignore,
      "pool.lease": (request, session) => leases.lease(request, session),
      "pool.release": (request) => leases.release(request),
    },
    bundlesInUse: () => leases.bundlesInUse(),
  };
}
