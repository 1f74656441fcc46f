import type { Resources } from "../contracts/cluster/resources";
import { LOCAL, type ResourceRequest } from "../contracts/cluster/status";
import type { Client } from "./client";

/** The coordinator, which shares out this machine and each cluster's allocations, and has clusters grow to meet requests. */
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

  /** It has no effect on a request that is not there. */
  async cancelRequest(requesterId: string): Promise<void> {
    await this.client.control.request("cluster.cancel", { id: requesterId });
  }

  /** The bundles that it has been given; none for an unknown requester. */
  getAllocatedResources(requesterId: string): Promise<Resources[]> {
    return this.client.control.request("cluster.get", { id: requesterId });
  }
}
