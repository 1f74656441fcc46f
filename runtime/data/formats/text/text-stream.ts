import { isAscii, isUtf8 } from "node:buffer";
import { createReadStream } from "node:fs";
import { pipeline } from "node:stream";
import { createGunzip } from "node:zlib";
import { ignore } from "../../../base/deferred";
import { decodeWindows1252 } from "../../../base/text";
import { codeOf, messageOf } from "../../../base/thrown";
import { TroupeError } from "../../../contracts/errors/errors";
import { badData, type InputFile, type TextContent } from "../part";

const CHUNK_BYTES = 512 * 1024;

/** The bytes of a text file, unpacked and in an encoding in which ASCII is itself, read ahead as far as is asked. */
export class TextStream {
  static async open(file: InputFile, encoding: string | undefined): Promise<TextStream> {
    const stream = new TextStream(file);
    try {
      await stream.#recognise(encoding && new TextDecoder(encoding).encoding);
      return stream;
    } catch (error) {
      stream.close();
      throw error;
    }
  }

  /** What has been read and not yet taken. */
  bytes: Buffer = Buffer.alloc(0);
  /** Whether `bytes` is all that is left. */
  isAtEnd = false;
  encoding: TextContent["encoding"] = "unknown";
  /** Whether the bytes are the file's own, so that another process can read them from there. */
  isVerbatim = true;
  /** How many bytes have been taken. */
  position = 0;

  readonly #raw;
  #chunks: AsyncIterator<Buffer>;

  private constructor(private readonly file: InputFile) {
    this.#raw = createReadStream(file.path, { highWaterMark: CHUNK_BYTES, end: Math.max(0, file.size - 1) });
    this.#chunks = this.#raw[Symbol.asyncIterator]() as AsyncIterator<Buffer>;
  }

  /** About how many of the file's own bytes have been taken. */
  get fileBytesTaken(): number {
    return this.#raw.bytesRead * (this.position / (this.position + this.bytes.length || 1));
  }

  /** Reads until at least this much is at hand, or the file ends. */
  async fill(size: number): Promise<void> {
    const chunks = [this.bytes];
    try {
      for (let held = this.bytes.length; held < size && !this.isAtEnd;) {
        const next = await this.#chunks.next();
        if (next.done) this.isAtEnd = true;
        else held += (chunks[chunks.length] = next.value).length;
      }
    } catch (error) {
      if (error instanceof TroupeError) throw error;
      const isGzip = codeOf(error)?.startsWith("Z_");
      const problem = isGzip
        ? `the gzip data is damaged or cut short (${messageOf(error)}). Fetch the file again`
        : messageOf(error);
      throw badData(this.file, undefined, `${problem}.`);
    }
    if (chunks.length > 1) this.bytes = Buffer.concat(chunks);
  }

  take(size: number): Buffer {
    const taken = this.bytes.subarray(0, size);
    this.bytes = this.bytes.subarray(size);
    this.position += size;
    return taken;
  }

  /** From now on, everything that has not been taken passes through `change`. */
  transform(change: (chunks: AsyncIterable<Buffer>) => AsyncIterable<Buffer>): void {
    const held = this.bytes;
    const rest = this.#chunks;
    async function* remaining(): AsyncGenerator<Buffer> {
      yield held;
      yield* { [Symbol.asyncIterator]: () => rest };
    }
    this.#chunks = change(remaining())[Symbol.asyncIterator]();
    this.bytes = Buffer.alloc(0);
    this.isAtEnd = this.isVerbatim = false;
  }

  /** Once some lines have shown that the file is UTF-8, all that follow must be. */
  noteEncoding(lines: Buffer): void {
    if (this.encoding === "unknown" && !isAscii(lines) && isUtf8(lines)) this.encoding = "utf-8";
  }

  close(): void {
    this.#raw.destroy();
  }

  async #recognise(given: string | undefined): Promise<void> {
    await this.fill(CHUNK_BYTES);
    if (this.#startsWith(0x1f, 0x8b)) {
      this.transform((chunks) => pipeline(chunks, createGunzip({ chunkSize: CHUNK_BYTES / 4 }), ignore));
    }
    await this.fill(CHUNK_BYTES);

