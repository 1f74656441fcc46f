import { recycle, STANDING_BYTES, takeLargeBuffer } from "../base/large-buffers";
import { MAX_FRAME_BYTES } from "../contracts/limits";
import { LENGTH_BYTES } from "./frames";

/**
 * Cuts a stream of bytes into frames. The socket reads straight into `space()`, so a frame is never assembled from
 * chunks, however large it is.
 */
export class FrameSplitter {
  readonly #standing = Buffer.allocUnsafeSlow(STANDING_BYTES);
  #buffer = this.#standing;
  #filled = 0;

  /** `onFrame` gets a range of a buffer that is overwritten once it returns. */
  constructor(private readonly onFrame: (buffer: Buffer, start: number, end: number) => void) {}

  /** Where the next bytes belong. Never empty. */
  space(): Buffer {
    return this.#filled === 0 ? this.#buffer : this.#buffer.subarray(this.#filled);
  }

  /** Takes note of `size` bytes that were put into `space()`. */
  filled(size: number): void {
    const buffer = this.#buffer;
    const end = this.#filled + size;
    let start = 0;
    let needed = 0;
    while (end - start >= LENGTH_BYTES) {
      needed = LENGTH_BYTES + buffer.readUInt32LE(start);
      if (needed > LENGTH_BYTES + MAX_FRAME_BYTES) throw new RangeError("A frame is longer than the limit.");
      if (end - start < needed) break;
      this.onFrame(buffer, start + LENGTH_BYTES, start + needed);
      start += needed;
      needed = 0;
    }
    this.#filled = end - start;
    if (start === 0 && needed <= buffer.length) return;
    this.#buffer = needed > STANDING_BYTES ? takeLargeBuffer(needed) : this.#standing;
    if (end > start) buffer.copy(this.#buffer, 0, start, end);
    recycle(buffer);
  }

  /** For sources that bring their own buffers. */
  push(chunk: Buffer): void {
    for (let offset = 0; offset < chunk.length;) {
      const size = chunk.copy(this.space(), 0, offset);
      offset += size;
      this.filled(size);
    }
  }
}
