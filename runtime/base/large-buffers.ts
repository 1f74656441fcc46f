/** The size of the buffers that small messages share. A larger message gets a buffer of its own. */
export const STANDING_BYTES = 64 * 1024;

const KEEP_MS = 1000;
const MAX_KEPT = 2;

let kept: Buffer<ArrayBuffer>[] = [];
let timer: NodeJS.Timeout | undefined;

/**
 * Gives a buffer of at least this size, which may hold old data. Touching fresh memory takes ten times as long as copying into
 * memory that has been used, so large buffers are kept for a moment in case another large message follows.
 */
export function takeLargeBuffer(size: number): Buffer<ArrayBuffer> {
  const index = kept.findIndex(({ length }) => length >= size);
  return (index < 0 ? undefined : kept.splice(index, 1)[0]) ?? Buffer.allocUnsafeSlow(size);
}

/** Gives back the memory of a message that nothing will read again. A small message, which shares its memory, is ignored. */
export function recycle({ buffer }: Uint8Array): void {
  if (buffer.byteLength <= STANDING_BYTES) return;
  kept = [Buffer.from(buffer as ArrayBuffer), ...kept].slice(0, MAX_KEPT);
  if (timer) timer.refresh();
  else timer = setTimeout(forgetKept, KEEP_MS).unref();
}

function forgetKept(): void {
  kept = [];
}