    const hasMark = this.#startsWith(0xef, 0xbb, 0xbf);
    const encoding = (given?.startsWith("utf-16") ? undefined : given) ?? this.#wideEncoding() ?? given;
    if (encoding && encoding !== "utf-8" && encoding !== "windows-1252") {
      this.transform((chunks) => recoded(chunks, encoding, this.file));
      await this.fill(CHUNK_BYTES);
    } else if (hasMark) this.take(3);

    if (this.bytes.subarray(0, 4096).includes(0) || this.#startsWith(0x50, 0x4b, 3, 4)) {
      const advice = this.#startsWith(0x50, 0x4b)
        ? "It is a zip archive or an Excel workbook: save it as CSV."
        : 'Check its "format" and "encoding".';
      throw badData(this.file, undefined, `this is not a text file. ${advice}`);
    }
    if (encoding ?? hasMark) this.encoding = encoding === "windows-1252" ? encoding : "utf-8";
    // Only whole lines can be judged, since the bytes at hand may end within a character.
    else this.noteEncoding(this.bytes.subarray(0, this.isAtEnd ? undefined : this.bytes.lastIndexOf(0x0a) + 1));
  }

  /** UTF-16 shows by its byte-order mark, or by the zero in every other byte of Latin text. */
  #wideEncoding(): string | undefined {
    if (this.#startsWith(0xff, 0xfe)) return "utf-16le";
    if (this.#startsWith(0xfe, 0xff)) return "utf-16be";
    const head = this.bytes.subarray(0, 256);
    const zeros = (parity: number): number => head.filter((byte, index) => byte === 0 && index % 2 === parity).length;
    if (zeros(0) === 0 && zeros(1) > head.length / 4) return "utf-16le";
    return zeros(1) === 0 && zeros(0) > head.length / 4 ? "utf-16be" : undefined;
  }

  #startsWith(...mark: number[]): boolean {
    return mark.every((byte, index) => this.bytes[index] === byte);
  }
}

async function* recoded(chunks: AsyncIterable<Buffer>, encoding: string, file: InputFile): AsyncGenerator<Buffer> {
  const decoder = new TextDecoder(encoding, { fatal: true });
  const decode = (chunk?: Buffer): Buffer => {
    try {
      return Buffer.from(decoder.decode(chunk, { stream: chunk !== undefined }));
    } catch {
      throw badData(file, undefined, `this is not valid ${encoding}. It may be cut short; or name its "encoding".`);
    }
  };
  for await (const chunk of chunks) yield decode(chunk);
  yield decode();
}

/** The sequences by which UTF-8 shows in bytes that were read as Latin-1. Other encodings hardly ever make them. */
const UTF8_SEQUENCE =
  /[\xc2-\xc5][\x80-\xbf]|[\xd0-\xd9][\x80-\xbf][\xd0-\xd9][\x80-\xbf]|[\xe0-\xef][\x80-\x9f\xa1-\xbf][\x80-\xbf]|\xf0[\x90-\xbf][\x80-\xbf]{2}/;

/** The text of whole lines that begin at `line`. `onFallback` hears when they had to be taken for Windows-1252. */
export function decodeLines(
  bytes: Buffer,
  { file, line, encoding }: Pick<TextContent, "file" | "line" | "encoding">,
  onFallback?: () => void,
): string {
  if (isAscii(bytes)) return bytes.toString("latin1");
  if (encoding !== "windows-1252") {
    if (isUtf8(bytes)) return bytes.toString();
    const raw = bytes.toString("latin1");
    if (encoding === "utf-8" || UTF8_SEQUENCE.test(raw)) {
      const faulty = raw.split(/\r\n?|\n/).findIndex((text) => !isUtf8(Buffer.from(text, "latin1")));
      throw badData(
        file,
        line + faulty,
        'this line is not UTF-8, as the rest of the file is. Mend it, or name the file\'s "encoding".',
      );
    }
    onFallback?.();
  }
  return decodeWindows1252(bytes);
}
