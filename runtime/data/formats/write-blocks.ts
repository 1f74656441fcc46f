import type { OutputFormat } from "./file-formats";
import type { EncodedBlock, FormatWriter } from "./format-writer";
import { FORMATS } from "./formats";
import { type ColumnShape, merged } from "./parquet/column-shape";

/** Throws what is wrong with a row that the format cannot hold. */
export function encodeBlock(rows: readonly unknown[], format: OutputFormat): EncodedBlock {
  return writerOf(format).encode(rows, format);
}

/** The shape of a file that holds the blocks so far and one more. Throws a `TypeError` if no file could. */
export function combinedShape(before: ColumnShape, { shape }: Pick<EncodedBlock, "shape">): ColumnShape {
  return merged(before, shape, "");
}

/** Whether the blocks, one after another, are the file already. */
export function isFileOfBlocks(format: OutputFormat): boolean {
  return writerOf(format).isFileOfBlocks?.(format) ?? false;
}

/** Makes the file from all of its blocks. `shape` is their combined shape. */
export function assembleFile(
  path: string,
  format: OutputFormat,
  shape: ColumnShape,
  blocks: AsyncIterable<EncodedBlock>,
): Promise<void> {
  return writerOf(format).assemble(path, format, shape, blocks);
}

function writerOf({ kind }: OutputFormat): FormatWriter<OutputFormat> {
  return FORMATS[kind].writer;
}
