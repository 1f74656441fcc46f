import { accessSync, closeSync, constants, openSync, readSync, statfsSync, unlinkSync, writeSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** Bytes are stored, compared and read back in pieces of at most this size. */
const PIECE_BYTES = 256 * 1024;
/** This many bytes from the middle of a piece serve to find a stored piece that may be equal to it. */
const SAMPLE_BYTES = 64;
const PRIVATE = 0o600;
/** The number by which Linux names a file system that lies in memory. */
const TMPFS = 0x01021994;

/** A range of a spill file, which several spilled values may share. */
export interface Piece {
  readonly position: number;
  readonly length: number;
  /** Set for a piece that can be shared. */
  readonly fingerprint: string | undefined;
  users: number;
}

/** Bytes that lie in a spill file until they are released. */
export class SpilledBytes {
  constructor(
    readonly file: SpillFile,
    readonly pieces: readonly Piece[],
    readonly length: number,
  ) {}

  read(): Buffer {
    const bytes = Buffer.allocUnsafeSlow(this.length);
    this.pieces.forEach((piece, index) => this.file.read(piece, bytes.subarray(index * PIECE_BYTES)));
    return bytes;
  }

  /** Reads each piece only when it is asked for. */
  *readInPieces(): Generator<Buffer, void> {
    for (const piece of this.pieces) yield this.file.read(piece, Buffer.allocUnsafe(piece.length));
  }
}

/**
 * A temporary file for bytes that would take too much memory. Its name is removed before anything is written, so
 * nobody can find the file, and the system takes its space back however the process ends.
 *
 * Calls that are made in a loop often repeat a large argument, so equal pieces are stored once. The places of released
 * pieces are used again, and the file takes at most half of the room that its disk had when it was made.
 */
export class SpillFile {
  /** How many bytes did not have to be written, because the file had them already. */
  repeatedBytes = 0;

  readonly #descriptor: number;
  readonly #maxBytes: number;
  #end = 0;
  #pieceCount = 0;
  /** The positions of the free slots, by their size. */
  readonly #freeSlots = new Map<number, number[]>();
  readonly #byFingerprint = new Map<string, Piece>();
  readonly #scratch = Buffer.allocUnsafeSlow(PIECE_BYTES);

  constructor(folder: string) {
    const { bavail, bsize } = statfsSync(folder);
    this.#maxBytes = (bavail * bsize) / 2;
    const path = join(folder, `troupe-calls-${crypto.randomUUID()}`);
    this.#descriptor = openSync(path, "wx+", PRIVATE);
    unlinkSync(path);
  }

  get isEmpty(): boolean {
    return this.#pieceCount === 0;
  }

  /** Stores all of the bytes, or throws and stores none. */
  write(bytes: Uint8Array): SpilledBytes {
    const source = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
    const pieces: Piece[] = [];
    try {
      for (let offset = 0; offset < source.length; offset += PIECE_BYTES) {
        const part = source.subarray(offset, offset + PIECE_BYTES);
        const fingerprint = fingerprintOf(part, offset);
        pieces.push(this.#share(part, fingerprint) ?? this.#store(part, fingerprint));
      }
    } catch (error) {
      this.release(pieces);
      throw error;
    }
    return new SpilledBytes(this, pieces, bytes.length);
  }

  /** Reads the piece into the start of `target`, and gives `target`. */
  read({ position, length }: Piece, target: Buffer): Buffer {
    const bytesRead = readSync(this.#descriptor, target, 0, length, position);
    if (bytesRead < length) throw new Error("The temporary file of waiting calls has been cut short.");
    return target;
  }

  release(pieces: readonly Piece[]): void {
    for (const piece of pieces) {
      piece.users--;
      if (piece.users > 0) continue;
      this.#pieceCount--;
      this.#freeSlotsFor(piece.length).push(piece.position);
      const { fingerprint } = piece;
      if (fingerprint && this.#byFingerprint.get(fingerprint) === piece) this.#byFingerprint.delete(fingerprint);
    }
  }

  close(): void {
    closeSync(this.#descriptor);
  }

  #share(bytes: Buffer, fingerprint: string | undefined): Piece | undefined {
    const piece = fingerprint === undefined ? undefined : this.#byFingerprint.get(fingerprint);
    if (!piece || !this.read(piece, this.#scratch).equals(bytes)) return undefined;
    piece.users++;
    this.repeatedBytes += piece.length;
    return piece;
  }

  #store(bytes: Buffer, fingerprint: string | undefined): Piece {
    const { length } = bytes;
    const freeSlots = this.#freeSlotsFor(length);
    if (freeSlots.length === 0) freeSlots.push(this.#addSlot(slotSizeFor(length)));
    // The slot is taken only once the write has succeeded.
    const position = freeSlots.at(-1) as number;
    for (let written = 0; written < length;) {
      written += writeSync(this.#descriptor, bytes, written, length - written, position + written);
    }
    freeSlots.pop();
    const piece: Piece = { position, length, fingerprint, users: 1 };
    this.#pieceCount++;
    if (fingerprint) this.#byFingerprint.set(fingerprint, piece);
    return piece;
  }

  #addSlot(size: number): number {
    const position = this.#end;
    if (position + size > this.#maxBytes) throw new Error("the calls have taken half of the free room on its disk");
    this.#end += size;
    return position;
  }

  #freeSlotsFor(length: number): number[] {
    const size = slotSizeFor(length);
    const slots = this.#freeSlots.get(size) ?? [];
    this.#freeSlots.set(size, slots);
    return slots;
  }
}

/** Many Linux systems keep `/tmp` in memory, where a spill file would save nothing, and `/var/tmp` on disk. */
export function spillFolder(usual = tmpdir(), fallback = "/var/tmp"): string {
  if (process.env.TMPDIR) return usual;
  try {
    if (statfsSync(usual).type !== TMPFS) return usual;
    accessSync(fallback, constants.W_OK);
    return fallback;
  } catch {
    return usual;
  }
}

/** Slots come in powers of two, so that a freed slot fits many later pieces. */
function slotSizeFor(length: number): number {
  return 2 ** Math.ceil(Math.log2(length));
}

/** Equal pieces at the same offset have the same fingerprint. Only pieces of the full size have one. */
function fingerprintOf(piece: Buffer, offset: number): string | undefined {
  if (piece.length < PIECE_BYTES) return undefined;
  const middle = PIECE_BYTES / 2;
  return `${offset}:${piece.toString("latin1", middle, middle + SAMPLE_BYTES)}`;
}
