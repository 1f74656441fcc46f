import type { ChunkQueue } from "./chunk-queue";

// The little of RFC 6455 that is needed to close a WebSocket whose frames are the user's server's to write.

/** A close frame with the code 1012, "Service Restart", which tells a client that it may connect again. */
const SERVICE_RESTART_FRAME = Buffer.from([0x88, 2, 0x03, 0xf4]);

/** The lengths of 126 and 127 stand for a length in the next 2 and 8 bytes. */
const EXTENDED_LENGTH_BYTES: Record<number, number> = { 126: 2, 127: 8 };
const FIXED_HEADER_BYTES = 2;
const MAX_HEADER_BYTES = 10;

/** Passes a server's frames on, and can end them with a close frame of its own, which it puts in between two of them. */
export class WebSocketOutput {
  readonly #boundaries = new FrameBoundaries();
  #restartNotice: "none" | "due" | "sent" = "none";

  constructor(private readonly queue: Pick<ChunkQueue, "add">) {}

  add(bytes: Buffer): void {
    // No frame may follow a close frame.
    if (this.#restartNotice === "sent") return;
    this.queue.add(bytes);
    this.#boundaries.pass(bytes);
    this.#sendRestartNoticeIfDue();
  }

  /** The client answers with a close frame of its own, on which the server closes as it always does. */
  announceRestart(): void {
    if (this.#restartNotice === "none") this.#restartNotice = "due";
    this.#sendRestartNoticeIfDue();
  }

  #sendRestartNoticeIfDue(): void {
    if (this.#restartNotice !== "due" || !this.#boundaries.isBetweenFrames) return;
    this.#restartNotice = "sent";
    this.queue.add(SERVICE_RESTART_FRAME);
  }
}

export class FrameBoundaries {
  readonly #header = Buffer.alloc(MAX_HEADER_BYTES);
  #headerSize = 0;
  #payloadLeft = 0;

  get isBetweenFrames(): boolean {
    return this.#headerSize === 0 && this.#payloadLeft === 0;
  }

  pass(bytes: Buffer): void {
    let offset = 0;
    while (offset < bytes.length) {
      if (this.#payloadLeft > 0) {
        const skipped = Math.min(this.#payloadLeft, bytes.length - offset);
        this.#payloadLeft -= skipped;
        offset += skipped;
      } else {
        this.#addToHeader(bytes[offset++] as number);
      }
    }
  }

  /** A server's frames have no mask, so the header ends with the length. */
  #addToHeader(byte: number): void {
    const header = this.#header;
    header[this.#headerSize++] = byte;
    if (this.#headerSize < FIXED_HEADER_BYTES) return;
    const shortLength = (header[1] as number) & 0x7f;
    const extendedBytes = EXTENDED_LENGTH_BYTES[shortLength] ?? 0;
    if (this.#headerSize < FIXED_HEADER_BYTES + extendedBytes) return;
    this.#headerSize = 0;
    if (extendedBytes === 0) this.#payloadLeft = shortLength;
    else if (extendedBytes === 2) this.#payloadLeft = header.readUInt16BE(FIXED_HEADER_BYTES);
    else this.#payloadLeft = Number(header.readBigUInt64BE(FIXED_HEADER_BYTES));
  }
}
