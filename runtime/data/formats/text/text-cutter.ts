import { MAX_RECORD_BYTES } from "../../../contracts/limits";
import { badData, type FileInput, type InputFile, type PartSize } from "../part";
import { linesText } from "./part-text";
import { TextStream } from "./text-stream";

/** How the records of a text format end. With nothing set, each line is a record. */
export interface Framing {
  /** The byte that ends a record, in place of a line break. */
  readonly separator?: number;
  /**
   * Set if a line break between quotes does not end a record. Only a quote at the start of a cell opens quoted text,
   * which is why the cutter has to know how cells begin.
   */
  readonly quoting?: { readonly delimiter: string; readonly skipsSpaces?: boolean | undefined } | undefined;
  /** What to tell the user about a record that seems never to end. */
  readonly overlongAdvice?: string;
}

/** A run of whole records. */
export interface Cut {
  readonly bytes: Buffer;
  /** Where the bytes begin in the stream. */
  readonly start: number;
  readonly line: number;
  /** How many records there are, not counting empty lines. */
  readonly records: number;
}

const LF = 0x0a;
const CR = 0x0d;
const QUOTE = 0x22;
const SPACE = 0x20;

/** The longest end that a record can have, which is CR LF. */
const MAX_END_BYTES = 2;

/** How much is read at a time in search of the end of a line that is to be skipped. */
const SKIPPED_LINE_BYTES = 64 * 1024;

/** Cuts a text file into runs of whole records, without parsing them, and keeps count of its lines. */
export class TextCutter {
  /** The caller must close the cutter. */
  static async open({ file, options }: FileInput): Promise<TextCutter> {
    return new TextCutter(await TextStream.open(file, options.encoding), file);
  }

  #line = 1;

  private constructor(
    readonly stream: TextStream,
    readonly file: InputFile,
  ) {}

  /** The line on which the next cut begins. */
  get line(): number {
    return this.#line;
  }

  /** Takes the next records, or gives `undefined` at the end of the file. */
  async next(framing: Framing, size: PartSize): Promise<Cut | undefined> {
    const { stream } = this;
    let found = scan(stream.bytes, framing, size);
    for (;;) {
      if (found.isNextOverlong) throw this.#overlong(found.lines, framing.overlongAdvice);
      if (found.isEnough || stream.isAtEnd) break;
      // Each scan starts over, so the bytes at hand are doubled to keep the total work linear.
      await stream.fill(Math.min(2 * stream.bytes.length, found.end + MAX_RECORD_BYTES + MAX_END_BYTES) + 1);
      found = scan(stream.bytes, framing, size);
    }

    const start = stream.position;
    const line = this.#line;
    this.#line += found.lines;
    if (found.isEnough) return { start, line, records: found.records, bytes: stream.take(found.end) };
    if (stream.bytes.length === 0) return undefined;
    // A scan never finds the end of the file's last record.
    const hasLastRecord = stream.bytes.subarray(found.end).some((byte) => byte > SPACE);
    return { start, line, records: found.records + Number(hasLastRecord), bytes: stream.take(stream.bytes.length) };
  }

  /** The text of the next whole lines, up to about `size` bytes, without taking them. */
  async peek(size: number): Promise<string> {
    const { stream, file, line } = this;
    await stream.fill(size + 1);
    const { bytes, encoding } = stream;
    if (bytes.length <= size) return linesText(bytes, { file, line, encoding });
    const lastBreak = Math.max(bytes.lastIndexOf(LF, size), bytes.lastIndexOf(CR, size));
    if (lastBreak < 0 && size >= MAX_RECORD_BYTES) throw this.#overlong(0);
    if (lastBreak < 0) return this.peek(Math.min(2 * size, MAX_RECORD_BYTES));
    return linesText(bytes.subarray(0, lastBreak + 1), { file, line, encoding });
  }

  /** Passes over whole lines, whatever they hold. */
  async skipLines(count: number): Promise<void> {
    const { stream } = this;
    let skipped = 0;
    while (skipped < count) {
      await stream.fill(SKIPPED_LINE_BYTES);
      const { bytes, isAtEnd } = stream;
      // What a last CR means depends on the byte after it, so the last byte is left for the next round.
      const known = isAtEnd ? bytes : bytes.subarray(0, -1);
      const end = known.findIndex((byte, index) => byte === LF || (byte === CR && bytes[index + 1] !== LF));
      stream.take(end < 0 ? known.length : end + 1);
      if (end >= 0) {
        skipped++;
        this.#line++;
      } else if (isAtEnd) {
        return;
      }
    }
  }

  close(): void {
    this.stream.close();
  }

  #overlong(linesAhead: number, advice = "Check the file's format."): Error {
    const problem = `the record that starts here is over ${MAX_RECORD_BYTES / 2 ** 20} MiB long.`;
    return badData(this.file, this.#line + linesAhead, `${problem} ${advice}`);
  }
}

interface Scan {
  /** Where the last whole record that was found ends. */
  readonly end: number;
  /** The records and the line breaks before `end`. */
  readonly records: number;
  readonly lines: number;
  /** False if the bytes ran out before the part had its size. */
  readonly isEnough: boolean;
  /** Whether the record that begins at `end` is longer than the limit. */
  readonly isNextOverlong: boolean;
}

/** Finds where a part of the given size ends. Every byte of a text file passes through this loop. */
function scan(bytes: Buffer, { separator, quoting }: Framing, { records: maxRecords, unit, maxBytes }: PartSize): Scan {
  const hasQuotes = quoting !== undefined;
  const skipsSpaces = quoting?.skipsSpaces;
  const delimiter = quoting ? quoting.delimiter.charCodeAt(0) : NaN;
  // The last byte is left for the next scan, since what it means can depend on the byte after it.
  const last = bytes.length - 1;
  let end = 0;
  let records = 0;
  let lines = 0;
  let linesAtEnd = 0;
  let isQuoted = false;
  for (let index = 0; index < last; index++) {
    const byte = bytes[index] as number;
    // Line breaks and separators are control characters, so one comparison passes over nearly all text.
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
    const isRecordEnd = separator === undefined ? isLineEnd && !isQuoted : byte === separator;
    if (!isRecordEnd) continue;
    if (index - end > MAX_RECORD_BYTES && isOverlong(bytes, end, index + 1)) {
      return { end, records, lines: linesAtEnd, isEnough: false, isNextOverlong: true };
    }
    const isEmpty = index === end || (index === end + 1 && bytes[end] === CR);
    end = index + 1;
    linesAtEnd = lines;
    if (isEmpty) continue;
    records++;
    if (records === maxRecords || (end >= maxBytes && records % unit === 0)) {
      return { end, records, lines, isEnough: true, isNextOverlong: false };
    }
  }
  return { end, records, lines: linesAtEnd, isEnough: false, isNextOverlong: isOverlong(bytes, end, bytes.length) };
}

/** Whether a record, or as much as there is of it, is past the limit without the control characters that may end it. */
function isOverlong(bytes: Buffer, start: number, end: number): boolean {
  const excess = bytes.subarray(start + MAX_RECORD_BYTES, end);
  return excess.length > MAX_END_BYTES || excess.some((byte) => byte >= SPACE);
}
