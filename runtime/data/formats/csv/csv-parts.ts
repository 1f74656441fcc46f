import type { FileInput, Part } from "../part";
import { type Framing, TextCutter } from "../text/text-cutter";
import { textParts } from "../text/text-parts";
import type { TextStream } from "../text/text-stream";
import { type Dialect, sniffDialect } from "./csv-dialect";
import type { CsvSchema } from "./csv-schema";

/** How much of a file's start is searched for its delimiter and its header. */
const HEAD_BYTES = 256 * 1024;
/** How much of each file is sampled when its turn comes, for the columns that the files before it did not have. */
const LATE_SAMPLE_BYTES = 64 * 1024;
/** How far to look for another row below lines that hold only delimiters. */
const PADDING_BYTES = 256 * 1024;

export async function sampleCsv(input: FileInput, schema: CsvSchema, maxBytes: number): Promise<number> {
  const cutter = await TextCutter.open(input);
  try {
    const dialect = await readHeader(cutter, input);
    const text = await cutter.peek(maxBytes);
    schema.sample(text, dialect, input.file);
    return text.length;
  } finally {
    cutter.close();
  }
}

export async function* csvParts(input: FileInput, schema: CsvSchema): AsyncGenerator<Part> {
  const { file, warn } = input;
  const cutter = await TextCutter.open(input);
  try {
    const dialect = await readHeader(cutter, input);
    schema.sample(await cutter.peek(LATE_SAMPLE_BYTES), dialect, file);
    const layout = schema.layoutOf(dialect, file, warn);
    if (dialect.doubt) warn("header", `${file.name}: ${dialect.doubt}`);
    const framing: Framing = {
      quoting: dialect.hasQuotes === false ? undefined : dialect,
      overlongAdvice: "Look for a quote that is never closed.",
    };
    const isLast = (): Promise<boolean> => isOnlyPaddingLeft(cutter.stream, dialect.delimiter);
    yield* textParts(cutter, input, { layout, framing, isLast });
  } finally {
    cutter.close();
  }
}

/** Works out the dialect, and leaves the cutter at the first row. */
async function readHeader(cutter: TextCutter, input: FileInput): Promise<Dialect> {
  await cutter.skipLines(input.options.skipLines ?? 0);
  const head = await cutter.peek(HEAD_BYTES);
  const dialect = sniffDialect(head, cutter.line, input);
  await cutter.skipLines(dialect.headLines);
  return dialect;
}

/** Whether the rest of the file holds no row, however many lines of delimiters it has. */
async function isOnlyPaddingLeft(stream: TextStream, delimiter: string): Promise<boolean> {
  const padding = Buffer.from(`\r\n ${delimiter}`);
  const isPadding = (): boolean => stream.bytes.every((byte) => padding.includes(byte));
  if (isPadding()) await stream.fill(PADDING_BYTES);
  return stream.isAtEnd && isPadding();
}
