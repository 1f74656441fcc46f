import type { BatcherInfo } from "../../contracts/batchers/status";
import type { BatcherOptions } from "../../contracts/options/types";
import { invocationOf } from "../../rpc/invoke";
import type { Client } from "../client";
import { refuseWhileLoading } from "../loaded-modules";
import { NamedBatcher } from "./named-batcher";

/** Named batchers: durable queues of rows that come out in batches. */
export class Batchers {
  /** @internal */
  constructor(private readonly client: Client) {}

  /**
   * Creates a batcher, or gives the existing one if its options are equal. Only `maxDeliveries` may differ, and is
   * then changed.
   *
   * @example
   * const clicks = await troupe.batchers.create("clicks", { batchSize: 256 });
   * await clicks.add(rows);
   * for await (const batch of clicks) await save(batch);
   */
  async create<Row = unknown>(name: string, options: BatcherOptions): Promise<NamedBatcher<Row>> {
    refuseWhileLoading("create a batcher");
    const { id } = await this.client.control.request("batchers.create", { name, options });
    return this.#batcher(name, id);
  }

  async get<Row = unknown>(name: string): Promise<NamedBatcher<Row>> {
    const { id } = await this.client.control.request("batchers.get", { name });
    return this.#batcher(name, id);
  }

  list(): Promise<BatcherInfo[]> {
    return this.client.control.request("batchers.list", {});
  }

  /** Removes the batcher together with the rows that it still holds. */
  async delete(name: string): Promise<void> {
    await this.client.control.request("batchers.delete", { name });
  }

  #batcher<Row>(name: string, id: string): NamedBatcher<Row> {
    // The batcher of an earlier runtime would leave `peek`, `failed` and their kin unanswered for ever.
    const refuseEarlierRuntime = (): Promise<void> =>
      this.client.control.refuseEarlierRuntime("peek into a batcher or set batches aside");
    return new NamedBatcher(name, invocationOf(this.client.linkTo(id)), refuseEarlierRuntime);
  }
}
