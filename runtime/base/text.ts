import { isAscii, isUtf8 } from "node:buffer";
import { getBOMEncoding, TextDecoder as StandardDecoder } from "@exodus/bytes/encoding-lite.js";

// This is the one place that works out the encoding of a data file, `troupe.json` or `.env`. Source code is always UTF-8.
//
// The library reads byte-order marks, and decodes as the WHATWG Encoding Standard says. Some releases of Node do not:
// they read Windows-1252 as Latin-1, and so lose "€". The standard leaves open which encoding a file without a mark has,
// and statistical detectors such as chardet misjudge short files ("José" as ASCII, unmarked UTF-16 as Latin-1). So two
// rules are ours: what is not UTF-8 is Windows-1252, and a data file with a zero in every other byte is UTF-16.

/** Decodes a whole file as editors save them: UTF-16 with a byte-order mark, UTF-8, or else Windows-1252. */
export function decodeText(bytes: Uint8Array): string {
  // The library's `legacyHookDecode` would trust a UTF-8 mark, and spoil the Windows-1252 lines appended to such a file.
  const encoding = markedUtf16(bytes) ?? (isUtf8(bytes) ? "utf-8" : "windows-1252");
  return new StandardDecoder(encoding).decode(bytes);
}

/**
 * The encodings in which a large file can be cut at its line breaks, and each piece be decoded by itself. With
 * `"unknown"`, nothing has shown yet which of the other two the file has.
 */
export type LineEncoding = "utf-8" | "windows-1252" | "unknown";

/** How to get from the bytes of a large file to bytes in a `LineEncoding`. */
export interface StreamEncoding {
  readonly encoding: LineEncoding;
  /** The file's own encoding, if its bytes have to pass through `utf8Recoder` first. */
  readonly recodeFrom?: string;
  /** The length of a byte-order mark that the caller has to drop. */
  readonly markBytes: number;
}

/** Works out a large file's encoding from its first bytes, and from the `TextDecoder` label that the user gave. */
export function streamEncodingOf(head: Uint8Array, label: string | undefined): StreamEncoding {
  const given = label === undefined ? undefined : new TextDecoder(label).encoding;
  // The label "utf-16" means little-endian, but people use it for both byte orders. So the file's own order wins.
  const mayBeUtf16 = given === undefined || given.startsWith("utf-16");
  const utf16 = mayBeUtf16 ? (markedUtf16(head) ?? unmarkedUtf16(head)) : undefined;
  const hasUtf8Mark = getBOMEncoding(head) === "utf-8";
  const encoding = utf16 ?? given ?? (hasUtf8Mark ? "utf-8" : "unknown");
  if (encoding === "utf-8" || encoding === "windows-1252" || encoding === "unknown") {
    return { encoding, markBytes: hasUtf8Mark ? 3 : 0 };
  }
  return { encoding: "utf-8", recodeFrom: encoding, markBytes: 0 };
}

/**
 * Gives a function that turns a file's chunks into UTF-8, and throws at bytes that `encoding` does not allow. Call it
 * once more without a chunk at the end of the file.
 *
 * This uses Node's decoder, because the library's tables differ from Node's for Shift JIS, Big5, KOI8-U and others.
 */
export function utf8Recoder(encoding: string): (chunk?: Uint8Array) => Buffer {
  const decoder = new TextDecoder(encoding, { fatal: true });
  return (chunk) => Buffer.from(decoder.decode(chunk, { stream: chunk !== undefined }));
}

/** Whether these whole lines show that their file is UTF-8. ASCII shows nothing, since Windows-1252 has it too. */
export function showsUtf8(lines: Uint8Array): boolean {
  return !isAscii(lines) && isUtf8(lines);
}

export type DecodedLines =
  | { readonly text: string; readonly isGuess: boolean }
  /** The file is UTF-8, but the line with this index is not. */
  | { readonly faultyLine: number };

/** Decodes a run of whole lines of a large file. `isGuess` says that they were taken for Windows-1252 unasked. */
export function decodeLines(bytes: Buffer, encoding: LineEncoding): DecodedLines {
  if (isAscii(bytes)) return { text: bytes.toString("latin1"), isGuess: false };
  if (encoding !== "windows-1252") {
    if (isUtf8(bytes)) return { text: bytes.toString(), isGuess: false };
    const raw = bytes.toString("latin1");
    if (encoding === "utf-8" || UTF8_SEQUENCE.test(raw)) {
      return { faultyLine: raw.split(/\r\n?|\n/).findIndex((line) => !isUtf8(Buffer.from(line, "latin1"))) };
    }
  }
  return { text: new StandardDecoder("windows-1252").decode(bytes), isGuess: encoding === "unknown" };
}

/**
 * Characters of UTF-8, as they look when read as Latin-1. Other encodings hardly ever make these sequences, so they tell
 * a damaged UTF-8 file, which must be refused, from a Windows-1252 file.
 */
const UTF8_SEQUENCE =
  /[\xc2-\xc5][\x80-\xbf]|[\xd0-\xd9][\x80-\xbf][\xd0-\xd9][\x80-\xbf]|[\xe0-\xef][\x80-\x9f\xa1-\xbf][\x80-\xbf]|\xf0[\x90-\xbf][\x80-\xbf]{2}/;

function markedUtf16(bytes: Uint8Array): string | undefined {
  const marked = getBOMEncoding(bytes);
  return marked?.startsWith("utf-16") ? marked : undefined;
}

/** In UTF-16, every other byte of Latin text is zero. */
function unmarkedUtf16(bytes: Uint8Array): string | undefined {
  const head = bytes.subarray(0, 256);
  const evenZeros = head.filter((byte, index) => byte === 0 && index % 2 === 0).length;
  const oddZeros = head.filter((byte, index) => byte === 0 && index % 2 === 1).length;
  if (evenZeros === 0 && oddZeros > head.length / 4) return "utf-16le";
  if (oddZeros === 0 && evenZeros > head.length / 4) return "utf-16be";
  return undefined;
}
