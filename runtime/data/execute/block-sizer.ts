import type { Wanted } from "../formats/part";
import type { TaskResult } from "./task";

/** A block is what is redone after a crash and what a rerun repeats, so it should be short; but not all overhead. */
const TARGET_MS = 250;
const MAX_RECORDS = 4096;
const MAX_FILE_BYTES = 2 ** 20;
const MAX_MEMORY_BYTES = 8 * 2 ** 20;
const GROWTH = 8;
/** Where any block is slow to read, as in a large Parquet row group, blocks grow until that is a small share. */
const WORK_PER_READING = 3;

/** Fits the size of blocks to how long their rows take and how much memory, beginning with one batch. */
export class BlockSizer {
  /** The most memory that one record has lately come to take, at any stage. */
  bytesPerRecord = 0;
  #byTime: number;
  #tried: number;

  constructor(private readonly unit: number) {
    this.#byTime = this.#tried = unit;
  }

  learn(records: number, { elapsedMs, readMs, peakBytes }: TaskResult): void {
    if (records === 0) return;
    this.#tried = Math.max(this.#tried, GROWTH * records);
    this.#byTime = (records * Math.max(TARGET_MS, WORK_PER_READING * readMs)) / Math.max(elapsedMs - readMs, 0.01);
    this.bytesPerRecord = Math.max(peakBytes / records, this.bytesPerRecord / 2);
  }

  /** `shareBytes` is one block's share of the memory budget, and `factor` stretches the usual limits. */
  wanted(shareBytes: number, factor = 1): Wanted {
    const { unit } = this;
    const byMemory = Math.min(shareBytes, factor * MAX_MEMORY_BYTES) / (this.bytesPerRecord || 1);
    const records = Math.min(this.#byTime, this.#tried, byMemory, factor * MAX_RECORDS);
    return {
      unit,
      records: unit * (Math.floor(records / unit) || 1),
      maxBytes: Math.min(shareBytes, factor * MAX_FILE_BYTES),
    };
  }
}
