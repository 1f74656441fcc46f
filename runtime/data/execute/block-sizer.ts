import type { PartSize } from "../formats/part";
import type { TaskResult } from "./task";

/** A block is redone after a crash and repeated by a rerun, so it should be short; but not so short that it is all overhead. */
const TARGET_MS = 250;
const MAX_RECORDS = 4096;
const MAX_FILE_BYTES = 2 ** 20;
const MAX_MEMORY_BYTES = 8 * 2 ** 20;
/** A block has at most this many times the records of the largest block that has finished. */
const MAX_GROWTH = 8;
/** Where any block is slow to read, as in a large Parquet row group, blocks grow until the work is this many times that. */
const WORK_PER_READING = 3;

/** Fits the size of blocks to the time and the memory that their rows take. The first block is a single batch. */
export class BlockSizer {
  /** The most memory that one record has lately come to take, at any stage. */
  bytesPerRecord = 0;
  #recordsByTime: number;
  #recordsByGrowth: number;

  /** Every size is a multiple of `batchSize`, so that only the last batch of a file is short. */
  constructor(private readonly batchSize: number) {
    this.#recordsByTime = batchSize;
    this.#recordsByGrowth = batchSize;
  }

  learn(records: number, { elapsedMs, readMs, peakBytes }: TaskResult): void {
    if (records === 0) return;
    const targetMs = Math.max(TARGET_MS, WORK_PER_READING * readMs);
    const workMs = Math.max(elapsedMs - readMs, 0.01);
    this.#recordsByTime = (records * targetMs) / workMs;
    this.#recordsByGrowth = Math.max(this.#recordsByGrowth, MAX_GROWTH * records);
    this.bytesPerRecord = Math.max(peakBytes / records, this.bytesPerRecord / 2);
  }

  /** `shareBytes` is one block's share of the memory budget, and `factor` stretches the usual limits. */
  nextSize(shareBytes: number, factor = 1): PartSize {
    const { batchSize } = this;
    const recordsByMemory = Math.min(shareBytes, factor * MAX_MEMORY_BYTES) / (this.bytesPerRecord || 1);
    const records = Math.min(this.#recordsByTime, this.#recordsByGrowth, recordsByMemory, factor * MAX_RECORDS);
    const batches = Math.floor(records / batchSize) || 1;
    return { unit: batchSize, records: batches * batchSize, maxBytes: Math.min(shareBytes, factor * MAX_FILE_BYTES) };
  }
}
