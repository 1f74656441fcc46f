import { closeSync, fstatSync, openSync, readSync, rmSync, writeFileSync } from "node:fs";
import { open, readFile, stat } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { randomId } from "../base/ids";

/** A larger file is kept out of memory. In practice that is esbuild's binary. */
const MAX_MEMORY_BYTES = 2 * 1024 * 1024;
const CHUNK_BYTES = 512 * 1024;

/** The content that a file had, which lasts as long as this process does, whatever becomes of the file. */
export interface KeptFile {
  readonly size: number;
  read(): Buffer;
}

export async function keepFile(path: string): Promise<KeptFile> {
  const { size } = await stat(path);
  // Windows cannot delete a file that is open.
  const isForDisk = size > MAX_MEMORY_BYTES && process.platform !== "win32";
  return isForDisk ? keepOnDisk(path).catch(() => keepInMemory(path)) : keepInMemory(path);
}

async function keepInMemory(path: string): Promise<KeptFile> {
  const bytes = await readFile(path);
  return { size: bytes.length, read: () => bytes };
}

/** The copy is open and has no name, so no cleaner can remove it, and the system frees it when this process ends. */
async function keepOnDisk(path: string): Promise<KeptFile> {
  const copy = join(tmpdir(), `troupe-kept-${randomId()}`);
  const descriptor = openSync(copy, "wx+", 0o600);
  // The name goes before anything is written, so that a kill leaves nothing behind.
  rmSync(copy);
  try {
    await copyInto(descriptor, path);
  } catch (error) {
    closeSync(descriptor);
    throw error;
  }
  const { size } = fstatSync(descriptor);
  const read = (): Buffer => {
    const bytes = Buffer.allocUnsafe(size);
    return bytes.subarray(0, readSync(descriptor, bytes, 0, size, 0));
  };
  return { size, read };
}

/** One buffer serves for the whole file, since a stream's chunks would stay in an idle process until the next collection. */
async function copyInto(descriptor: number, path: string): Promise<void> {
  const source = await open(path, "r");
  const buffer = Buffer.allocUnsafe(CHUNK_BYTES);
  try {
    for (;;) {
      const { bytesRead } = await source.read(buffer);
      if (bytesRead === 0) return;
      writeFileSync(descriptor, buffer.subarray(0, bytesRead));
    }
  } finally {
    await source.close();
  }
}
