import { closeSync, fstatSync, openSync, readSync } from "node:fs";
import { StringDecoder } from "node:string_decoder";

/** Reads a log as it grows, across rotations. It keeps no file open between reads. */
export class LogReader {
  #inode: number | undefined;
  #position = 0;
  readonly #decoder = new StringDecoder();

  /** The first read starts at most `backlogBytes` before the end. */
  constructor(
    private readonly path: string,
    private readonly backlogBytes = Infinity,
  ) {}

  /** What has been written since the last read. */
  read(): string {
    const isFirst = this.#inode === undefined;
    return this.#readFile(this.path, (inode, size) => {
      if (inode === this.#inode && size >= this.#position) return "";
      const older = this.#readFile(rotatedPath(this.path), (olderInode, olderSize) => {
        if (isFirst) this.#position = Math.max(0, olderSize + size - this.backlogBytes);
        return isFirst || olderInode === this.#inode ? "" : undefined;
      });
      this.#inode = inode;
      this.#position = isFirst ? Math.max(0, size - this.backlogBytes) : 0;
      return older;
    });
  }

  /** `seek` sets the position for the file that it is shown, and returns the text that precedes it, or nothing to skip it. */
  #readFile(path: string, seek: (inode: number, size: number) => string | undefined): string {
    let descriptor: number;
    try {
      descriptor = openSync(path, "r");
    } catch {
      return "";
    }
    try {
      const { ino, size } = fstatSync(descriptor);
      const before = seek(ino, size);
      if (before === undefined) return "";
      const bytes = Buffer.allocUnsafe(Math.max(0, size - this.#position));
      const length = readSync(descriptor, bytes, 0, bytes.length, this.#position);
      this.#position += length;
      return before + this.#decoder.write(bytes.subarray(0, length));
    } finally {
      closeSync(descriptor);
    }
  }
}

/** Where a log's older half goes when it is full. */
export function rotatedPath(path: string): string {
  return `${path}.1`;
}

export function lastLines(text: string, lines: number): string {
  return text.trimEnd().split("\n").slice(-lines).join("\n");
}
