// Turns the user's keys into byte strings whose `<` order is the keys' order. This is a stored format.
//
// A key is its tag and then its contents. The contents of an array are its elements, each with its own tag. A string
// within an array ends in a zero byte, so the keys that begin with some whole elements are those that begin with their bytes.
import type { StorageKey } from "../../../contracts/actors/storage";
import { troupeError } from "../../../contracts/errors/errors";
import { MAX_ENTRY_KEY_BYTES } from "../../../contracts/limits";

const NUMBER = "\x01";
const STRING = "\x02";
const ARRAY = "\x03";
const END_OF_STRING = "\x00";
/** The characters 0 and 1 are written as this byte and then their number plus one, which keeps zero out of strings. */
const ESCAPE = 1;
const NUMBER_BYTES = 8;
/** Matches a string that differs from its bytes. */
// eslint-disable-next-line no-control-regex
const NEEDS_ENCODING = /[^\x02-\x7f]/;

const numberBytes = Buffer.alloc(NUMBER_BYTES);

/** `subject` names the key in a refusal, as in "The key of storage.set()". */
export function encodeKey(key: unknown, subject: string): string {
  if (Array.isArray(key) && key.length === 0) throw badKey(subject, "is an empty array");
  return encodePrefix(key, subject);
}

/** Like `encodeKey`, but takes the empty array too. The keys that have the prefix are those that begin with the result. */
export function encodePrefix(key: unknown, subject: string): string {
  if (!Array.isArray(key)) return encodePart(key, subject, "is");
  let encoded = ARRAY;
  for (const part of key as unknown[]) {
    encoded += encodePart(part, subject, "holds");
    if (typeof part === "string") encoded += END_OF_STRING;
    checkLength(encoded, subject);
  }
  return encoded;
}

export function decodeKey(encoded: string): StorageKey {
  if (encoded.startsWith(NUMBER)) return decodeNumber(encoded.slice(1));
  if (encoded.startsWith(STRING)) return decodeString(encoded.slice(1));
  const parts: (string | number)[] = [];
  let at = 1;
  while (at < encoded.length) {
    const isNumber = encoded[at] === NUMBER;
    const end = isNumber ? at + 1 + NUMBER_BYTES : encoded.indexOf(END_OF_STRING, at);
    const contents = encoded.slice(at + 1, end);
    parts.push(isNumber ? decodeNumber(contents) : decodeString(contents));
    at = isNumber ? end : end + 1;
  }
  return parts;
}

/** The lowest byte string that is above `encoded`. */
export function justAbove(encoded: string): string {
  return `${encoded}\x00`;
}

/** A byte string above all the keys that have this prefix. What follows a prefix is a tag or UTF-8, and so never 255. */
export function endOfPrefix(prefix: string): string {
  return `${prefix}\xff`;
}

function encodePart(part: unknown, subject: string, verb: "is" | "holds"): string {
  if (typeof part === "number" && !Number.isNaN(part)) return NUMBER + encodeNumber(part);
  if (typeof part !== "string") throw badKey(subject, `${verb} ${describe(part)}`);
  // Encoding only makes a string longer, so a huge one is refused without that work.
  checkLength(part, subject);
  const encoded = STRING + encodeString(part);
  checkLength(encoded, subject);
  return encoded;
}

/** The bits of a float sort as numbers do once a positive one has its sign flipped, and a negative one all of its bits. */
function encodeNumber(value: number): string {
  // Adding zero turns -0 into 0. The two are equal, and so are one key.
  numberBytes.writeDoubleBE(value + 0);
  flipBits(value < 0);
  return numberBytes.toString("latin1");
}

function decodeNumber(bytes: string): number {
  numberBytes.write(bytes, "latin1");
  flipBits(bytes.charCodeAt(0) < 0x80);
  return numberBytes.readDoubleBE();
}

function flipBits(isNegative: boolean): void {
  numberBytes.writeInt32BE(numberBytes.readInt32BE(0) ^ (isNegative ? -1 : 1 << 31), 0);
  if (isNegative) numberBytes.writeInt32BE(~numberBytes.readInt32BE(4), 4);
}

/** Writes UTF-8 by hand, because Node's encoder would turn every lone surrogate into U+FFFD. */
function encodeString(text: string): string {
  if (!NEEDS_ENCODING.test(text)) return text;
  const bytes: number[] = [];
  for (const character of text) {
    const point = character.codePointAt(0) as number;
    const continuation = (shift: number): number => 0x80 | ((point >> shift) & 0x3f);
    if (point <= ESCAPE) bytes.push(ESCAPE, point + 1);
    else if (point < 0x80) bytes.push(point);
    else if (point < 0x800) bytes.push(0xc0 | (point >> 6), continuation(0));
    else if (point < 0x10000) bytes.push(0xe0 | (point >> 12), continuation(6), continuation(0));
    else bytes.push(0xf0 | (point >> 18), continuation(12), continuation(6), continuation(0));
  }
  return String.fromCharCode(...bytes);
}

function decodeString(bytes: string): string {
  if (!NEEDS_ENCODING.test(bytes)) return bytes;
  const points: number[] = [];
  for (let at = 0; at < bytes.length; at++) {
    const byte = bytes.charCodeAt(at);
    if (byte === ESCAPE) points.push(bytes.charCodeAt(++at) - 1);
    else if (byte < 0x80) points.push(byte);
    else if (byte < 0xc0) points.push(((points.pop() as number) << 6) | (byte & 0x3f));
    // The first byte of a character has as many leading ones as the character has bytes.
    else points.push(byte & (0xff >> Math.clz32(~byte << 24)));
  }
  return String.fromCodePoint(...points);
}

function checkLength(encoded: string, subject: string): void {
  if (encoded.length <= MAX_ENTRY_KEY_BYTES) return;
  const message = `${subject} is too long, since the limit is ${MAX_ENTRY_KEY_BYTES} bytes. Put long text in the value, or use its hash as the key.`;
  throw troupeError("INVALID_ARGUMENT", message);
}

function describe(value: unknown): string {
  if (value === undefined || value === null || typeof value === "number") return String(value);
  if (Array.isArray(value)) return "another array";
  if (value instanceof Date) return "a Date, whose getTime() would do";
  return typeof value === "object" ? "an object" : `a ${typeof value}`;
}

function badKey(subject: string, problem: string): Error {
  const rule = 'A key is a string, a number or an array of those, such as ["message", 7].';
  return troupeError("INVALID_ARGUMENT", `${subject} ${problem}. ${rule}`);
}
