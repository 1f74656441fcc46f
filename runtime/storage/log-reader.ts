import { closeSync, fstatSync, openSync, readSync } from "node:fs";
import { StringDecoder } from "node:string_decoder";
import { positionAfterCut } from "./cut-log";

/**
 * Reads a log as it grows, and misses nothing when the log is rotated between two reads, and repeats nothing when it is
 * cut. It keeps no file open between reads, and recognises the file that it was reading by its inode.
 */
export class LogReader {
  /** The file that was last read, or `undefined` before the first read. */
  #inode: number | undefined;
  #position = 0;
  /** Holds back the first bytes of a character whose rest has not been written yet. */
  readonly #decoder = new StringDecoder();

  /** The first read starts at most `backlogBytes` before the end. */
  constructor(
    private readonly path: string,
    private readonly backlogBytes = Infinity,
  ) {}

  /** What has been written since the last read. */
  read(): string {
    return withOpenFile(this.path, (file) => {
      if (file.inode === this.#inode && file.size >= this.#position) return this.#readFrom(file, this.#position);
      if (file.inode === this.#inode) return this.#readAfterCut(file);
      const text = this.#inode === undefined ? this.#readBacklog(file) : this.#readAfterRotation(file);
      this.#inode = file.inode;
      return text;
    });
  }

  #readBacklog(current: OpenFile): string {
    const startOf = (bytesToEnd: number): number => Math.max(0, bytesToEnd - this.backlogBytes);
    const older = withOpenFile(rotatedPath(this.path), (file) =>
      this.#readFrom(file, startOf(file.size + current.size)),
    );
    return older + this.#readFrom(current, startOf(current.size));
  }

  #readAfterCut(file: OpenFile): string {
    const position = positionAfterCut(this.path, this.#position);
    return this.#readFrom(file, position <= file.size ? position : 0);
  }

  /** Finishes the file that was being read, if it is now the older half, and goes on from the start of the new file. */
  #readAfterRotation(current: OpenFile): string {
    const older = withOpenFile(rotatedPath(this.path), (file) =>
      file.inode === this.#inode ? this.#readFrom(file, this.#position) : "",
    );
    return older + this.#readFrom(current, 0);
  }

  #readFrom({ descriptor, size }: OpenFile, start: number): string {
    const bytes = Buffer.allocUnsafe(Math.max(0, size - start));
    const length = readSync(descriptor, bytes, 0, bytes.length, start);
    this.#position = start + length;
    return this.#decoder.write(bytes.subarray(0, length));
  }
}

interface OpenFile {
  readonly descriptor: number;
  readonly inode: number;
  readonly size: number;
}

/** Gives the text that `read` takes from the file, or an empty text if the file cannot be opened. */
function withOpenFile(path: string, read: (file: OpenFile) => string): string {
  let descriptor: number;
  try {
    descriptor = openSync(path, "r");
  } catch {
    return "";
  }
  try {
    const { ino, size } = fstatSync(descriptor);
    return read({ descriptor, inode: ino, size });
  } finally {
    closeSync(descriptor);
  }
}

/** Where a log's older half goes when the log is full. */
export function rotatedPath(path: string): string {
  return `${path}.1`;
}

export function lastLines(text: string, lines: number): string {
  return text.trimEnd().split("\n").slice(-lines).join("\n");
}
