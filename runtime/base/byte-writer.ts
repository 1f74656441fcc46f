import { STANDING_BYTES, takeLargeBuffer } from "./large-buffers";

const SHORT_TEXT = 40;
/** A small write may reserve this much more than it turns out to need. */
const SPARE_BYTES = 256;

/** Thrown in place of taking more memory for a message that is past its writer's `maxBytes`. */
export class MessageTooLong extends RangeError {}

/**
 * Writes messages one after another into a slab of memory, and hands each out as a view. A slab is not written over, so
 * a view stays valid for as long as someone holds it: a call can be sent again without a copy having been made.
 */
export class ByteWriter {
  /** Bounds the memory that a message takes. It is looked at only when a slab is full, so a message can end a little past it. */
  protected maxBytes = Infinity;

  #slab = Buffer.allocUnsafeSlow(STANDING_BYTES);
  #view = new DataView(this.#slab.buffer);
  #start = 0;
  #end = 0;

  /** The size of the message so far. */
  get length(): number {
    return this.#end - this.#start;
  }

  byte(value: number): void {
    this.#reserve(1);
    this.#slab[this.#end++] = value;
  }

  /** Writes a safe integer that is not negative, seven bits to a byte. */
  varint(value: number): void {
    this.#reserve(8);
    let rest = value;
    while (rest > 0x7f) {
      this.#slab[this.#end++] = (rest & 0x7f) | 0x80;
      rest = Math.floor(rest / 0x80);
    }
    this.#slab[this.#end++] = rest;
  }

  uint32(value: number): void {
    this.#reserve(4);
    this.#view.setUint32(this.#end, value, true);
    this.#end += 4;
  }

  /** Fills in a number whose place was held by `uint32`. */
  patchUint32(offset: number, value: number): void {
    this.#view.setUint32(this.#start + offset, value, true);
  }

  float64(value: number): void {
    this.#reserve(8);
    this.#view.setFloat64(this.#end, value, true);
    this.#end += 8;
  }

  /** Writes the length, and then the bytes. */
  bytes(source: Uint8Array): void {
    this.varint(source.length);
    this.#reserve(source.length);
    this.#slab.set(source, this.#end);
    this.#end += source.length;
  }

  /** Writes text in the narrowest form that loses nothing. The two lowest bits of the length that precedes it name the form. */
  text(value: string): void {
    if (value.length <= SHORT_TEXT && this.#shortLatin1(value)) return;
    // UTF-8 would turn a lone surrogate into U+FFFD.
    const form = value.isWellFormed() ? TextForm.utf8 : TextForm.utf16le;
    const encoding = form === TextForm.utf8 ? "utf8" : "utf16le";
    const size = Buffer.byteLength(value, encoding);
    const isAscii = size === value.length;
    this.varint(size * 4 + (isAscii ? TextForm.latin1 : form));
    this.#reserve(size);
    this.#end += this.#slab.write(value, this.#end, size, isAscii ? "latin1" : encoding);
  }

  /** Ends the message and returns it. */
  finish(): Uint8Array {
    const message = new Uint8Array(this.#slab.buffer, this.#start, this.length);
    this.#start = this.#end;
    // A large message has its slab to itself, so that the memory can go, or be recycled, as soon as it has been sent.
    if (this.#slab.length > STANDING_BYTES) this.#moveToNewSlab(STANDING_BYTES);
    return message;
  }

  /** Forgets a message that could not be completed. */
  discard(): void {
    this.#end = this.#start;
    this.finish();
  }

  /** Writes the text if it is all Latin-1, and says whether it was. For keys and names, a loop beats a call into native code. */
  #shortLatin1(value: string): boolean {
    this.#reserve(value.length + 8);
    const before = this.#end;
    this.varint(value.length * 4 + TextForm.latin1);
    const slab = this.#slab;
    let end = this.#end;
    for (let index = 0; index < value.length; index++) {
      const unit = value.charCodeAt(index);
      if (unit > 0xff) {
        this.#end = before;
        return false;
      }
      slab[end++] = unit;
    }
    this.#end = end;
    return true;
  }

  #reserve(size: number): void {
    if (this.#end + size > this.#slab.length) this.#grow(size);
  }

  #grow(size: number): void {
    const { length, maxBytes } = this;
    const largestBytes = maxBytes + SPARE_BYTES;
    if (length + size > (size > SPARE_BYTES ? maxBytes : largestBytes)) throw new MessageTooLong();
    // Each step leaves a full slab behind, whereas the part of a slab that is never written takes no memory. So a message
    // that nears the limit gets all that it may need at once.
    const slabBytes = length > maxBytes / 8 ? largestBytes : length * 2 + size + SPARE_BYTES;
    this.#moveToNewSlab(Math.max(STANDING_BYTES, Math.min(largestBytes, slabBytes)));
  }

  #moveToNewSlab(slabBytes: number): void {
    const slab = slabBytes > STANDING_BYTES ? takeLargeBuffer(slabBytes) : Buffer.allocUnsafeSlow(slabBytes);
    this.#end = this.#slab.copy(slab, 0, this.#start, this.#end);
    this.#start = 0;
    this.#slab = slab;
    this.#view = new DataView(slab.buffer);
  }
}

export const TextForm = { latin1: 0, utf8: 1, utf16le: 2 } as const;
