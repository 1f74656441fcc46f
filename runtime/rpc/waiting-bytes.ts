import { tmpdir } from "node:os";
import { recycle, STANDING_BYTES } from "../base/large-buffers";
import { messageOf } from "../base/thrown";
import { troupeError } from "../contracts/errors/errors";
import { MAX_WAITING_BYTES } from "../contracts/limits";
import { SpilledBytes, SpillFile } from "./spill-file";

/** The bytes of a call that waits, in memory or on disk. */
export type KeptBytes = Uint8Array | SpilledBytes;

/** A call of up to this size is not counted, since its bytes take about as much memory as its promise and its record. */
export const UNCOUNTED_BYTES = 1024;

/** How much may wait in memory when the temporary folder takes no more, as on a full or read-only disk. */
const MAX_BYTES_WITHOUT_DISK = 2 * 1024 ** 3;
/** Once calls have repeated this many bytes on disk, the user is told of `troupe.put`. */
const HINT_AFTER_BYTES = 32 * 1024 ** 2;
const PUT_ADVICE = "store it once with `const ref = await troupe.put(value)`, and pass `ref` in its place";

/** A part of the memory that waiting calls may take. */
interface Allowance {
  readonly maxBytes: number;
  usedBytes: number;
}

/**
 * Bounds the memory that the calls of a process take while they wait, wherever that is: in a route's queue, for a
 * promise among their arguments, in a socket that is not being read, or for an answer that may ask for another try.
 *
 * Calls stay in memory up to the bound, and further calls go to a temporary file. A call is refused only when neither
 * has room. Whatever `keep` gives must be released exactly once.
 */
export class WaitingBytes {
  /** Small calls have an allowance of their own, so that one long call with a large argument does not slow them all. */
  readonly #small: Allowance;
  readonly #large: Allowance;
  /** Present while it holds anything. */
  #file: SpillFile | undefined;
  #hasHinted = false;

  constructor(
    maxBytes = MAX_WAITING_BYTES,
    private readonly maxBytesWithoutDisk = MAX_BYTES_WITHOUT_DISK,
    private readonly folder = tmpdir,
  ) {
    this.#small = { maxBytes: maxBytes / 4, usedBytes: 0 };
    this.#large = { maxBytes: maxBytes - this.#small.maxBytes, usedBytes: 0 };
  }

  /** Takes over an encoded message, whose memory may be used for something else from now on. `method` is for messages. */
  keep(message: Uint8Array, method: string): KeptBytes {
    // A small message shares its slab with its neighbours, and would keep in memory those that have gone to disk.
    if (message.length <= UNCOUNTED_BYTES) return this.#file ? Buffer.from(message) : message;
    const spilled = this.spillIfFull(message, method);
    if (!spilled) return withoutSlack(message);
    recycle(message);
    return spilled;
  }

  /** Releases what `keep` gave, which nothing may read afterwards. */
  release(kept: KeptBytes): void {
    if (kept.length <= UNCOUNTED_BYTES) return;
    if (kept instanceof SpilledBytes) return this.releaseSpilled(kept);
    this.uncount(kept.length);
    recycle(kept);
  }

  /** Copies the bytes to disk if memory is at its bound. Otherwise it counts them as being in memory, until `uncount`. */
  spillIfFull(bytes: Uint8Array, method: string): SpilledBytes | undefined {
    const allowance = this.#allowanceFor(bytes.length);
    // A single call never touches the disk, however large it is.
    const fits = allowance.usedBytes === 0 || allowance.usedBytes + bytes.length <= allowance.maxBytes;
    const spilled = fits ? undefined : this.#trySpill(bytes, method);
    if (!spilled) allowance.usedBytes += bytes.length;
    return spilled;
  }

  uncount(length: number): void {
    this.#allowanceFor(length).usedBytes -= length;
  }

  releaseSpilled({ file, pieces }: SpilledBytes): void {
    file.release(pieces);
    this.#closeFileIfEmpty();
  }

  #allowanceFor(length: number): Allowance {
    return length > STANDING_BYTES ? this.#large : this.#small;
  }

  /** Gives nothing if the disk does not take the bytes but memory still can. */
  #trySpill(bytes: Uint8Array, method: string): SpilledBytes | undefined {
    try {
      this.#file ??= new SpillFile(this.folder());
      const spilled = this.#file.write(bytes);
      if (this.#file.repeatedBytes >= HINT_AFTER_BYTES) this.#hintOnce(method);
      return spilled;
    } catch (cause) {
      this.#closeFileIfEmpty();
      const bytesInMemory = this.#small.usedBytes + this.#large.usedBytes;
      if (bytesInMemory + bytes.length <= this.maxBytesWithoutDisk) return undefined;
      const problem = `${method}() was refused, because waiting calls take ${Math.round(bytesInMemory / 1024 ** 2)} MiB of memory, and no more can be put in ${this.folder()} (${messageOf(cause)}).`;
      const advice = `Await some calls before making more. If they share a large value, ${PUT_ADVICE}.`;
      throw troupeError("PENDING_CALLS_LIMIT", `${problem} ${advice}`, { cause });
    }
  }

  #closeFileIfEmpty(): void {
    if (!this.#file?.isEmpty) return;
    this.#file.close();
    this.#file = undefined;
  }

  #hintOnce(method: string): void {
    if (this.#hasHinted) return;
    this.#hasHinted = true;
    console.warn(`troupe: Many calls of ${method}() each carry the same large value. To save time, ${PUT_ADVICE}.`);
  }
}

export const waitingBytes = new WaitingBytes();

/** A message may have been written into the recycled memory of a far larger one, all of which it would hold on to. */
function withoutSlack(message: Uint8Array): Uint8Array {
  const { length, buffer } = message;
  const isWasteful = buffer.byteLength > Math.max(STANDING_BYTES, 4 * length) && length < MAX_WAITING_BYTES;
  if (!isWasteful) return message;
  const copy = new Uint8Array(message);
  recycle(message);
  return copy;
}
