// Checks what the user's code gives to `send`, `broadcast` and `close`.
import { isAnyArrayBuffer } from "node:util/types";
import { isSendableCloseCode, MAX_CLOSE_REASON_BYTES, type SocketMessage } from "../../../contracts/actors/sockets";
import { troupeError } from "../../../contracts/errors/errors";

/** The limit on one message, and on all the messages of an instance that wait for a commit. */
export const MAX_OUTPUT_BYTES = 64 * 1024 ** 2;

/** Bytes are copied, so that a later change to them does not reach the client. */
export function toSocketMessage(given: unknown): SocketMessage {
  const message = typeof given === "string" ? given : copyOfBytes(given);
  if (message.length <= MAX_OUTPUT_BYTES) return message;
  const problem = `A socket's message can have at most ${MAX_OUTPUT_BYTES / 1024 ** 2} MiB.`;
  throw troupeError("INVALID_ARGUMENT", `${problem} Send it in parts.`);
}

export function checkClose(code: unknown, reason: unknown): void {
  if (!isSendableCloseCode(code)) {
    const problem = `A socket cannot be closed with the code ${String(code)}.`;
    throw troupeError("INVALID_ARGUMENT", `${problem} Use 1000, or a code of your own from 4000 to 4999.`);
  }
  if (typeof reason !== "string" || Buffer.byteLength(reason) > MAX_CLOSE_REASON_BYTES) {
    const message = `The reason for closing a socket must be a text of at most ${MAX_CLOSE_REASON_BYTES} bytes.`;
    throw troupeError("INVALID_ARGUMENT", message);
  }
}

function copyOfBytes(given: unknown): Uint8Array {
  if (ArrayBuffer.isView(given)) return new Uint8Array(given.buffer, given.byteOffset, given.byteLength).slice();
  if (isAnyArrayBuffer(given)) return new Uint8Array(given).slice();
  const message = "A socket's message must be a string or bytes. To send another value, use JSON.stringify(value).";
  throw troupeError("INVALID_ARGUMENT", message);
}
