import { createHash } from "node:crypto";
import type { InputFormat, ReadOptions } from "../../../contracts/options/types";
import { type Dialect, sniffDialect } from "../csv/csv-dialect";
import type { CsvSchema } from "../csv/csv-reader";
import { edgesOf } from "../input-files";
import { isJsonArray, markElements } from "../json/json-reader";
import type { InputFile, Part, RowSink, TextContent, Wanted } from "../part";
import { TextCutter } from "./text-cutter";
import { decodeLines, TextStream } from "./text-stream";

const HEAD_BYTES = 256 * 1024;
/** Of a file whose types have been inferred from the files before it. */
const LATE_SAMPLE_BYTES = 64 * 1024;

/** A text file of any format, open and past its header. */
export class TextSource {
  static async open(file: InputFile, format: InputFormat, options: ReadOptions): Promise<TextSource> {
    const source = new TextSource(new TextCutter(await TextStream.open(file, options.encoding), file), options);
    try {
      if (format === "csv" || format === "tsv") await source.#readHeader(format === "tsv");
      else if (format !== "text") source.#recogniseJson(format === "jsonl");
      return source;
    } catch (error) {
      source.close();
      throw error;
    }
  }

  #format: "jsonl" | "json" | "text" | Dialect = "text";

  private constructor(
    private readonly cutter: TextCutter,
    private readonly options: ReadOptions,
  ) {}

  /** Shows the schema about this much of a CSV file, and says how much it was. */
  async sample(schema: CsvSchema, maxBytes: number): Promise<number> {
    if (typeof this.#format === "string") return 0;
    const text = await this.#peek(maxBytes);
    schema.sample(text, this.#format, this.cutter.file);
    return text.length;
  }

  /** Each part's `progress` is the share of this file. */
  async *parts(wanted: () => Wanted, schema: CsvSchema, warn: RowSink["warn"]): AsyncGenerator<Part> {
    const { cutter, options } = this;
    const { file, stream } = cutter;
    await this.sample(schema, LATE_SAMPLE_BYTES);
    const format = this.#format;
    const layout = typeof format === "string" ? { format } : schema.layoutOf(format, file, warn);
    if (typeof format !== "string" && format.doubt) warn("header", `${file.name}: ${format.doubt}`);
    const reading = JSON.stringify([layout, { ...options, onError: undefined }]);
    for (let cut, recut; (cut = await cutter.next(layout, (recut = wanted())));) {
      const { bytes, start, line, records } = cut;
      stream.noteEncoding(bytes);
      if (
        format === "jsonl" &&
        line === 1 &&
        records === 1 &&
        stream.isAtEnd &&
        stream.bytes.length === 0 &&
        /\.json$/i.test(file.path)
      ) {
        warn("one value", `${file.name} holds one JSON value and no array, so it is one row.`);
      }
      const content: TextContent = {
        kind: "text",
        file,
        options,
        layout,
        line,
        encoding: stream.encoding,
        bytes: stream.isVerbatim ? { start, end: start + bytes.length, edges: edgesOf(bytes) } : bytes,
        isLast: await this.#isOnlyPaddingLeft(),
      };
      const digest = (): string => createHash("sha1").update(reading).update(bytes).digest("base64");
      yield { content, records, recut, digest, progress: stream.fileBytesTaken / file.size };
    }
  }

  close(): void {
    this.cutter.stream.close();
  }

  async #readHeader(isTsv: boolean): Promise<void> {
    const { cutter, options } = this;
    await cutter.skipLines(options.skipLines ?? 0);
    this.#format = sniffDialect(await this.#peek(HEAD_BYTES), cutter.line, cutter.file, options, isTsv);
    await cutter.skipLines(this.#format.headLines);
  }

  #recogniseJson(isNamedJsonLines: boolean): void {
    const { stream, file } = this.cutter;
    this.#format = isJsonArray(stream.bytes, file, isNamedJsonLines) ? "json" : "jsonl";
    if (this.#format === "json") stream.transform((chunks) => markElements(chunks, file));
  }

  /** The next lines, up to about this size, without taking them. */
  async #peek(size: number): Promise<string> {
    const { stream, file, line } = this.cutter;
    await stream.fill(size + 1);
    const { bytes, encoding } = stream;
    const lineEnd = Math.max(bytes.lastIndexOf(0x0a, size), bytes.lastIndexOf(0x0d, size));
    if (bytes.length > size && lineEnd < 0) return this.#peek(2 * size);
    return decodeLines(bytes.length > size ? bytes.subarray(0, lineEnd + 1) : bytes, { file, line, encoding });
  }

  /** Whether no row of a CSV file is left, however many lines of delimiters are. */
  async #isOnlyPaddingLeft(): Promise<boolean> {
    const { stream } = this.cutter;
    if (typeof this.#format === "string") return false;
    const padding = Buffer.from(`\r\n ${this.#format.delimiter}`);
    const isPadding = (): boolean => stream.bytes.every((byte) => padding.includes(byte));
    if (isPadding()) await stream.fill(HEAD_BYTES);
    return stream.isAtEnd && isPadding();
  }
}
