import { messageOf } from "../../base/thrown";
import { troupeError, TroupeError } from "../../contracts/errors/errors";
import type { ReadOptions } from "../../contracts/options/types";
import type { CsvSyntax } from "./csv/csv-parser";

/** A run of a source's records that can be read by itself, in any process. */
export interface Part {
  readonly content: Content;
  readonly records: number;
  /** The share of the source that has been cut once this has, where that can be known. */
  readonly progress: number | undefined;
  /** What to want in order to get the same part again. */
  readonly recut: Wanted;
  /** Equal for equal records, which is how a resumed write knows what it has done. Nothing if that cannot be told. */
  digest(): string | undefined;
}

/** How large the next part is to be. */
export interface Wanted {
  readonly records: number;
  /** A part that has fewer records, and is not the last of its file, has a multiple of this. */
  readonly unit: number;
  readonly maxBytes: number;
}

export type Content = ({ readonly kind: "rows" } & Rows) | TextContent | TableContent;

/** Rows, and for each the number that says where it came from. */
export interface Rows {
  readonly rows: unknown[];
  readonly origins: number[];
}

export interface InputFile {
  readonly path: string;
  /** The path as messages show it. */
  readonly name: string;
  /** Its place among the files of the source. */
  readonly index: number;
  readonly size: number;
  readonly modifiedMs: number;
  readonly inode: number;
}

export interface ByteRange {
  readonly start: number;
  readonly end: number;
  readonly edges?: string;
}

export interface TextContent {
  readonly kind: "text";
  readonly file: InputFile;
  readonly options: ReadOptions;
  /** The bytes themselves where the file had to be unpacked or recoded; else where they lie in it. */
  readonly bytes: Uint8Array | ByteRange;
  /** With `"unknown"`, all that has been seen of the file is ASCII. */
  readonly encoding: "utf-8" | "windows-1252" | "unknown";
  readonly line: number;
  readonly isLast: boolean;
  readonly layout: { readonly format: "jsonl" | "json" | "text" } | CsvLayout;
}

export interface CsvLayout extends CsvSyntax {
  readonly format: "csv";
  readonly columns: readonly CsvColumn[];
  /** In a file that quotes every cell, a pair of quotes is the only way to leave one out. */
  readonly isEmptyTextNull: boolean;
}

export interface CsvColumn {
  readonly name: string;
  readonly type: "text" | "number" | "commaNumber" | "bigint" | "boolean" | "date";
  /** A cell that does not fit a guess stays text; one that does not fit the user's word is an error. */
  readonly isGuess: boolean;
}

export interface TableContent {
  readonly kind: "parquet" | "arrow";
  readonly file: InputFile;
  readonly options: ReadOptions;
  readonly firstRow: number;
  readonly rows: number;
  /** For Arrow: the messages that it takes to decode the record batch, and the number of that batch's first row. */
  readonly batch?: { readonly messages: readonly ByteRange[]; readonly firstRow: number };
}

/** Takes what a part is read into. */
export interface RowSink {
  /** `position` is a line, or a row of a table, from 1. */
  row(row: unknown, position: number): void;
  /** A record that is no row. Returns whether to read on. */
  broken(record: unknown, position: number, problem: string): boolean;
  /** Of warnings with one key, only the first is shown. */
  warn(key: string, text: string): void;
}

const POSITIONS = 2 ** 36;

/** One number for a file and a position in it, since each row carries one. */
export function originOf(file: InputFile, position: number): number {
  return file.index * POSITIONS + position;
}

export function splitOrigin(origin: number): { fileIndex: number; position: number } {
  return { fileIndex: Math.floor(origin / POSITIONS), position: origin % POSITIONS };
}

export function badData({ name, path }: InputFile, line: number | undefined, problem: string): Error {
  if (line === undefined) return troupeError("BAD_DATA", `${name}: ${problem}`);
  return troupeError("BAD_DATA", `${name}:${line}: ${problem}`, { location: { file: path, line, column: 1 } });
}

/** Turns whatever a library throws for a file into the error that says so. */
export function unreadableAs(format: string, file: InputFile): (error: unknown) => never {
  return (error) => {
    if (error instanceof TroupeError) throw error;
    throw badData(
      file,
      undefined,
      `this cannot be read as ${format} (${messageOf(error)}). It may be cut short, or of another format.`,
    );
  };
}

/** How many of `available` records make the next part, where `fitting` of them fit its bytes. */
export function partSize({ records, unit }: Wanted, available: number, fitting: number): number {
  return Math.min(available, records, Math.max(unit, fitting - (fitting % unit)));
}
