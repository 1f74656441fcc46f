export { Batcher } from "./batcher";
export type { BatcherInterface, Block } from "./blocks";
export { ShufflingBatcher, type ShufflingBatcherOptions } from "./shuffling-batcher";
