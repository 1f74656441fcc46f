import type { LineEncoding } from "../../base/text";
import { messageOf } from "../../base/thrown";
import { troupeError, TroupeError } from "../../contracts/errors/errors";
import type { ColumnType, InputFormat, ReadOptions } from "../../contracts/options/types";
import type { CsvSyntax } from "./csv/csv-parser";

/**
 * A run of a source's records that can be read by itself, in any process. A part of a file mostly says only where its
 * bytes lie, so the driving process neither parses the records nor sends them.
 */
export interface Part {
  readonly content: PartContent;
  readonly records: number;
  /** The share of the source up to the end of this part, where that can be known. */
  readonly progress: number | undefined;
  /** The size to request so that a resumed run cuts this part at the same place. */
  readonly recut: PartSize;
  /**
   * A text that is equal for equal records, by which a resumed write knows the parts that it has done. It is
   * `undefined` if the records cannot be compared.
   */
  digest(): string | undefined;
}

/** How large the next part is to be. The journal of a write stores these fields by name. */
export interface PartSize {
  readonly records: number;
  /** A part that `maxBytes` cuts short still has a multiple of this many records, so that batches stay whole. */
  readonly unit: number;
  readonly maxBytes: number;
}

/** What a task needs in order to get a part's rows. It is sent to workers. */
export type PartContent = ({ readonly kind: "rows" } & Rows) | FileContent;

export type FileContent = TextContent | TableContent;

/** Rows, and for each row the number that says where it came from. See `originOf`. */
export interface Rows {
  readonly rows: unknown[];
  readonly origins: number[];
}

/** A file as it was when the pipeline started. A reader compares these facts to notice that the file has changed. */
export interface InputFile {
  readonly path: string;
  /** The path as messages show it. */
  readonly name: string;
  /** The file's place among the files of the source. */
  readonly index: number;
  readonly size: number;
  readonly modifiedMs: number;
  readonly inode: number;
  /** For a reading that can be done without: it fails rather than hold more of a text file than this in memory. */
  readonly maxHeldBytes?: number;
}

/** A file that is to be cut into parts, and what a format needs for that. */
export interface FileInput {
  readonly file: InputFile;
  readonly format: InputFormat;
  readonly options: ReadOptions;
  /** The size of the next part. Call it once for each part, with a `factor` to get a part larger than usual. */
  readonly nextSize: (factor?: number) => PartSize;
  readonly warn: RowSink["warn"];
}

export interface ByteRange {
  readonly start: number;
  readonly end: number;
  /** The result of `edgesOf` for these bytes. Without it, the range cannot be read once the file has grown. */
  readonly edges?: string;
}

export interface TextContent<Layout extends TextLayout = TextLayout> {
  readonly kind: "text";
  readonly file: InputFile;
  readonly options: ReadOptions;
  /** Where the bytes lie in the file or, if the file had to be unpacked or recoded, the bytes themselves. */
  readonly bytes: Uint8Array | ByteRange;
  readonly encoding: LineEncoding;
  /** The line on which the part begins, from 1. */
  readonly line: number;
  /** For CSV: whether no row follows this part in its file. */
  readonly isLast: boolean;
  readonly layout: Layout;
}

/** How to read a text file's records. Its JSON goes into each part's digest, so keys and their order must stay. */
export type TextLayout = { readonly format: "jsonl" | "json" | "text" } | CsvLayout;

export interface CsvLayout extends CsvSyntax {
  readonly format: "csv";
  readonly columns: readonly CsvColumn[];
  /** Whether `""` is a missing value. In a file that quotes every cell, that is the only way to leave a cell out. */
  readonly isEmptyTextNull: boolean;
}

export interface CsvColumn {
  readonly name: string;
  /** A `commaNumber` is a number with a decimal comma. */
  readonly type: ColumnType | "commaNumber";
  /** Whether the type was inferred. A cell that does not fit such a type stays text; otherwise it is an error. */
  readonly isGuess: boolean;
}

/** A range of the rows of a columnar file. */
export interface TableContent {
  readonly kind: "parquet" | "arrow";
  readonly file: InputFile;
  readonly options: ReadOptions;
  readonly firstRow: number;
  readonly rows: number;
  /** For Arrow: the messages that it takes to decode the record batch, and the number of that batch's first row. */
  readonly batch?: { readonly messages: readonly ByteRange[]; readonly firstRow: number };
}

/** Takes what a reader finds in a part. A `position` is a line of a text file or a row of a table, from 1. */
export interface RowSink {
  row(row: unknown, position: number): void;
  /** Takes a record that cannot be made into a row. Returns whether the reader should go on. */
  broken(record: unknown, position: number, problem: string): boolean;
  /** Of the warnings that share a key, only the first is shown. */
  warn(key: string, text: string): void;
}

const POSITIONS_PER_FILE = 2 ** 36;

/** Packs a file and a position in it into one number. Every row has an origin, so an object would cost too much. */
export function originOf(file: InputFile, position: number): number {
  return file.index * POSITIONS_PER_FILE + position;
}

export function splitOrigin(origin: number): { fileIndex: number; position: number } {
  return { fileIndex: Math.floor(origin / POSITIONS_PER_FILE), position: origin % POSITIONS_PER_FILE };
}

export function badData({ name, path }: InputFile, line: number | undefined, problem: string): Error {
  if (line === undefined) return troupeError("BAD_DATA", `${name}: ${problem}`);
  return troupeError("BAD_DATA", `${name}:${line}: ${problem}`, { location: { file: path, line, column: 1 } });
}

/** Gives a `catch` handler that turns whatever a library throws for a file into an error that names the file. */
export function unreadableAs(format: string, file: InputFile): (error: unknown) => never {
  return (error) => {
    if (error instanceof TroupeError) throw error;
    const problem = `this cannot be read as ${format} (${messageOf(error)}). It may be cut short, or of another format.`;
    throw badData(file, undefined, problem);
  };
}
