import { recycle, STANDING_BYTES, takeLargeBuffer } from "../base/large-buffers";
import { MAX_FRAME_BYTES } from "../contracts/limits";
import { LENGTH_BYTES } from "./frames";

/**
 * Cuts a stream of bytes into frames. The socket reads straight into `space()`, so a frame is never assembled from
 * chunks, however large it is.
 */
export class FrameSplitter {
  /** The usual buffer. A frame that does not fit gets a large buffer of its own, until it has been read. */
  readonly #standing = Buffer.allocUnsafeSlow(STANDING_BYTES);
  #buffer = this.#standing;
  #filled = 0;

  /** `onFrame` gets a range of a buffer that is overwritten once it returns. */
  constructor(private readonly onFrame: (buffer: Buffer, start: number, end: number) => void) {}

  /** The range into which the next bytes are to be read. It is never empty. */
  space(): Buffer {
    return this.#filled === 0 ? this.#buffer : this.#buffer.subarray(this.#filled);
  }

  /** Takes `size` bytes that were put into `space()`, and passes on the frames that they complete. */
  filled(size: number): void {
    const buffer = this.#buffer;
    const end = this.#filled + size;
    let start = 0;
    // The size of the unfinished frame at `start`, once its length has arrived.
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
    // The unfinished frame moves to the start of a buffer that can hold all of it.
    this.#buffer = needed > STANDING_BYTES ? takeLargeBuffer(needed) : this.#standing;
    if (end > start) buffer.copy(this.#buffer, 0, start, end);
    recycle(buffer);
  }

  /** Takes bytes from a stream that cannot read into `space()`. */
  push(chunk: Buffer): void {
    for (let offset = 0; offset < chunk.length;) {
      const size = chunk.copy(this.space(), 0, offset);
      offset += size;
      this.filled(size);
    }
  }
}
