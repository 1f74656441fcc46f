import { Queue } from "../../../base/queue";

/** The queue holds its writer back at this size, and gives out pieces of at most this size. */
const PIECE_BYTES = 64 * 1024;

/**
 * The bytes that a server has written, and that have yet to go to the front door. Small writes leave together, and a large
 * write leaves in pieces. A large write is not copied, since its writer is held back until all of it has left.
 */
export class ChunkQueue {
  size = 0;
  readonly #chunks = new Queue<Buffer>();
  /** How much of the first chunk has been taken. */
  #taken = 0;
  #heldWriter: (() => void) | undefined;

  add(chunk: Buffer): void {
    if (chunk.length === 0) return;
    this.#chunks.push(chunk.length < PIECE_BYTES ? Buffer.from(chunk) : chunk);
    this.size += chunk.length;
  }

  /** Calls `proceed` at once if there is room, and otherwise when the queue has been emptied. */
  whenRoom(proceed: () => void): void {
    if (this.size < PIECE_BYTES) proceed();
    else this.#heldWriter = proceed;
  }

  take(maxBytes = PIECE_BYTES): Buffer {
    const piece = Buffer.allocUnsafe(Math.min(maxBytes, this.size));
    let filled = 0;
    while (filled < piece.length) {
      const chunk = this.#chunks.peek() as Buffer;
      const copied = chunk.copy(piece, filled, this.#taken);
      filled += copied;
      this.#taken += copied;
      if (this.#taken < chunk.length) continue;
      this.#chunks.shift();
      this.#taken = 0;
    }
    this.size -= filled;
    if (this.size === 0 && this.#heldWriter) {
      queueMicrotask(this.#heldWriter);
      this.#heldWriter = undefined;
    }
    return piece;
  }
}
