import type { Socket } from "node:net";
import type { Writable } from "node:stream";

/** Node tells only when a whole write is done, so a slow reader of one large write would seem to have stopped. */
export const MAX_WRITE_BYTES = 256 * 1024;

/** Writes to a socket, or to the response that has that socket, no faster than the client reads. */
export async function writeAtClientsPace(sink: Writable, socket: Socket, bytes: Uint8Array): Promise<void> {
  for (let start = 0; start < bytes.length && !socket.destroyed; start += MAX_WRITE_BYTES) {
    const piece = bytes.length > MAX_WRITE_BYTES ? bytes.subarray(start, start + MAX_WRITE_BYTES) : bytes;
    if (!sink.write(piece)) await drainedOrClosed(socket);
  }
}

export function bytesOf(body: Uint8Array | string | null): Uint8Array {
  return body instanceof Uint8Array ? body : Buffer.from(body ?? "");
}

function drainedOrClosed(socket: Socket): Promise<void> {
  return new Promise((resolve) => {
    const finish = (): void => {
      socket.off("drain", finish).off("close", finish);
      resolve();
    };
    socket.on("drain", finish).on("close", finish);
  });
}
