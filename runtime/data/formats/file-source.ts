import { ignore } from "../../base/deferred";
import type { InputFormat, ReadOptions } from "../../contracts/options/types";
import { CsvSchema } from "./csv/csv-schema";
import { FILE_FORMATS, formatByName, hasGzipName } from "./file-formats";
import { type Format, FORMATS } from "./formats";
import { badData, type FileInput, type InputFile, type Part, type PartSize } from "./part";

/** CSV types are inferred from all of an input up to this size, and otherwise from its first `SAMPLE_BYTES`. */
const SMALL_INPUT_BYTES = 8 * 2 ** 20;
const SAMPLE_BYTES = 2 ** 20;
/** A count runs beside the real reading, so it gives up at a huge record rather than hold it a second time. */
const MAX_COUNTED_BYTES = 16 * 2 ** 20;
const COUNTED_PART: PartSize = { records: 2 ** 20, unit: 1, maxBytes: 2 ** 20 };

/** Cuts files into parts, one file after another. */
export async function* fileParts(
  files: readonly InputFile[],
  options: ReadOptions,
  nextSize: FileInput["nextSize"],
  warn: FileInput["warn"],
): AsyncGenerator<Part> {
  const totalBytes = files.reduce((sum, { size }) => sum + size, 0);
  const inputs = files.map((file): FileInput => ({ file, format: formatOf(file, options), options, nextSize, warn }));
  const schema = new CsvSchema(options);
  await sampleInputs(inputs, schema, totalBytes <= SMALL_INPUT_BYTES ? SMALL_INPUT_BYTES : SAMPLE_BYTES);

  let doneBytes = 0;
  for (const input of inputs) {
    const { size } = input.file;
    for await (const part of FORMATS[input.format].cut(input, schema)) {
      yield { ...part, progress: (doneBytes + (part.progress ?? 0) * size) / totalBytes };
    }
    doneBytes += size;
  }
}

/** The number of records in each stretch of the files. It skips the costly inference of types. */
export async function* recordCounts(files: readonly InputFile[], options: ReadOptions): AsyncGenerator<number> {
  const schema = new CsvSchema(options);
  for (const each of files) {
    const file = { ...each, maxHeldBytes: MAX_COUNTED_BYTES };
    const input = { file, format: formatOf(file, options), options, nextSize: () => COUNTED_PART, warn: ignore };
    for await (const { records } of FORMATS[input.format].cut(input, schema)) yield records;
  }
}

async function sampleInputs(inputs: readonly FileInput[], schema: CsvSchema, maxBytes: number): Promise<void> {
  let leftBytes = maxBytes;
  for (const input of inputs) {
    const format: Format = FORMATS[input.format];
    leftBytes -= (await format.sample?.(input, schema, leftBytes)) ?? 0;
    // A sample ends at a line break, and so a little short of what was asked. That remainder is not worth a file.
    if (leftBytes < SAMPLE_BYTES / 16) return;
  }
}

function formatOf(file: InputFile, options: ReadOptions): InputFormat {
  const format = options.format ?? formatByName(file.path);
  if (!format) {
    const names = Object.keys(FILE_FORMATS);
    const advice = /\.(xlsx?|ods|numbers)$/i.test(file.path)
      ? "Save the sheet as CSV."
      : `Set "format" to ${names.slice(0, -1).join(", ")} or ${names.at(-1) as string}.`;
    throw badData(file, undefined, `its extension names no format that Troupe reads. ${advice}`);
  }
  if (FILE_FORMATS[format].isColumnar && hasGzipName(file.path)) {
    const problem = "this format is read at many places at once, which gzip does not allow. Unpack it first.";
    throw badData(file, undefined, problem);
  }
  return format;
}
