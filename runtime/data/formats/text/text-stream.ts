import { createReadStream, type ReadStream } from "node:fs";
import { pipeline } from "node:stream";
import { createGunzip } from "node:zlib";
import { ignore } from "../../../base/deferred";
import { type LineEncoding, showsUtf8, streamEncodingOf, utf8Recoder } from "../../../base/text";
import { codeOf, messageOf } from "../../../base/thrown";
import { TroupeError } from "../../../contracts/errors/errors";
import { badData, type InputFile } from "../part";

const CHUNK_BYTES = 512 * 1024;

const GZIP_MAGIC = [0x1f, 0x8b];
const ZIP_MAGIC = [0x50, 0x4b];
const ZIP_ENTRY_MAGIC = [...ZIP_MAGIC, 3, 4];

/** How many bytes a transform has used up, and how many it has made of them. */
interface Throughput {
  bytesIn: number;
  bytesOut: number;
}

/**
 * The bytes of a text file, read ahead as far as the caller asks. They are always unpacked, and in UTF-8 or
 * Windows-1252, so that a byte which looks like a line break or a quote is one.
 */
export class TextStream {
  /** `label` is the encoding that the user named. The caller must close the stream. */
  static async open(file: InputFile, label: string | undefined): Promise<TextStream> {
    const stream = new TextStream(file);
    try {
      await stream.#unpack();
      await stream.#settleEncoding(label);
      stream.#refuseBinary();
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
  encoding: LineEncoding = "unknown";
  /** Whether the bytes are the file's own, so that another process can read them from there. */
  isVerbatim = true;
  /** How many bytes have been taken. */
  position = 0;

  readonly #raw: ReadStream;
  #chunks: AsyncIterator<Buffer>;
  /** The transforms that the bytes pass through, each with the position at which it began. */
  readonly #transforms: { readonly start: number; readonly throughput: () => Throughput }[] = [];

  private constructor(private readonly file: InputFile) {
    // A file that grows, such as a log, is read only as far as it went when the pipeline started.
    this.#raw = createReadStream(file.path, { highWaterMark: CHUNK_BYTES, end: Math.max(0, file.size - 1) });
    this.#chunks = this.#raw[Symbol.asyncIterator]() as AsyncIterator<Buffer>;
  }

  /**
   * About how many of the file's own bytes have been taken. What has only been read ahead does not count. A run's
   * percentage rests on this until `RowTotal` has counted the rows, which for a large input takes most of the run.
   */
  get fileBytesTaken(): number {
    let position = this.position;
    for (const { start, throughput } of this.#transforms.toReversed()) {
      const { bytesIn, bytesOut } = throughput();
      position = start + ((position - start) * bytesIn) / (bytesOut || 1);
    }
    return position;
  }

  /** Reads until at least `size` bytes are at hand, or the file ends. */
  async fill(size: number): Promise<void> {
    if (size > (this.file.maxHeldBytes ?? Infinity)) throw badData(this.file, undefined, "a record is very long.");
    const chunks = [this.bytes];
    let heldBytes = this.bytes.length;
    try {
      while (heldBytes < size && !this.isAtEnd) {
        const next = await this.#chunks.next();
        if (next.done) {
          this.isAtEnd = true;
        } else {
          chunks.push(next.value);
          heldBytes += next.value.length;
        }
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

  /**
   * Passes everything that has not been taken through `transform`, the bytes at hand included. The bytes that go in and
   * come out are counted, to trace a position back to the file. A transform that holds bytes back would falsify that
   * ratio, so it must give its own `throughput`.
   */
  transform(
    transform: (chunks: AsyncIterable<Buffer>) => AsyncIterable<Buffer>,
    throughput?: (bytesEmitted: number) => Throughput,
  ): void {
    const held = this.bytes;
    const rest = this.#chunks;
    async function* remaining(): AsyncGenerator<Buffer> {
      yield held;
      yield* { [Symbol.asyncIterator]: () => rest };
    }
    const passed = { bytesIn: 0, bytesOut: 0 };
    const input = counted(remaining(), passed, "bytesIn");
    this.#chunks = counted(transform(input), passed, "bytesOut");
    this.#transforms.push({ start: this.position, throughput: () => throughput?.(passed.bytesOut) ?? passed });
    this.bytes = Buffer.alloc(0);
    this.isAtEnd = false;
    this.isVerbatim = false;
  }

  /** Once some lines have shown that the file is UTF-8, all the lines that follow must be UTF-8 too. */
  noteEncoding(lines: Buffer): void {
    if (this.encoding === "unknown" && showsUtf8(lines)) this.encoding = "utf-8";
  }

  close(): void {
    this.#raw.destroy();
  }

  async #unpack(): Promise<void> {
    await this.fill(CHUNK_BYTES);
    if (!this.#startsWith(GZIP_MAGIC)) return;
    const gunzip = createGunzip({ chunkSize: CHUNK_BYTES / 4 });
    // An error also ends the iteration of the stream, and `fill` reports it from there.
    this.transform(
      (chunks) => pipeline(chunks, gunzip, ignore),
      (bytesEmitted) => ({ bytesIn: gunzip.bytesWritten, bytesOut: bytesEmitted + gunzip.readableLength }),
    );
    await this.fill(CHUNK_BYTES);
  }

  async #settleEncoding(label: string | undefined): Promise<void> {
    const { encoding, recodeFrom, markBytes } = streamEncodingOf(this.bytes, label);
    this.encoding = encoding;
    this.take(markBytes);
    if (recodeFrom !== undefined) {
      this.transform((chunks) => recoded(chunks, recodeFrom, this.file));
      await this.fill(CHUNK_BYTES);
    }
    // Only whole lines can be judged, since the bytes at hand may end within a character.
    const linesEnd = this.isAtEnd ? this.bytes.length : this.bytes.lastIndexOf("\n") + 1;
    this.noteEncoding(this.bytes.subarray(0, linesEnd));
  }

  #refuseBinary(): void {
    const isBinary = this.bytes.subarray(0, 4096).includes(0) || this.#startsWith(ZIP_ENTRY_MAGIC);
    if (!isBinary) return;
    const advice = this.#startsWith(ZIP_MAGIC)
      ? "It is a zip archive or an Excel workbook: save it as CSV."
      : 'Check its "format" and "encoding".';
    throw badData(this.file, undefined, `this is not a text file. ${advice}`);
  }

  #startsWith(magic: readonly number[]): boolean {
    return magic.every((byte, index) => this.bytes[index] === byte);
  }
}

async function* counted(
  chunks: AsyncIterable<Buffer>,
  passed: Throughput,
  side: keyof Throughput,
): AsyncGenerator<Buffer> {
  for await (const chunk of chunks) {
    passed[side] += chunk.length;
    yield chunk;
  }
}

async function* recoded(chunks: AsyncIterable<Buffer>, encoding: string, file: InputFile): AsyncGenerator<Buffer> {
  const toUtf8 = utf8Recoder(encoding);
  const recode = (chunk?: Buffer): Buffer => {
    try {
      return toUtf8(chunk);
    } catch {
      throw badData(file, undefined, `this is not valid ${encoding}. It may be cut short; or name its "encoding".`);
    }
  };
  for await (const chunk of chunks) yield recode(chunk);
  yield recode();
}
