import { ignore } from "../../base/deferred";
import { hasGzipName } from "../formats/file-formats";
import { fileParts } from "../formats/file-source";
import type { InputFile, PartSize } from "../formats/part";
import { isBarrier, isFileSource, type Plan } from "../plan";

const PART_SIZE: PartSize = { records: 2 ** 20, unit: 1, maxBytes: 2 ** 20 };
/** About how fast records are counted in a plain file, and how many times slower that is for each byte of a gzip file. */
const BYTES_PER_S = 100e6;
const GZIP_FACTOR = 10;
/** Counting may take this share of the time that the run takes. */
const MAX_SHARE_OF_RUN = 0.05;

/**
 * The number of rows that a run over files will have done when it ends. The share of the bytes that have been read is a
 * poor measure of progress where rows differ in length, or files in format. So a run that is slow beside the reading
 * of its files has their records counted in the background.
 */
export class RowTotal {
  /** Unknown until the count has finished. */
  rows: number | undefined;
  #isStarted = false;

  constructor(
    private readonly plan: Plan,
    private readonly files: () => readonly InputFile[],
    private readonly signal: AbortSignal,
  ) {}

  /** Starts the count, if that is cheap beside a run that takes this long. */
  countIfCheap(runS: number): void {
    if (this.#isStarted) return;
    const bytes = this.files().reduce((sum, { path, size }) => sum + size * (hasGzipName(path) ? GZIP_FACTOR : 1), 0);
    if (bytes / BYTES_PER_S > MAX_SHARE_OF_RUN * runS) return;
    this.#isStarted = true;
    // The run itself reports whatever is wrong with a file, once it gets there.
    this.#count().catch(ignore);
  }

  async #count(): Promise<void> {
    const { source, operations } = this.plan;
    // A run counts the rows that come out of its last barrier, and a step before that may drop or add any number.
    const untilLastBarrier = operations.slice(0, operations.findLastIndex(isBarrier) + 1);
    if (!isFileSource(source) || !untilLastBarrier.every(isBarrier)) return;
    const limit = Math.min(...untilLastBarrier.map((barrier) => (barrier.kind === "limit" ? barrier.rows : Infinity)));
    let rows = 0;
    for await (const { records } of fileParts(this.files(), source.options, () => PART_SIZE, ignore)) {
      this.signal.throwIfAborted();
      rows += records;
      if (rows >= limit) break;
    }
    this.rows = Math.min(rows, limit);
  }
}
