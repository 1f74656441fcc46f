import {
  closeSync,
  fstatSync,
  ftruncateSync,
  openSync,
  readFileSync,
  readSync,
  writeFileSync,
  writeSync,
} from "node:fs";

const NOTICE = Buffer.from("[troupe] Earlier output was dropped.\n");
const CHUNK_BYTES = 1024 * 1024;

/**
 * Cuts a log down to its last `keptBytes`, in place, since its writer holds it open. A file beside the log says how far
 * the kept part has moved, so that a reader in any process goes on where it was.
 */
export function cutLog(path: string, keptBytes: number): void {
  const descriptor = openSync(path, "r+");
  try {
    const shift = fstatSync(descriptor).size - keptBytes - NOTICE.length;
    noteShift(path, shift);
    let length = writeSync(descriptor, NOTICE, 0, NOTICE.length, 0);
    // The writer goes on meanwhile, so the copying goes on to whatever is the end by then, within a bound.
    const chunk = Buffer.alloc(CHUNK_BYTES);
    while (length < 2 * keptBytes + CHUNK_BYTES) {
      const bytes = readSync(descriptor, chunk, 0, CHUNK_BYTES, length + shift);
      if (bytes === 0) break;
      length += writeSync(descriptor, chunk, 0, bytes, length);
    }
    // The file shrinks last and in one step, because that is how a reader notices the cut.
    ftruncateSync(descriptor, length);
  } finally {
    closeSync(descriptor);
  }
}

/** Where a reader goes on that was at `position` before the latest cut: at the start, if that place was not kept. */
export function positionAfterCut(path: string, position: number): number {
  try {
    const moved = position - Number(readFileSync(shiftPath(path), "utf8"));
    return moved >= NOTICE.length ? moved : 0;
  } catch {
    return 0;
  }
}

function noteShift(path: string, bytes: number): void {
  try {
    writeFileSync(shiftPath(path), String(bytes), { mode: 0o600 });
  } catch {
    // On a full disk the cut matters most. Readers then show the kept part again.
  }
}

function shiftPath(path: string): string {
  return `${path}.cut`;
}
