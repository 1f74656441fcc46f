import type { Writable } from "node:stream";
import { ignore, settlesWithin } from "../../base/deferred";
import { NEWLINE } from "../../base/whole-lines";

/** How much may wait for a slow reader. */
const MAX_WAITING_BYTES = 64 * 1024 * 1024;

/** Node has no public way to say whether writes to a terminal or a pipe block. */
type OutputStream = Writable & { readonly _handle?: { setBlocking?(isBlocking: boolean): void } };

/**
 * Writes whole lines to a reader that may be slow or gone. It never makes the runtime wait: once too much has piled up, it
 * leaves lines out until the reader has caught up, and then tells `onLeftOut` how many.
 */
export class StandardOutput {
  #leftOutLines = 0;
  #isClosed = false;

  constructor(
    private readonly stream: OutputStream,
    private readonly onLeftOut: (lines: number) => void,
    private readonly maxWaitingBytes = MAX_WAITING_BYTES,
  ) {
    stream.on("error", () => {
      this.#isClosed = true;
    });
    stream.on("drain", () => this.#reportLeftOut());
  }

  write(lines: Buffer): void {
    if (this.#isClosed) return;
    if (this.#leftOutLines > 0 || this.stream.writableLength > this.maxWaitingBytes) {
      this.#leftOutLines += countLines(lines);
      return;
    }
    // A terminal blocks by default. A pipe comes to block when a child process inherits it, as the compiler does under `2>&1`.
    if (process.platform !== "win32") this.stream._handle?.setBlocking?.(false);
    this.stream.write(lines, ignore);
  }

  /** Waits up to `limitMs` for the reader to take all that was written, and says whether there is nothing left for it. */
  async flush(limitMs: number): Promise<boolean> {
    this.#reportLeftOut();
    if (this.#isClosed) return true;
    return settlesWithin(new Promise((resolve) => this.stream.write("", resolve)), limitMs);
  }

  #reportLeftOut(): void {
    const lines = this.#leftOutLines;
    this.#leftOutLines = 0;
    if (lines > 0) this.onLeftOut(lines);
  }
}

function countLines(lines: Buffer): number {
  let total = 0;
  for (let at = lines.indexOf(NEWLINE); at !== -1; at = lines.indexOf(NEWLINE, at + 1)) total++;
  return total;
}
