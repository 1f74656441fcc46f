import { MAX_RECORD_BYTES } from "../../../contracts/limits";
import type { CsvSyntax } from "../csv/csv-parser";
import { badData, type InputFile, type Wanted } from "../part";
import type { TextStream } from "./text-stream";

/** How records end. A CSV file's `delimiter` is needed since only a quote at the start of a cell opens quoted text. */
export type Framing = { readonly format: "jsonl" | "json" | "text" } | ({ readonly format: "csv" } & CsvSyntax);

export interface Cut {
  readonly bytes: Buffer;
  readonly start: number;
  readonly line: number;
  /** Not counting empty lines. */
  readonly records: number;
}

/** What `markElements` puts between the elements of a JSON array. JSON itself cannot hold it. */
export const ELEMENT_END = 0x1e;

const LF = 0x0a;
const CR = 0x0d;
const QUOTE = 0x22;
const SPACE = 0x20;

/** Cuts a text file into runs of whole records, without parsing them. */
export class TextCutter {
  #line = 1;

  constructor(
    readonly stream: TextStream,
    readonly file: InputFile,
  ) {}

  /** Nothing at the end of the file. */
  async next(framing: Framing, wanted: Wanted): Promise<Cut | undefined> {
    const { stream } = this;
    for (let ahead = 0; ;) {
      await stream.fill(ahead);
      const { end, records, lines, isEnough } = scan(stream.bytes, framing, wanted);
      if (isEnough || stream.isAtEnd) {
        const start = stream.position;
        const line = this.#line;
        this.#line += lines;
        if (isEnough) return { start, line, records, bytes: stream.take(end) };
        if (stream.bytes.length === 0) return undefined;
        const hasMore = stream.bytes.subarray(end).some((byte) => byte > 0x20);
        return { start, line, records: records + Number(hasMore), bytes: stream.take(stream.bytes.length) };
      }
      if (stream.bytes.length - end > MAX_RECORD_BYTES) {
        const advice = framing.format === "csv" ? "Look for a quote that is never closed." : "Check the file's format.";
        throw badData(
          this.file,
          this.#line + lines,
          `the record that starts here is over ${MAX_RECORD_BYTES / 2 ** 20} MiB long. ${advice}`,
        );
      }
      ahead = Math.min(2 * stream.bytes.length, end + MAX_RECORD_BYTES) + 1;
    }
  }

  /** Passes over whole lines, whatever they hold. */
  async skipLines(count: number): Promise<void> {
    const { stream } = this;
    for (let left = count; left > 0; left--, this.#line++) {
      await stream.fill(64 * 1024);
      const end = stream.bytes.findIndex(
        (byte, index, bytes) => byte === LF || (byte === CR && bytes[index + 1] !== LF),
      );
      if (end < 0) return void stream.take(stream.bytes.length);
      stream.take(end + 1);
    }
  }

  /** The line on which the next cut begins. */
  get line(): number {
    return this.#line;
  }
}

/** Finds the end of the last whole record that is wanted. Without `isEnough`, the bytes ran out first. */
function scan(
  bytes: Buffer,
  framing: Framing,
  { records: most, unit, maxBytes }: Wanted,
): { end: number; records: number; lines: number; isEnough: boolean } {
  const hasQuotes = framing.format === "csv" && framing.hasQuotes !== false;
  const skipsSpaces = hasQuotes && framing.skipsSpaces;
  const isArray = framing.format === "json";
  const delimiter = hasQuotes ? framing.delimiter.charCodeAt(0) : NaN;
  let end = 0;
  let records = 0;
  let lines = 0;
  let linesAtEnd = 0;
  let isQuoted = false;
  // The last byte is left for the next scan, since what it means can depend on the one after it.
  for (let index = 0, last = bytes.length - 1; index < last; index++) {
    const byte = bytes[index] as number;
    if (byte > QUOTE) continue;
    if (byte === QUOTE) {
      let before = index - 1;
      while (skipsSpaces && bytes[before] === SPACE) before--;
      if (!isQuoted) isQuoted = hasQuotes && (index === end || bytes[before] === delimiter);
      else if (bytes[index + 1] === QUOTE) index++;
      else isQuoted = false;
      continue;
    }
    const isLineEnd = byte === LF || (byte === CR && bytes[index + 1] !== LF);
    if (isLineEnd) lines++;
    if (isArray ? byte !== ELEMENT_END : !isLineEnd || isQuoted) continue;
    const isEmpty = index === end || (index === end + 1 && bytes[end] === CR);
    end = index + 1;
    linesAtEnd = lines;
    if (!isEmpty && (++records === most || (end >= maxBytes && records % unit === 0))) {
      return { end, records, lines, isEnough: true };
    }
  }
  return { end, records, lines: linesAtEnd, isEnough: false };
}
