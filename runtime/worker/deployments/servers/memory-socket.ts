import type { ServerResponse } from "node:http";
import { type AddressInfo, isIPv6 } from "node:net";
import { Duplex } from "node:stream";
import type { ConnectionEnds } from "../../../contracts/deployments/http";

/** What stands at the client's end of a memory socket, for one request. */
export interface SocketClient {
  /** Takes bytes that the server has written. They may change once the write has been acknowledged. */
  received(bytes: Buffer): void;
  /** Calls `acknowledge` when the server may write more. */
  whenReady(acknowledge: () => void): void;
  /** The server has room for more of what the client sends. */
  wanted(): void;
  /** The server will write no more. */
  closed(): void;
}

/** How long a server gets to call `res.end()` once it has written all that its response may hold. */
const END_LIMIT_MS = 10_000;

type WriteCallback = (error?: Error | null) => void;

/**
 * What a user's server gets in place of a TCP socket. It stands for one connection of one client to the front door, and
 * tells that connection's addresses. Beside a duplex stream, it has what servers and their libraries use of `net.Socket`.
 */
export class MemorySocket extends Duplex {
  readonly remoteAddress: string;
  readonly remotePort: number;
  readonly remoteFamily: string;
  readonly localAddress: string;
  readonly localPort: number;
  /** `true` if the client has spoken TLS. A plain socket has no such property, and so has `undefined`. */
  readonly encrypted: true | undefined;
  bytesRead = 0;
  bytesWritten = 0;
  /** Absent between two requests. */
  client: SocketClient | undefined;
  /** Node's server keeps the response here until that has finished. */
  declare _httpMessage: ServerResponse | null | undefined;
  #idleTimer: NodeJS.Timeout | undefined;
  #pendingWrite: WriteCallback | undefined;
  #isRetired = false;
  #hasOverrun = false;

  constructor([remoteAddress, remotePort, localAddress, localPort]: ConnectionEnds, isEncrypted: boolean) {
    super();
    this.remoteAddress = remoteAddress;
    this.remotePort = remotePort;
    this.remoteFamily = familyOf(remoteAddress);
    this.localAddress = localAddress;
    this.localPort = localPort;
    this.encrypted = isEncrypted || undefined;
  }

  /** Gives the server bytes from the client, and says whether it has room for more. */
  send(bytes: Uint8Array): boolean {
    this.bytesRead += bytes.length;
    this.noteActivity();
    return this.push(bytes);
  }

  /** Whether the server is done with the previous request, and would take another. */
  get isReady(): boolean {
    return !this.client && !this._httpMessage && !this.#isRetired && this.writable;
  }

  noteActivity(): void {
    this.#idleTimer?.refresh();
  }

  /** The client has its response, although the server may yet have to call `res.end()`. What it writes until then is dropped. */
  endExchange(mayBeReused: boolean): void {
    const response = this._httpMessage;
    this.client = undefined;
    if (response && !response.writableEnded) {
      const timer = setTimeout(() => !response.writableEnded && this.destroy(), END_LIMIT_MS).unref();
      response.once("close", () => clearTimeout(timer));
    }
    if (!mayBeReused || this.#isRetired) this.retire();
  }

  /** Closes the socket once its exchange has ended. The server sees its response finish, and only then the connection close. */
  retire(): void {
    const close = (): void => {
      if (!this.readableEnded) this.push(null);
      setImmediate(() => this.destroy());
    };
    this.#isRetired = true;
    if (this.client || this.destroyed) return;
    if (this._httpMessage) this._httpMessage.once("finish", close);
    else setImmediate(close);
  }

  noteOverrun(): void {
    if (this.#hasOverrun) return;
    this.#hasOverrun = true;
    const path = this._httpMessage?.req.url?.split("?", 1)[0] ?? "a request";
    console.error(
      `The response to ${path} went on past its content-length, and the rest was dropped. Mend or drop that header.`,
    );
  }

  address(): AddressInfo {
    return { address: this.localAddress, family: familyOf(this.localAddress), port: this.localPort };
  }

  setTimeout(idleMs: number, onTimeout?: () => void): this {
    clearTimeout(this.#idleTimer);
    this.#idleTimer = undefined;
    if (idleMs <= 0 || this.destroyed) return this;
    this.#idleTimer = setTimeout(() => this.emit("timeout"), idleMs).unref();
    return onTimeout ? this.once("timeout", onTimeout) : this;
  }

  destroySoon(): void {
    this.end(() => this.destroy());
  }

  resetAndDestroy(): this {
    return this.destroy();
  }

  // The front door has the real socket, and makes these choices for it.
  setNoDelay(): this {
    return this;
  }
  setKeepAlive(): this {
    return this;
  }
  ref(): this {
    return this;
  }
  unref(): this {
    return this;
  }

  override _read(): void {
    this.client?.wanted();
  }

  override _writev(writes: { chunk: Buffer }[], callback: WriteCallback): void {
    this.noteActivity();
    for (const { chunk } of writes) {
      this.bytesWritten += chunk.length;
      if (this.client) this.client.received(chunk);
      else if (chunk.length > 0 && this._httpMessage) this.noteOverrun();
    }
    if (!this.client) return callback();
    this.#pendingWrite = callback;
    this.client.whenReady(this.#finishWrite);
  }

  readonly #finishWrite = (error?: Error): void => {
    const callback = this.#pendingWrite;
    this.#pendingWrite = undefined;
    callback?.(error);
  };

  override _final(callback: WriteCallback): void {
    this.client?.closed();
    callback();
  }

  override _destroy(error: Error | null, callback: WriteCallback): void {
    clearTimeout(this.#idleTimer);
    this.client?.closed();
    if (this.#pendingWrite) this.#finishWrite(Object.assign(new Error("write ECANCELED"), { code: "ECANCELED" }));
    callback(error);
  }
}

function familyOf(address: string): string {
  return isIPv6(address) ? "IPv6" : "IPv4";
}
