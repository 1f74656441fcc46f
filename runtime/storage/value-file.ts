import { closeSync, mkdirSync, openSync, readdirSync, readSync, rmSync, writeSync } from "node:fs";
import { dirname, join } from "node:path";
import { codeOf } from "../base/thrown";
import { diskFull, troupeError } from "../contracts/errors/errors";
import { VALUE_ID, valueGone } from "../contracts/values/shared-ref";
import { STORAGE_LIMIT } from "../contracts/values/size-limits";
import { type ReviveHandle, ValueReader } from "../contracts/values/value-reader";
import { ValueWriter } from "../contracts/values/value-writer";

// The file of a shared value holds the format's number (1 byte), the length of the body (4 bytes), the body, and blocks.
// The body is the encoded value without the content of its large typed arrays, each of which is a block. A block goes
// straight from the user's memory to the file and back, so it is never in a process twice.
//
// Job folders hold such files, so later releases must be able to read them.

const FORMAT = 1;
const HEAD_BYTES = 5;
const MIN_BLOCK_BYTES = 16 * 1024;
/** Node reads and writes less than 2 GiB at a time. */
const MAX_STEP_BYTES = 1024 ** 3;
/** How much of a file crosses to or from a cluster in one request. */
const CHUNK_BYTES = 3 * 1024 ** 2;

/** Refuses an id that is none, since an id comes from another process. */
export function valuePath(folder: string, id: string): string {
  if (!VALUE_ID.test(id)) throw valueGone();
  return join(folder, id);
}

export function valueIdsIn(folder: string): string[] {
  try {
    return readdirSync(folder).filter((name) => VALUE_ID.test(name));
  } catch (error) {
    if (codeOf(error) === "ENOENT") return [];
    throw error;
  }
}

/** Gives the file's size. It does not yield, so that later changes to the value do not reach the file. */
export function writeValueFile(path: string, value: unknown): number {
  const parts = fileParts(value);
  try {
    return writeChunks(path, 0, parts);
  } catch (error) {
    rmSync(path, { force: true });
    throw error;
  }
}

/** Whether the file is what writing this value would give. It is compared a chunk at a time, to take little memory. */
export function fileHoldsValue(path: string, value: unknown): boolean {
  return reading(path, (file) => {
    for (const part of fileParts(value)) {
      for (let offset = 0; offset < part.length; offset += CHUNK_BYTES) {
        const expected = part.subarray(offset, offset + CHUNK_BYTES);
        if (!readUpTo(file, expected.length, null).equals(expected)) return false;
      }
    }
    return true;
  });
}

export function readValueFile(path: string, revive: ReviveHandle): unknown {
  return reading(path, (file) => {
    const next = (size: number): Buffer<ArrayBuffer> => {
      const bytes = readUpTo(file, size, null);
      if (bytes.length === size) return bytes;
      throw troupeError("STATE_DAMAGED", `The shared value in ${path} ends too early. Put the value again.`);
    };
    const head = next(HEAD_BYTES);
    if (head[0] !== FORMAT) {
      throw troupeError("STATE_TOO_NEW", `The shared value in ${path} is in a format that this Troupe cannot read.`);
    }
    return new BodyReader(next(head.readUInt32LE(1)), next).root(revive);
  });
}

/** The part of a file that begins at `offset`. It is empty at the file's end. */
export function readChunk(path: string, offset: number): Buffer {
  return reading(path, (file) => readUpTo(file, CHUNK_BYTES, offset));
}

/** Writes the chunks one after another, and gives the offset at which they end. Offset 0 begins the file anew. */
export function writeChunks(path: string, offset: number, chunks: readonly Uint8Array[]): number {
  let file: number | undefined;
  let position = offset;
  try {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    file = openSync(path, offset === 0 ? "w" : "r+", 0o600);
    for (const chunk of chunks) {
      for (let done = 0; done < chunk.length;) {
        done += writeSync(file, chunk, done, Math.min(chunk.length - done, MAX_STEP_BYTES), position + done);
      }
      position += chunk.length;
    }
    return position;
  } catch (error) {
    throw diskFull(error) ?? error;
  } finally {
    if (file !== undefined) closeSync(file);
  }
}

function fileParts(value: unknown): Uint8Array[] {
  const writer = new BodyWriter();
  writer.root(value, "value");
  const body = writer.release();
  const head = Buffer.alloc(HEAD_BYTES, FORMAT);
  head.writeUInt32LE(body.length, 1);
  return [head, body, ...writer.blocks];
}

function reading<T>(path: string, read: (file: number) => T): T {
  let file: number;
  try {
    file = openSync(path, "r");
  } catch (error) {
    throw codeOf(error) === "ENOENT" ? valueGone() : error;
  }
  try {
    return read(file);
  } finally {
    closeSync(file);
  }
}

/** Without an offset, this goes on where the last read has ended. The result has its memory to itself. */
function readUpTo(file: number, size: number, offset: number | null): Buffer<ArrayBuffer> {
  const bytes = Buffer.allocUnsafeSlow(size);
  for (let done = 0; done < size;) {
    const read = readSync(
      file,
      bytes,
      done,
      Math.min(size - done, MAX_STEP_BYTES),
      offset === null ? null : offset + done,
    );
    if (read === 0) return bytes.subarray(0, done);
    done += read;
  }
  return bytes;
}

/** Writes the size of a block in place of its content. A size of 0 says that the content follows in the body. */
class BodyWriter extends ValueWriter {
  readonly blocks: Uint8Array[] = [];
  protected override maxBytes = STORAGE_LIMIT.maxBytes;

  override bytes(source: Uint8Array): void {
    const isBlock = source.length >= MIN_BLOCK_BYTES;
    this.varint(isBlock ? source.length : 0);
    if (isBlock) this.blocks.push(source);
    else super.bytes(source);
  }

  /** This writer was not borrowed, and must not be lent to a call. */
  override release(): Uint8Array {
    return this.finish();
  }
}

class BodyReader extends ValueReader {
  constructor(
    body: Buffer,
    private readonly nextBlock: (size: number) => Buffer<ArrayBuffer>,
  ) {
    super(body);
  }

  override bytes(): ArrayBuffer {
    const blockBytes = this.varint();
    return blockBytes > 0 ? this.nextBlock(blockBytes).buffer : super.bytes();
  }
}
