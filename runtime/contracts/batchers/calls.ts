import type { LeasedBatch } from "../worker";
import type { FailedBatchInfo } from "./status";

/** How many rows `peek` shows by default. */
export const PEEK_ROWS = 10;

/**
 * The calls that a named batcher's host takes. The SDK may be of another release, so arguments are only ever added.
 *
 * Rows that are too many bytes for one answer come in pieces. The caller asks for each piece in turn, so neither side
 * holds more than one piece in addition to the rows themselves.
 */
export interface BatcherCalls {
  add(rows: readonly unknown[]): undefined;
  done(): undefined;
  /** Without `inPieces`, the answer holds the whole batch. */
  take(wait: boolean, inPieces?: boolean): FirstPiece | null;
  /** The next rows of a batch, or `null` if the lease is over. */
  leasedRows(lease: string, from: number): unknown[] | null;
  finish(lease: string): undefined;
  release(lease: string, isCounted?: boolean): undefined;
  /** Rows from the one with the number `from`. An answer with no rows is the end. */
  peek(from: number, limit: number): { readonly rows: unknown[]; readonly next: number };
  failed(): FailedBatchInfo[];
  /** The next rows of a batch that is set aside: none if they cannot be read, and `null` if it is no longer set aside. */
  failedRows(id: string, from: number): unknown[] | null;
  /** Both give the number of batches. Without `ids`, they concern all batches that are set aside. */
  requeue(ids?: readonly string[]): number;
  discard(ids?: readonly string[]): number;
}

export interface FirstPiece extends LeasedBatch {
  /** How many rows the whole batch has, if that is more than `rows` holds. */
  readonly rowCount?: number;
}
