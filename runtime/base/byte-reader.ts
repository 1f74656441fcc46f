import { TextForm } from "./byte-writer";

/** By `TextForm`. */
const ENCODINGS = ["latin1", "utf8", "utf16le"] as const;

const CACHED_NAME_BYTES = 32;
/** Recently read names, by their hash. A name that collides with another replaces it. */
const names = new Array<string>(1024).fill("");

/** Reads what `ByteWriter` wrote. Reading past the end throws a `RangeError`. */
export class ByteReader {
  constructor(
    private readonly buffer: Buffer,
    private position = 0,
    private readonly end = buffer.length,
  ) {}

  get remaining(): number {
    return this.end - this.position;
  }

  /** The bytes that are still to be read, as a view. */
  peekRest(): Buffer {
    return this.buffer.subarray(this.position, this.end);
  }

  byte(): number {
    return this.buffer[this.#take(1)] as number;
  }

  varint(): number {
    let value = 0;
    for (let scale = 1; scale <= 2 ** 49; scale *= 0x80) {
      const byte = this.byte();
      value += (byte & 0x7f) * scale;
      if (byte < 0x80) return value;
    }
    throw new RangeError("A number in the data is too long.");
  }

  float64(): number {
    return this.buffer.readDoubleLE(this.#take(8));
  }

  /** Copies the bytes, because the buffer that is being read will be reused. */
  bytes(): ArrayBuffer {
    const size = this.varint();
    const start = this.#take(size);
    const copy = Buffer.allocUnsafeSlow(size);
    this.buffer.copy(copy, 0, start, start + size);
    return copy.buffer;
  }

  /** Skips the bytes that `bytes()` would copy, and says where they lie in the buffer. */
  skipBytes(): { start: number; length: number } {
    const length = this.varint();
    return { start: this.#take(length), length };
  }

  text(): string {
    return this.#text(this.varint());
  }

  /** Reads text that is likely to come again, such as a key. Finding it in a cache is several times faster than decoding it. */
  name(): string {
    const header = this.varint();
    const size = header / 4;
    if (size > CACHED_NAME_BYTES || header % 4 !== TextForm.latin1) return this.#text(header);
    const { buffer } = this;
    const start = this.#take(size);
    let hash = size;
    for (let index = 0; index < size; index++) hash = (hash * 31 + (buffer[start + index] as number)) & 0xfffff;
    const slot = hash % names.length;
    const cached = names[slot] as string;
    let same = cached.length === size;
    for (let index = 0; same && index < size; index++) same = cached.charCodeAt(index) === buffer[start + index];
    if (same) return cached;
    const name = buffer.toString("latin1", start, start + size);
    names[slot] = name;
    return name;
  }

  #text(header: number): string {
    const form = header % 4;
    const start = this.#take((header - form) / 4);
    return this.buffer.toString(ENCODINGS[form] ?? "utf16le", start, this.position);
  }

  #take(size: number): number {
    if (size > this.remaining) throw new RangeError("The data ends too early.");
    const start = this.position;
    this.position += size;
    return start;
  }
}
