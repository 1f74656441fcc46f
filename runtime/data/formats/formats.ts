import type { InputFormat } from "../../contracts/options/types";
import { arrowParts } from "./arrow/arrow-parts";
import { readArrow } from "./arrow/arrow-reader";
import { csvParts, sampleCsv } from "./csv/csv-parts";
import { readCsv } from "./csv/csv-reader";
import type { CsvSchema } from "./csv/csv-schema";
import { csvWriter } from "./csv/csv-writer";
import type { OutputFormat } from "./file-formats";
import type { FormatWriter } from "./format-writer";
import { jsonParts } from "./json/json-parts";
import { readJson } from "./json/json-reader";
import { jsonLinesWriter } from "./json/json-writer";
import { parquetParts, readParquet } from "./parquet/parquet-reader";
import { parquetWriter } from "./parquet/parquet-writer";
import type { FileContent, FileInput, Part, RowSink } from "./part";
import { plainTextParts, readPlainText } from "./text/text-lines";

/**
 * The code that handles each format. To add a format, write its functions in a folder of its own, list them here, and
 * give its extensions in `file-formats.ts`. The compiler asks for both entries once `InputFormat` has the name.
 */
export const FORMATS = {
  csv: { sample: sampleCsv, cut: csvParts, read: readCsv, appliesTypes: true, writer: csvWriter },
  tsv: { sample: sampleCsv, cut: csvParts, read: readCsv, appliesTypes: true, writer: csvWriter },
  jsonl: { cut: jsonParts, read: readJson, writer: jsonLinesWriter },
  json: { cut: jsonParts, read: readJson },
  parquet: { cut: parquetParts, read: readParquet, writer: parquetWriter },
  arrow: { cut: arrowParts, read: readArrow },
  text: { cut: plainTextParts, read: readPlainText },
} satisfies Record<InputFormat, Format>;

export interface Format {
  /**
   * Shows the schema about `maxBytes` of the file, before any file of the source is cut, and says how much it showed.
   * Absent for a format whose values carry their own types.
   */
  sample?(input: FileInput, schema: CsvSchema, maxBytes: number): Promise<number>;
  /**
   * Cuts the file into parts, in the process that drives the pipeline. It finds where records end without parsing them,
   * so that the costly work is left to `read`. A part's `progress` is the share of this one file.
   */
  cut(input: FileInput, schema: CsvSchema): AsyncIterable<Part>;
  /** Makes the rows of one part, in a pool worker or in the driving process alike. */
  read(content: FileContent, sink: RowSink): Promise<void>;
  /** Whether `read` obeys the `types` option by itself. Otherwise its rows are cast afterwards. */
  readonly appliesTypes?: boolean;
  readonly writer?: FormatWriter<OutputFormat>;
}
