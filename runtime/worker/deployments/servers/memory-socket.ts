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
  #idleTimer: NodeJS.Timeout | undefined;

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
    this.#idleTimer?.refresh();
    return this.push(bytes);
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
    this.#idleTimer?.refresh();
    for (const { chunk } of writes) {
      this.bytesWritten += chunk.length;
      if (this.client) this.client.received(chunk);
      // A server that writes past the end of its response must not spoil the next one.
      else if (chunk.length > 0) setImmediate(() => this.destroy());
    }
    if (this.client) this.client.whenReady(callback);
    else callback();
  }

  override _final(callback: WriteCallback): void {
    this.client?.closed();
    callback();
  }

  override _destroy(error: Error | null, callback: WriteCallback): void {
    clearTimeout(this.#idleTimer);
    this.client?.closed();
    callback(error);
  }
}

function familyOf(address: string): string {
  return isIPv6(address) ? "IPv6" : "IPv4";
}
