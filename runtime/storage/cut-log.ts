import { closeSync, fstatSync, ftruncateSync, openSync, readFileSync, readSync, writeFileSync } from "node:fs";

const NOTICE = Buffer.from("[troupe] Earlier output was dropped.\n");

/**
 * Cuts a log down to its last `keptBytes`, in place, since its writer holds it open. A file beside the log says how far
 * the kept part has moved, so that a reader in any process goes on where it was.
 */
export function cutLog(path: string, keptBytes: number): void {
  const descriptor = openSync(path, "r+");
  try {
    const { size } = fstatSync(descriptor);
    const kept = Buffer.alloc(keptBytes);
    readSync(descriptor, kept, 0, keptBytes, size - keptBytes);
    const content = Buffer.concat([NOTICE, kept]);
    noteShift(path, size - content.length);
    // The file shrinks last and in one step, because that is how a reader notices the cut.
    writeFileSync(descriptor, content);
    ftruncateSync(descriptor, content.length);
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
    writeFileSync(shiftPath(path), String(bytes));
  } catch {
    // On a full disk the cut matters most. Readers then show the kept part again.
  }
}

function shiftPath(path: string): string {
  return `${path}.cut`;
}
