import type { InputFormat, ReadOptions } from "../../contracts/options/types";
import { arrowParts } from "./arrow/arrow-reader";
import { CsvSchema } from "./csv/csv-reader";
import { formatByName } from "./input-files";
import { PARQUET_PART_FACTOR, parquetParts } from "./parquet/parquet-reader";
import { badData, type InputFile, type Part, type RowSink, type Wanted } from "./part";
import { TextSource } from "./text/text-parts";

/** CSV types are inferred from all of an input up to this size, and otherwise from its first MiB. */
const SMALL_INPUT_BYTES = 8 * 2 ** 20;
const SAMPLE_BYTES = 2 ** 20;

/** Cuts files into parts, one file after another. `wanted` may be asked for parts larger than usual, by a factor. */
export async function* fileParts(
  files: readonly InputFile[],
  options: ReadOptions,
  wanted: (factor?: number) => Wanted,
  warn: RowSink["warn"],
): AsyncGenerator<Part> {
  const totalBytes = files.reduce((sum, { size }) => sum + size, 0);
  const inputs = files.map((file) => ({ file, format: formatOf(file, options) }));
  const schema = new CsvSchema(options);
  let toSample = totalBytes <= SMALL_INPUT_BYTES ? SMALL_INPUT_BYTES : SAMPLE_BYTES;
  for (const { file, format } of inputs) {
    if (toSample <= 0 || (format !== "csv" && format !== "tsv")) continue;
    const source = await TextSource.open(file, format, options);
    toSample -= await source.sample(schema, toSample).finally(() => source.close());
    // A sample ends with a line, and so a little short of what was asked.
    if (toSample < SAMPLE_BYTES / 16) break;
  }

  async function* partsOf(file: InputFile, format: InputFormat): AsyncGenerator<Part> {
    if (format === "parquet") return void (yield* parquetParts(file, options, () => wanted(PARQUET_PART_FACTOR)));
    if (format === "arrow") return void (yield* arrowParts(file, options, wanted));
    const source = await TextSource.open(file, format, options);
    try {
      yield* source.parts(wanted, schema, warn);
    } finally {
      source.close();
    }
  }

  let doneBytes = 0;
  for (const { file, format } of inputs) {
    for await (const part of partsOf(file, format)) {
      yield { ...part, progress: (doneBytes + (part.progress ?? 0) * file.size) / totalBytes };
    }
    doneBytes += file.size;
  }
}

function formatOf(file: InputFile, options: ReadOptions): InputFormat {
  const format = options.format ?? formatByName(file.path);
  if (!format) {
    const advice = /\.(xlsx?|ods|numbers)$/i.test(file.path)
      ? "Save the sheet as CSV."
      : 'Set "format" to csv, tsv, jsonl, json, parquet, arrow or text.';
    throw badData(file, undefined, `its extension names no format that Troupe reads. ${advice}`);
  }
  if (/\.gz$/i.test(file.path) && (format === "parquet" || format === "arrow")) {
    throw badData(
      file,
      undefined,
      "this format is read at many places at once, which gzip does not allow. Unpack it first.",
    );
  }
  return format;
}
