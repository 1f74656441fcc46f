import type { ChannelListener } from "./channel";

/**
 * What arrives on a connection while a call waits for a shared value to reach this node. It is all put off, the
 * connection's end included, so that calls keep their order as they would behind a call that carried the value itself.
 */
export class FrameBacklog {
  readonly #frames: Buffer[] = [];
  #hasClosed = false;

  /** Copies the frame, because the channel reuses its buffer. */
  add(buffer: Buffer, start: number, end: number): void {
    this.#frames.push(Buffer.from(buffer.subarray(start, end)));
  }

  noteClosed(): void {
    this.#hasClosed = true;
  }

  dropFirst(): void {
    this.#frames.shift();
  }

  replay(listener: ChannelListener): void {
    try {
      for (const frame of this.#frames) listener.frame(frame, 0, frame.length);
    } finally {
      if (this.#hasClosed) listener.closed();
    }
  }
}
