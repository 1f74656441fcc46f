import { extname } from "node:path";
import { writeOptions } from "../../contracts/data/options";
import { troupeError } from "../../contracts/errors/errors";
import type { InputFormat, WriteOptions } from "../../contracts/options/types";

// What a file's name says about its format. The CLI and the extension need this without the engine, so this module must
// import no reader or writer. Those are listed in `formats.ts`, under the same keys.

interface FileFormat {
  readonly extensions: readonly string[];
  /** Whether the file is a binary table, which is read at many places at once and has rows in place of lines. */
  readonly isColumnar?: boolean;
  /** How to write such a file. Absent, or without a result, if Troupe cannot. */
  readonly output?: (isGzip: boolean, options: WriteSettings) => OutputFormat | undefined;
}

export const FILE_FORMATS: Readonly<Record<InputFormat, FileFormat>> = {
  csv: { extensions: [".csv"], output: csvOutput(",") },
  tsv: { extensions: [".tsv", ".tab"], output: csvOutput("\t") },
  jsonl: { extensions: [".jsonl", ".ndjson"], output: (isGzip) => ({ kind: "jsonl", isGzip }) },
  json: { extensions: [".json"] },
  parquet: {
    extensions: [".parquet", ".pq"],
    isColumnar: true,
    output: (isGzip, { compression }) => (isGzip ? undefined : { kind: "parquet", compression }),
  },
  arrow: { extensions: [".arrow", ".arrows", ".feather", ".ipc"], isColumnar: true },
  text: { extensions: [".txt", ".text", ".log"] },
};

/**
 * All that a worker needs to know to encode rows for a file. Its JSON goes into the hash by which a write recognises
 * its interrupted run, so the keys and their order must stay as they are.
 */
export type OutputFormat = JsonLinesOutput | CsvOutput | ParquetOutput;

export interface JsonLinesOutput {
  readonly kind: "jsonl";
  readonly isGzip: boolean;
}

export interface CsvOutput {
  readonly kind: "csv";
  readonly isGzip: boolean;
  readonly delimiter: string;
  readonly escapeFormulas: boolean;
}

export interface ParquetOutput {
  readonly kind: "parquet";
  readonly compression: NonNullable<WriteOptions["compression"]>;
}

type WriteSettings = WriteOptions & Required<Pick<WriteOptions, "escapeFormulas" | "compression">>;

/** The format that a file's extension stands for, in any case and before a `.gz`. */
export function formatByName(path: string): InputFormat | undefined {
  const extension = extname(path.toLowerCase().replace(/\.gz$/, ""));
  const formats = Object.keys(FILE_FORMATS) as InputFormat[];
  return formats.find((format) => FILE_FORMATS[format].extensions.includes(extension));
}

export function hasGzipName(path: string): boolean {
  return /\.gz$/i.test(path);
}

/** Throws if neither the options nor the file's name give a format that Troupe writes. */
export function outputFormatOf(path: string, options: WriteOptions): OutputFormat {
  const format = options.format ?? formatByName(path);
  const output = format && FILE_FORMATS[format].output?.(hasGzipName(path), writeOptions.withDefaults(options));
  if (output) return output;
  throw troupeError(
    "INVALID_ARGUMENT",
    `Troupe cannot tell how to write ${path}. End its name in .jsonl, .csv or .tsv, each of which may have .gz after it, or in .parquet.`,
  );
}

function csvOutput(usualDelimiter: string): FileFormat["output"] {
  return (isGzip, { delimiter = usualDelimiter, escapeFormulas }) => ({
    kind: "csv",
    isGzip,
    delimiter,
    escapeFormulas,
  });
}
