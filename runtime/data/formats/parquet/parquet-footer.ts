import type { AsyncBuffer, FileMetaData } from "hyparquet";
import { LatestOnly } from "../columnar/latest-only";
import { MAX_EXACT_DIGITS } from "../columnar/table-values";
import { readRange } from "../input-files";
import { type InputFile, unreadableAs } from "../part";

/** What a Parquet file says about itself. */
export interface Footer {
  readonly metadata: FileMetaData;
  readonly columns: readonly { readonly name: string; readonly isNested: boolean }[];
  /** The columns whose decimals a number cannot hold. The library gives their values raw. */
  readonly longDecimals: readonly { readonly name: string; readonly scale: number }[];
}

const footers = new LatestOnly<Footer>();

export function footerOf(file: InputFile): Promise<Footer> {
  return footers.get(file, () => readFooter(file));
}

/** The file as the library reads it, a range at a time. */
export function asyncBufferOf(file: InputFile): AsyncBuffer {
  return {
    byteLength: file.size,
    slice: async (start, end = file.size) => (await readRange(file, { start, end })).buffer,
  };
}

async function readFooter(file: InputFile): Promise<Footer> {
  const { parquetMetadataAsync, parquetSchema } = await import("hyparquet");
  const metadata = await parquetMetadataAsync(asyncBufferOf(file)).catch(unreadableAs("Parquet", file));
  const fields = parquetSchema(metadata).children;
  const columns = fields.map(({ element, children }) => ({
    name: element.name,
    isNested: children.length > 0 || element.repetition_type === "REPEATED",
  }));
  const longDecimals: Footer["longDecimals"][number][] = [];
  for (const { element } of fields) {
    if (element.converted_type !== "DECIMAL" || (element.precision ?? 0) <= MAX_EXACT_DIGITS) continue;
    longDecimals.push({ name: element.name, scale: element.scale ?? 0 });
    // The library would round an annotated decimal to a number.
    element.converted_type = undefined;
    element.logical_type = undefined;
  }
  return { metadata, columns, longDecimals };
}
