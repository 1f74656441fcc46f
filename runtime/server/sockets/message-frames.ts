import type { SocketMessage } from "../../contracts/actors/sockets";

/**
 * A message that does not fit in a frame of this size is sent as several, each but the last of exactly this size. So
 * a large message can be written in pieces, with a ping or a close frame between any two.
 */
export const MAX_FRAME_BYTES = 256 * 1024;

const LONG_HEADER_BYTES = 10;
const MAX_PAYLOAD_BYTES = MAX_FRAME_BYTES - LONG_HEADER_BYTES;
const FINAL_BIT = 0x80;
const Opcode = { continuation: 0, text: 1, binary: 2 } as const;

/**
 * The bytes that carry a message from a server, by RFC 6455. `ws` would make them anew for each socket, and its
 * `Sender.frame` is in neither its documentation nor its types.
 */
export function framesOf(message: SocketMessage): Buffer {
  const isText = typeof message === "string";
  const payload = isText ? Buffer.from(message) : message;
  const parts: Uint8Array[] = [];
  let opcode: number = isText ? Opcode.text : Opcode.binary;
  let rest = payload;
  while (rest.length > MAX_PAYLOAD_BYTES) {
    parts.push(headerOf(opcode, MAX_PAYLOAD_BYTES), rest.subarray(0, MAX_PAYLOAD_BYTES));
    opcode = Opcode.continuation;
    rest = rest.subarray(MAX_PAYLOAD_BYTES);
  }
  parts.push(headerOf(FINAL_BIT | opcode, rest.length), rest);
  return Buffer.concat(parts);
}

/** The second byte is the length itself, or 126 if that follows in two bytes, or 127 if it follows in eight. */
function headerOf(firstByte: number, length: number): Uint8Array {
  if (length < 126) return Uint8Array.of(firstByte, length);
  if (length < 2 ** 16) return Uint8Array.of(firstByte, 126, length >> 8, length & 0xff);
  const header = Buffer.alloc(LONG_HEADER_BYTES);
  header.set([firstByte, 127]);
  header.writeUInt32BE(length, LONG_HEADER_BYTES - 4);
  return header;
}
