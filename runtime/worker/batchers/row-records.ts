// The records of the files that hold a batcher's rows. This is a stored format, which later releases must go on reading.

import { messageOf } from "../../base/thrown";
import { troupeError } from "../../contracts/errors/errors";
import { type ReviveHandle, ValueReader } from "../../contracts/values/value-reader";
import { Tag } from "../../contracts/values/value-tags";
import { encodeValue } from "../../contracts/values/value-writer";
import type { Runs } from "./runs";

/** A record begins with an encoded list of these. Of format 1 are all but `block`, and only `finish` is still written. */
export type RowChange =
  /** The rows follow this list, as encoded lists of their own. So a file is replayed without decoding any row. */
  | ["block", firstRow: number, count: number]
  | ["finish", runs: Runs]
  /** Its rows are numbered from 0, in the order in which the file adds them. */
  | ["add", rows: unknown[]]
  /** Removes the oldest rows. */
  | ["take", count: number]
  | ["done"];

/** The rows of one call of `add`. */
export interface EncodedRows {
  readonly count: number;
  readonly bytes: Uint8Array;
}

export function encodeRows(rows: readonly unknown[]): EncodedRows {
  return { count: rows.length, bytes: encodeValue(rows, "rows") };
}

export function blockRecord(changes: RowChange[], lists: readonly EncodedRows[]): Uint8Array {
  return Buffer.concat([encodeValue(changes, "rows"), ...lists.map(({ bytes }) => bytes)]);
}

export function changesIn(record: Buffer, path: string): RowChange[] {
  try {
    return new ValueReader(record).root(undefined) as RowChange[];
  } catch (error) {
    // Rows that this Node cannot decode are set aside when their turn comes. Until then, only their number matters.
    const count = countOfSoleAdd(record);
    if (count !== undefined) return [["add", new Array<unknown>(count)]];
    const message = `${path} holds rows that cannot be read: ${messageOf(error)} Start Troupe with the Node that stored them, or delete the batcher.`;
    throw troupeError("STATE_DAMAGED", message);
  }
}

export function rowsIn(record: Buffer, revive: ReviveHandle): unknown[] {
  const reader = new ValueReader(record);
  const changes = reader.root(revive) as RowChange[];
  const lists = changes.filter((change) => change[0] === "add").map(([, rows]) => rows);
  while (reader.remaining > 0) lists.push(reader.root(revive) as unknown[]);
  // Spreading keeps the place of a hole in a list, which `flat` would not.
  return lists.length === 1 ? (lists[0] as unknown[]) : lists.flatMap((rows) => [...rows]);
}

/** How many rows a record of the form `[["add", rows]]` has. */
function countOfSoleAdd(record: Buffer): number | undefined {
  const reader = new ValueReader(record);
  const arrayLength = (): number | undefined => (reader.byte() === Tag.array ? reader.varint() : undefined);
  const isSoleAdd = arrayLength() === 1 && arrayLength() === 2 && reader.root(undefined) === "add";
  return isSoleAdd ? arrayLength() : undefined;
}
