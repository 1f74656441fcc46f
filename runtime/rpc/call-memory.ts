import { recycle, STANDING_BYTES } from "../base/large-buffers";
import { messageOf } from "../base/thrown";
import { troupeError } from "../contracts/errors/errors";
import { MAX_WAITING_BYTES } from "../contracts/limits";
import { SpilledBytes, SpillFile, spillFolder } from "./spill-file";

/** A call of up to this size is not counted, since its bytes take about as much memory as its promise and its record. */
export const UNCOUNTED_BYTES = 1024;

/** How much may wait in memory when the temporary folder takes no more, as on a full or read-only disk. */
const MAX_BYTES_WITHOUT_DISK = 2 * 1024 ** 3;
/** Once calls have repeated this many bytes on disk, the user is told of `troupe.put`. */
const HINT_AFTER_BYTES = 32 * 1024 ** 2;
const PUT_ADVICE = "store it once with `const ref = await troupe.put(value)`, and pass `ref` in its place";

/** The room that some bytes take, until it is released. Releasing it twice is not allowed. */
export interface Reservation {
  /** Set if the room is on disk, and has a copy of the bytes. */
  readonly spilled?: SpilledBytes;
  release(): void;
}

/** A message that lies in memory or on disk. Nothing may read it once it has been released. */
export class KeptMessage {
  constructor(
    readonly bytes: Uint8Array | SpilledBytes,
    private readonly reservation?: Reservation,
  ) {}

  read(): Buffer {
    const { bytes } = this;
    return bytes instanceof SpilledBytes ? bytes.read() : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  }

  release(): void {
    if (!this.reservation) return;
    this.reservation.release();
    if (!(this.bytes instanceof SpilledBytes)) recycle(this.bytes);
  }
}

/** A part of the memory that calls may take. */
interface Allowance {
  readonly maxBytes: number;
  usedBytes: number;
}

/**
 * Bounds the memory that the unfinished calls of a process take. A caller keeps each call until it is answered, since the
 * answer may ask for another try. A callee keeps a call until it starts.
 *
 * Calls stay in memory up to the bound, and further calls go to a temporary file. A call is refused only when neither
 * has room. One huge call stays in memory beside the bound, so that it neither touches the disk nor sends others there.
 */
export class CallMemory {
  /** Small calls have an allowance of their own, so that a few long calls with large arguments do not slow them all. */
  readonly #small: Allowance;
  readonly #large: Allowance;
  /** The size of the huge call, or 0. A call is huge if it would take over half of the allowance of large calls. */
  readonly #huge: Allowance = { maxBytes: Infinity, usedBytes: 0 };
  /** Present while it holds anything. */
  #file: SpillFile | undefined;
  #hasHinted = false;

  constructor(
    maxBytes = MAX_WAITING_BYTES,
    private readonly maxBytesWithoutDisk = MAX_BYTES_WITHOUT_DISK,
    private readonly folder = spillFolder,
  ) {
    this.#small = { maxBytes: maxBytes / 4, usedBytes: 0 };
    this.#large = { maxBytes: maxBytes - this.#small.maxBytes, usedBytes: 0 };
  }

  /** Takes over an encoded message, whose memory may be used for something else from now on. `method` is for messages. */
  keep(message: Uint8Array, method: string): KeptMessage {
    // A small message shares its slab with its neighbours, and would keep in memory those that have gone to disk.
    if (message.length <= UNCOUNTED_BYTES) return new KeptMessage(this.#file ? Buffer.from(message) : message);
    const reservation = this.reserve(message, method);
    if (reservation.spilled) recycle(message);
    return new KeptMessage(reservation.spilled ?? withoutSlack(message), reservation);
  }

  /** Counts the bytes as being in memory or, if that is at its bound, copies them to disk. Throws if neither has room. */
  reserve(bytes: Uint8Array, method: string): Reservation {
    const { length } = bytes;
    const allowance = this.#allowanceFor(length);
    const fits = allowance.usedBytes + length <= allowance.maxBytes;
    const spilled = fits ? undefined : this.#trySpill(bytes, method);
    if (spilled) return { spilled, release: () => this.#releaseSpilled(spilled) };
    allowance.usedBytes += length;
    return {
      release: () => {
        allowance.usedBytes -= length;
      },
    };
  }

  #releaseSpilled({ file, pieces }: SpilledBytes): void {
    file.release(pieces);
    this.#closeFileIfEmpty();
  }

  #allowanceFor(length: number): Allowance {
    if (length <= STANDING_BYTES) return this.#small;
    const isHuge = length > this.#large.maxBytes / 2;
    return isHuge && this.#huge.usedBytes === 0 ? this.#huge : this.#large;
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
      const bytesInMemory = this.#small.usedBytes + this.#large.usedBytes + this.#huge.usedBytes;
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

export const callMemory = new CallMemory();

/** A message may have been written into the recycled memory of a far larger one, all of which it would hold on to. */
function withoutSlack(message: Uint8Array): Uint8Array {
  const { length, buffer } = message;
  const isWasteful = buffer.byteLength > Math.max(STANDING_BYTES, 4 * length) && length < MAX_WAITING_BYTES;
  if (!isWasteful) return message;
  const copy = new Uint8Array(message);
  recycle(message);
  return copy;
}
