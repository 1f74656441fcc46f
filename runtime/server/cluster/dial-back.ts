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

/** A credential that has been given out, and the connection that will use it up. */
export interface Invitation {
  readonly credential: Credential;
  readonly connection: Promise<TLSSocket>;
  withdraw(): void;
}

const HANDSHAKE_MS = 10_000;

/**
 * The listener that a cluster's nodes dial. Each gets a key of its own, by which TLS proves both sides to each other, and
 * which works once. It listens only while a key is out.
 */
export class DialBack {
  readonly #invited = new Map<string, { readonly key: Buffer; readonly arrival: Deferred<TLSSocket> }>();
  readonly #identities = new WeakMap<TLSSocket, string>();
  #listening: Promise<Server> | undefined;

  /** `guess` gives the address by which the nodes reach this machine, if the settings do not. */
  async invite(settings: ClusterConfig["dialBack"], guess: () => Promise<string>): Promise<Invitation> {
    const { host = await guess(), port = 0, listen = isOwnAddress(host) ? host : undefined } = settings ?? {};
    const id = randomBytes(16).toString("hex");
    const key = randomBytes(32);
    const arrival = deferred<TLSSocket>();
    this.#invited.set(id, { key, arrival });
    try {
      const server = await (this.#listening ??= this.#listen(listen, port));
      const credential = { host, port: (server.address() as AddressInfo).port, id, key: key.toString("hex") };
      return { credential, connection: arrival.promise, withdraw: () => this.#forget(id) };
    } catch (cause) {
      this.#forget(id);
      throw troupeError(
        "CLUSTER_UNAVAILABLE",
        `The runtime cannot listen for its workers: ${messageOf(cause)}. Check "dialBack".`,
      );
    }
  }

  async #listen(host: string | undefined, port: number): Promise<Server> {
    const pskCallback = (socket: TLSSocket, id: string): Buffer | null => {
      this.#identities.set(socket, id);
      return this.#invited.get(id)?.key ?? null;
    };
    const server = createServer({ ...LINK_TLS, pskCallback, handshakeTimeout: HANDSHAKE_MS }, (socket) => {
      // A resumed session names no key, and of two handshakes with one key only the first finds it here.
      const id = this.#identities.get(socket.on("error", ignore)) ?? "";
      const invited = this.#invited.get(id);
      if (!invited) return void socket.destroy();
      this.#forget(id);
      invited.arrival.resolve(socket);
    });
    server.on("tlsClientError", (_error, socket) => socket.destroy());
    await once(server.listen(port, host), "listening");
    return server;
  }

  #forget(id: string): void {
    if (!this.#invited.delete(id) || this.#invited.size > 0) return;
    this.#listening?.then((server) => server.close(), ignore);
    this.#listening = undefined;
  }
}

function isOwnAddress(host: string): boolean {
  const own = Object.values(networkInterfaces()).flatMap((addresses = []) => addresses.map(({ address }) => address));
  return host === "localhost" || host.startsWith("127.") || own.includes(host);
}
