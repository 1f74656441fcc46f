import { randomBytes } from "node:crypto";
import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { networkInterfaces } from "node:os";
import { createServer, type Server, type TLSSocket } from "node:tls";
import { deferred, type Deferred, ignore } from "../../base/deferred";
import { messageOf } from "../../base/thrown";
import type { ClusterConfig } from "../../contracts/cluster/config";
import { troupeError } from "../../contracts/errors/errors";
import { type Credential, LINK_TLS } from "./link-protocol";

/** A credential for one node agent, and the connection that the agent will make with it. */
export interface IssuedCredential {
  readonly credential: Credential;
  readonly connection: Promise<TLSSocket>;
  /** Makes an unused credential worthless. A connection that has been made stays open. */
  revoke(): void;
}

const HANDSHAKE_MS = 10_000;

/**
 * The TLS listener that a cluster's node agents dial. Each agent gets a pre-shared key of its own, with which the
 * handshake proves each side to the other. A key works once, and the port is open only while some key is unused.
 */
export class DialBackListener {
  /** By the credential's id. */
  readonly #unused = new Map<string, { readonly key: Buffer; readonly connection: Deferred<TLSSocket> }>();
  /** The id that each socket named in its handshake. */
  readonly #claimedIds = new WeakMap<TLSSocket, string>();
  #server: Promise<Server> | undefined;

  /** `guessHost` gives the address at which the nodes reach this machine. It is asked only if the settings name none. */
  async issue(settings: ClusterConfig["dialBack"], guessHost: () => Promise<string>): Promise<IssuedCredential> {
    const host = settings?.host ?? (await guessHost());
    // An address that is not this machine's, such as that of a tunnel, cannot be bound. Then all addresses are.
    const listenHost = settings?.listen ?? (isOwnAddress(host) ? host : undefined);
    const id = randomBytes(16).toString("hex");
    const key = randomBytes(32);
    const connection = deferred<TLSSocket>();
    this.#unused.set(id, { key, connection });
    try {
      this.#server ??= this.#listen(listenHost, settings?.port ?? 0);
      const server = await this.#server;
      const { port } = server.address() as AddressInfo;
      const credential = { host, port, id, key: key.toString("hex") };
      return { credential, connection: connection.promise, revoke: () => this.#revoke(id) };
    } catch (cause) {
      this.#revoke(id);
      throw troupeError(
        "CLUSTER_UNAVAILABLE",
        `The runtime cannot listen for its workers: ${messageOf(cause)}. Check "dialBack".`,
      );
    }
  }

  async #listen(host: string | undefined, port: number): Promise<Server> {
    const pskCallback = (socket: TLSSocket, id: string): Buffer | null => {
      this.#claimedIds.set(socket, id);
      return this.#unused.get(id)?.key ?? null;
    };
    const options = { ...LINK_TLS, pskCallback, handshakeTimeout: HANDSHAKE_MS };
    const server = createServer(options, (socket) => this.#accept(socket));
    server.on("tlsClientError", (_error, socket) => socket.destroy());
    await once(server.listen(port, host), "listening");
    return server;
  }

  /**
   * A completed handshake is not enough. A resumed TLS session names no key, and two handshakes with the same key can
   * be under way at once, of which only the first to arrive here may count.
   */
  #accept(socket: TLSSocket): void {
    socket.on("error", ignore);
    const id = this.#claimedIds.get(socket) ?? "";
    const unused = this.#unused.get(id);
    if (!unused) {
      socket.destroy();
      return;
    }
    this.#revoke(id);
    unused.connection.resolve(socket);
  }

  #revoke(id: string): void {
    const wasUnused = this.#unused.delete(id);
    if (!wasUnused || this.#unused.size > 0) return;
    this.#server?.then((server) => server.close(), ignore);
    this.#server = undefined;
  }
}

function isOwnAddress(host: string): boolean {
  const own = Object.values(networkInterfaces()).flatMap((addresses = []) => addresses.map(({ address }) => address));
  return host === "localhost" || host.startsWith("127.") || own.includes(host);
}
