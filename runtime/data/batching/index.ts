export type { ShufflingBatcherOptions } from "../../contracts/options/types";
export { Batcher } from "./batcher";
export type { BatcherInterface, Block } from "./blocks";
export { ShufflingBatcher } from "./shuffling-batcher";
