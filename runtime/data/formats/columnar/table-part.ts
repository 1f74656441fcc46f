import type { Part, PartSize, TableContent } from "../part";

/** A columnar file is rewritten whole when any of it changes, so in the digest its size and time stand for its content. */
export function tablePart(content: TableContent, recut: PartSize, progress: number): Part {
  const { file, options, firstRow, rows } = content;
  const digest = (): string =>
    JSON.stringify([file.name, file.size, file.modifiedMs, firstRow, rows, options.types, options.timestamps]);
  return { content, records: rows, recut, progress, digest };
}

/** How many of the `rowsLeft` make the next part. The size of a row is taken from the whole that they belong to. */
export function rowsInPart(size: PartSize, rowsLeft: number, whole: { rows: number; bytes: number }): number {
  const fitting = Math.ceil((size.maxBytes * whole.rows) / (whole.bytes || 1));
  const inWholeUnits = Math.max(size.unit, fitting - (fitting % size.unit));
  return Math.min(rowsLeft, size.records, inWholeUnits);
}
