import { type Bundle, LOCAL, type ResourceRequest } from "../contracts/cluster/status";
import type { Client } from "./client";

/**
 * Resource requests. The runtime shares this machine and each cluster's allocations between requesters, and asks a
 * cluster for more allocations when the requests call for them.
 */
export class Cluster {
  /** @internal */
  constructor(private readonly client: Client) {}

  /**
   * States all that a requester needs, on a cluster of `troupe.json` or, by default, on this machine. Pipelines get what
   * such requests leave over.
   *
   * @example
   * await troupe.cluster.requestResources({ requesterId: "warm-up", resources: [{ GPU: 1 }], expireAfterS: 600, cluster: "lab" });
   */
  async requestResources(request: ResourceRequest & { cluster?: string }): Promise<void> {
    await this.client.control.request("cluster.request", { ...request, cluster: request.cluster ?? LOCAL, reason: "" });
  }

  /** Withdraws a requester's request. Does nothing if the requester has none. */
  async cancelRequest(requesterId: string): Promise<void> {
    await this.client.control.request("cluster.cancel", { id: requesterId });
  }

  /** What a requester has been given so far, of which each item lies on one node. Empty for an unknown requester. */
  getAllocatedResources(requesterId: string): Promise<Bundle[]> {
    return this.client.control.request("cluster.get", { id: requesterId });
  }
}
