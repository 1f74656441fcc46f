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
   * Creates a batcher, or gives the existing one if its options are equal.
   *
   * @example
   * const clicks = await troupe.batchers.create("clicks", { batchSize: 256 });
   * await clicks.add(rows);
   * for await (const batch of clicks) await save(batch);
   */
  async create<Row = unknown>(name: string, options: BatcherOptions): Promise<NamedBatcher<Row>> {
    refuseWhileLoading("create a batcher");
    const { id } = await this.client.control.request("batchers.create", { name, options });
    return new NamedBatcher(name, invocationOf(this.client.linkTo(id)));
  }

  async get<Row = unknown>(name: string): Promise<NamedBatcher<Row>> {
    const { id } = await this.client.control.request("batchers.get", { name });
    return new NamedBatcher(name, invocationOf(this.client.linkTo(id)));
  }

  list(): Promise<BatcherInfo[]> {
    return this.client.control.request("batchers.list", {});
  }

  /** Removes the batcher together with the rows that it still holds. */
  async delete(name: string): Promise<void> {
    await this.client.control.request("batchers.delete", { name });
  }
}
