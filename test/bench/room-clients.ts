// The clients of the `room` row. They share the cores with the server, so they are bare sockets that only walk the frames.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { connect, type Socket } from "node:net";
import { deferred } from "../../runtime/base/deferred";
import { range } from "../support/rows";

const CLIENTS = 100;
const MESSAGE_BYTES = 100;
const SAMPLE_MS = 2000;

// The first byte of a frame that is whole.
const TEXT = 0x81;
const PING = 0x89;
const PONG = 0x8a;
const HEAD_BYTES = 2;
const MASKED = 0x80;

/** All clients read into this, since each has finished with what it read before the next one reads. */
const READ_BUFFER = Buffer.alloc(256 * 1024);

/**
 * Deliveries a second in a room in which everybody hears everybody. In each round every client sends one message, and
 * the round ends when every client has received them all.
 */
export async function deliveriesPerS(url: string) {
  const clients = range(0, CLIENTS).map((number) => new RoomClient(new URL(url), number));
  try {
    await Promise.all(clients.map((client) => client.progress.promise));
    const startedMs = performance.now();
    let rounds = 0;
    for (; performance.now() - startedMs < SAMPLE_MS; rounds++) {
      await Promise.all(clients.map((client) => client.playRound()));
    }
    const elapsedMs = performance.now() - startedMs;
    for (const { heardFrom } of clients) assert.deepEqual([...heardFrom], Array(CLIENTS).fill(rounds));
    return (1000 * rounds * CLIENTS * CLIENTS) / elapsedMs;
  } finally {
    await Promise.all(clients.map((client) => client.close()));
  }
}

class RoomClient {
  /** How many messages have come from each client. */
  readonly heardFrom = new Uint32Array(CLIENTS);
  /** Resolves when the socket has opened, and later when a round's messages have all come. */
  progress = deferred();

  readonly #socket: Socket;
  readonly #message: Buffer;
  readonly #closed = deferred();
  #isOpen = false;
  #awaited = 0;
  /** The start of a frame whose end has not arrived. */
  #rest: Buffer | undefined;

  constructor({ host, hostname, port, pathname }: URL, number: number) {
    // Each byte of a message is its sender's number, which is below 128 and so valid as text.
    this.#message = clientFrame(TEXT, Buffer.alloc(MESSAGE_BYTES, number));
    const onread = { buffer: READ_BUFFER, callback: (size: number) => this.#read(size) };
    this.#socket = connect({ host: hostname, port: Number(port), noDelay: true, onread });
    this.#socket.on("error", (error) => this.progress.reject(error));
    this.#socket.on("close", () => {
      this.progress.reject(new Error("The server has closed a socket of the room."));
      this.#closed.resolve();
    });
    const key = randomBytes(16).toString("base64");
    const headers = `connection: upgrade\r\nupgrade: websocket\r\nsec-websocket-version: 13\r\nsec-websocket-key: ${key}`;
    this.#socket.write(`GET ${pathname} HTTP/1.1\r\nhost: ${host}\r\n${headers}\r\n\r\n`);
  }

  playRound() {
    this.progress = deferred();
    this.#awaited = CLIENTS;
    this.#socket.write(this.#message);
    return this.progress.promise;
  }

  close() {
    this.#socket.destroy();
    return this.#closed.promise;
  }

  #read(size: number) {
    const fresh = READ_BUFFER.subarray(0, size);
    const bytes = this.#rest ? Buffer.concat([this.#rest, fresh]) : fresh;
    const used = this.#isOpen ? this.#readFrames(bytes) : this.#readHandshake(bytes);
    this.#rest = used < bytes.length ? Buffer.from(bytes.subarray(used)) : undefined;
    return true;
  }

  #readHandshake(bytes: Buffer) {
    const headEnd = bytes.indexOf("\r\n\r\n");
    if (headEnd < 0) return 0;
    this.#isOpen = bytes.toString().startsWith("HTTP/1.1 101");
    if (this.#isOpen) this.progress.resolve();
    else this.#socket.destroy(new Error(`The server has refused a socket: ${bytes}`));
    return headEnd + "\r\n\r\n".length;
  }

  /** No frame here has more than 125 bytes, so a frame's second byte is its length. */
  #readFrames(bytes: Buffer) {
    let start = 0;
    while (start + HEAD_BYTES <= bytes.length) {
      const length = bytes[start + 1]!;
      const end = start + HEAD_BYTES + length;
      if (end > bytes.length) break;
      if (bytes[start] === TEXT && length === MESSAGE_BYTES) this.#noteMessage(bytes[end - 1]!);
      else if (bytes[start] === PING) this.#socket.write(clientFrame(PONG, bytes.subarray(end - length, end)));
      else this.#socket.destroy(new Error(`The server has sent an unexpected frame: ${bytes.subarray(start, end)}`));
      start = end;
    }
    return start;
  }

  #noteMessage(sender: number) {
    this.heardFrom[sender]!++;
    this.#awaited--;
    if (this.#awaited === 0) this.progress.resolve();
  }
}

/** The mask is a real one, since servers skip the work of unmasking for a mask of zeros. */
function clientFrame(firstByte: number, payload: Buffer) {
  const mask = randomBytes(4);
  const masked = payload.map((byte, index) => byte ^ mask[index % mask.length]!);
  return Buffer.concat([Buffer.of(firstByte, MASKED | payload.length), mask, masked]);
}
