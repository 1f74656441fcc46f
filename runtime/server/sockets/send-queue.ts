import type { Writable } from "node:stream";
import { Queue } from "../../base/queue";
import { MAX_FRAME_BYTES } from "./message-frames";

/**
 * The frames that wait for one client. Those of one turn of the event loop leave in one write, and no more is written
 * while the system has not taken the last write. So a slow client's backlog stays here, where the frames of a broadcast
 * are shared with the other clients, and where it can be dropped. A write always ends at the end of a frame.
 */
export class SendQueue {
  /** What has been added and not yet written. */
  bytes = 0;
  /** Grows whenever the system has taken a large write. */
  drains = 0;
  readonly #frames = new Queue<Buffer>();
  #isFlushDue = false;
  #onEmpty: (() => void) | undefined;

  /** `mayWrite` is false once a close frame has been written, which no message may follow. */
  constructor(
    private readonly socket: Writable,
    private readonly mayWrite: () => boolean,
  ) {
    socket.on("drain", () => {
      this.drains++;
      this.#flush();
    });
  }

  /** `frames` is what `framesOf` has made of one message. */
  add(frames: Buffer): void {
    this.bytes += frames.length;
    if (frames.length <= MAX_FRAME_BYTES) this.#frames.push(frames);
    else this.#addOneByOne(frames);
    if (this.#isFlushDue) return;
    this.#isFlushDue = true;
    setImmediate(() => {
      this.#isFlushDue = false;
      this.#flush();
    });
  }

  /** Calls `onEmpty` once everything has been written, which may be at once. */
  finish(onEmpty: () => void): void {
    this.#onEmpty = onEmpty;
    this.#flush();
  }

  /** Drops what has not been written. */
  clear(): void {
    this.#frames.drain();
    this.bytes = 0;
  }

  #addOneByOne(frames: Buffer): void {
    for (let start = 0; start < frames.length; start += MAX_FRAME_BYTES) {
      this.#frames.push(frames.subarray(start, start + MAX_FRAME_BYTES));
    }
  }

  #flush(): void {
    const { socket } = this;
    while (this.bytes > 0 && this.mayWrite() && !socket.writableNeedDrain) socket.write(this.#takeBatch());
    if (this.bytes > 0) return;
    const onEmpty = this.#onEmpty;
    this.#onEmpty = undefined;
    onEmpty?.();
  }

  #takeBatch(): Buffer {
    const batch: Buffer[] = [];
    let size = 0;
    for (let next = this.#frames.peek(); next && size + next.length <= MAX_FRAME_BYTES; next = this.#frames.peek()) {
      this.#frames.shift();
      batch.push(next);
      size += next.length;
    }
    this.bytes -= size;
    return batch.length === 1 ? (batch[0] as Buffer) : Buffer.concat(batch, size);
  }
}
