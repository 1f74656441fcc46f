export const NEWLINE = 0x0a;

/** A longer line is passed on in pieces, so that a process which never prints a newline cannot fill the memory. */
const MAX_LINE_BYTES = 32 * 1024 * 1024;

/** Takes the chunks of one stream, and passes on chunks that each end with a newline. It decodes nothing. */
export class WholeLines {
  #held: Uint8Array[] = [];
  #heldBytes = 0;

  constructor(private readonly pass: (lines: Buffer) => void) {}

  write(chunk: Uint8Array): void {
    const end = chunk.lastIndexOf(NEWLINE) + 1;
    if (end > 0) this.#passHeldWith(chunk.subarray(0, end));
    if (end === chunk.length) return;
    this.#held.push(chunk.subarray(end));
    this.#heldBytes += chunk.length - end;
    if (this.#heldBytes > MAX_LINE_BYTES) this.flush();
  }

  /** Ends the unfinished line, if there is one, and passes it on. */
  flush(): void {
    if (this.#heldBytes > 0) this.#passHeldWith(Buffer.of(NEWLINE));
  }

  #passHeldWith(ending: Uint8Array): void {
    const lines = Buffer.concat([...this.#held, ending]);
    this.#held = [];
    this.#heldBytes = 0;
    this.pass(lines);
  }
}
