import { existsSync, rmSync } from "node:fs";
import type { Clock } from "../../base/clock";
import { isDiskFull } from "../../base/system-errors";
import type { ReviveHandle } from "../../contracts/values/value-reader";
import type { DiskReserve } from "../../storage/disk-reserve";
import type { Block } from "./block";
import { numbersOfFiles } from "./numbered-files";
import type { EncodedRows } from "./row-records";
import { firstEndingAfter, forEachRun, type Runs } from "./runs";
import { Segment } from "./segment";

/** A segment is full at a sixteenth of what the batcher holds, within these bounds. */
const MIN_SEGMENT_BYTES = 512 * 1024;
const MAX_SEGMENT_BYTES = 64 * 1024 ** 2;
/** While the disk has room, no file is rewritten for less waste than this. */
const TOLERATED_WASTE_BYTES = 1024 ** 2;
/** Rewriting a file for less than this may not free a single block of the disk. */
const MIN_GAIN_BYTES = 8 * 1024;

/**
 * The files that hold a batcher's rows: `path`, and then `<path>.<number of its first row>`. Rows are added to the last.
 * A file is deleted once all of its rows are finished, so their room comes back even on a disk that has none for a copy.
 */
export class Segments {
  all: Segment[] = [];
  /** Segments whose rewrite has failed, and is not worth trying at each finish. */
  readonly #postponed = new Set<Segment>();

  constructor(
    private readonly path: string,
    private readonly revive: ReviveHandle,
    private readonly clock: Clock,
  ) {
    const firstRows = numbersOfFiles(path);
    if (existsSync(path)) firstRows.unshift(0);
    for (const firstRow of firstRows) {
      // A kill during a rewrite leaves this behind.
      rmSync(`${this.#pathOf(firstRow)}.tmp`, { force: true });
      this.begin(firstRow).close();
    }
  }

  get bytes(): number {
    return this.all.reduce((sum, { size }) => sum + size, 0);
  }

  get endRow(): number {
    return this.all.at(-1)?.endRow ?? 0;
  }

  /** Opens the segment that begins with this row, as the last. */
  begin(firstRow: number): Segment {
    this.all.at(-1)?.close();
    const segment = new Segment(this.#pathOf(firstRow), firstRow, this.clock.monotonicMs());
    this.all.push(segment);
    return segment;
  }

  add(firstRow: number, lists: readonly EncodedRows[]): Block {
    const last = this.all.at(-1);
    const segment = last && !this.#isFull(last) ? last : this.begin(firstRow);
    return segment.add(firstRow, lists, this.clock.monotonicMs());
  }

  /** Visits those of the rows that are still on disk, in the order of `runs`. */
  forEachRow(runs: Runs, visit: (block: Block, index: number) => void): void {
    forEachRun(runs, (first, end) => {
      for (let position = firstEndingAfter(this.all, first); position < this.all.length; position++) {
        const segment = this.all[position] as Segment;
        segment.forEachRow(first, end, visit);
        if (segment.endRow >= end) return;
      }
    });
  }

  /** The blocks from the one that holds `row`. */
  *blocksFrom(row: number): Generator<Block, void> {
    for (const { blocks } of this.all.slice(firstEndingAfter(this.all, row))) {
      for (let position = firstEndingAfter(blocks, row); position < blocks.length; position++) {
        yield blocks[position] as Block;
      }
    }
  }

  /** Deletes the files whose rows are all finished. A small last file is kept for more rows, unless `alsoLast` is set. */
  removeFinished(alsoLast: boolean): void {
    const last = this.all.at(-1);
    for (const segment of this.all.filter(({ unfinished, size }) => unfinished === 0 && size > 0)) {
      if (segment === last && !alsoLast && segment.size < MIN_SEGMENT_BYTES) continue;
      segment.remove();
      this.all = this.all.filter((other) => other !== segment);
    }
  }

  /**
   * Rewrites the files that a few rows keep alive, as those of a shuffle or of a batch that is set aside do. On a disk
   * that is short of room, the caller gives a `reserve` to draw on, and less waste is tolerated.
   */
  compact(reserve: DiskReserve | undefined): void {
    const liveBytes = this.all.reduce((sum, segment) => sum + segment.liveBytes, 0);
    if (!reserve && this.bytes < TOLERATED_WASTE_BYTES + 3 * liveBytes) return;
    const isWasteful = (segment: Segment): boolean =>
      segment.unfinished > 0 && segment.size >= MIN_GAIN_BYTES + (reserve ? 2 : 4) * segment.liveBytes;
    // The room that a small copy frees may be what a larger one needs.
    for (const segment of this.all.filter(isWasteful).sort((a, b) => a.liveBytes - b.liveBytes)) {
      if (this.#postponed.has(segment)) continue;
      try {
        if (segment.liveBytes < (reserve?.size ?? 0)) reserve?.release();
        segment.compact(this.revive);
      } catch (error) {
        // Nothing is lost: the file stays as it was, only longer than it need be.
        this.#postponed.add(segment);
        if (isDiskFull(error)) return;
      }
    }
  }

  /** Lets `compact` try again where it has failed. */
  forgetFailures(): void {
    this.#postponed.clear();
  }

  close(): void {
    for (const segment of this.all) segment.close();
  }

  #isFull({ size }: Segment): boolean {
    return size >= MIN_SEGMENT_BYTES && size >= Math.min(MAX_SEGMENT_BYTES, this.bytes / 16);
  }

  #pathOf(firstRow: number): string {
    return firstRow === 0 ? this.path : `${this.path}.${firstRow}`;
  }
}
