import { once } from "node:events";
import type { Server, ServerResponse } from "node:http";
import { type AddressInfo, isIPv6, type Socket } from "node:net";
import { finished } from "node:stream/promises";
import { deferred, settlesWithin } from "../../../base/deferred";
import { messageOf } from "../../../base/thrown";
import type { HttpConfig } from "../../../contracts/config";
import type { FrontDoorAccess } from "../../../contracts/deployments/methods";
import { httpOptions } from "../../../contracts/deployments/options";
import { troupeError } from "../../../contracts/errors/errors";
import type { ClientSockets } from "../../sockets/client-sockets";
import { type Certificate, loadCertificate } from "./certificate";
import type { ClientConnection } from "./client-connection";
import type { ClientConnections } from "./client-connections";
import { Dispatcher, type Pages } from "./dispatcher";
import { HostCheck } from "./hosts";
import { createHttpServer } from "./http-server";
import { encodePath, type Mount, Routes } from "./routes";
import type { Tunnel } from "./tunnel";

export type { Mount };

const DEFAULTS = httpOptions.defaults;
const CLOSING_CHECK_MS = 10;
/** How long the clients of actors' sockets get to answer the close frames of a stop. */
const SOCKETS_CLOSING_MS = 1000;

/**
 * The HTTP server in front of all applications. It finds the application with the longest matching route, and sends the
 * request to a replica as a call, through the same kind of router that a deployment's handle uses.
 */
export class FrontDoor {
  readonly #dispatcher: Dispatcher;
  #server: Server | undefined;
  #config: HttpConfig = {};
  #port = 0;
  #certificate: Certificate | undefined;
  #isDraining = false;

  /** The files that `tls` names are relative to `root`. */
  constructor(
    private readonly clients: ClientConnections,
    private readonly sockets: ClientSockets,
    pages: Pages,
    private readonly root: string,
  ) {
    this.#dispatcher = new Dispatcher(sockets, {
      metrics: () => pages.metrics(),
      whyUnready: () => (this.#isDraining ? "The runtime is stopping." : pages.whyUnready()),
    });
  }

  /** What the latest successful `open` was given, and the port that it took. Nothing before the first. */
  get address(): { readonly config: HttpConfig; readonly port: number } | undefined {
    return this.#server && { config: this.#config, port: this.#port };
  }

  get access(): FrontDoorAccess {
    return { allowedHosts: this.#config.allowedHosts, certificate: this.#certificate?.pem };
  }

  /**
   * Listens where `config` says, and resolves with the port. If `config` names no port, the first free one is taken of
   * `lastPort`, the default port, and any port. The files of `tls` are read anew each time. If `config` cannot be used or
   * listening fails, this rejects and everything stays as it was.
   */
  async open(config: HttpConfig, lastPort: number | undefined): Promise<number> {
    const hosts = new HostCheck(config.allowedHosts);
    const certificate = config.tls && (await loadCertificate(config.tls, this.root));
    const hasMoved = !this.#server || config.host !== this.#config.host || config.port !== this.#config.port;
    if (hasMoved) await this.#move(config, lastPort);
    if (hasMoved || Boolean(certificate) !== Boolean(this.#certificate)) {
      this.#server?.closeIdleConnections();
      this.clients.retireAll();
    }
    this.#config = config;
    this.#certificate = certificate;
    this.#dispatcher.configure(config, hosts);
    this.clients.setIdleTimeout(config.idleTimeoutS ?? DEFAULTS.idleTimeoutS);
    this.sockets.setPingInterval(config.pingIntervalS ?? DEFAULTS.pingIntervalS);
    return this.#port;
  }

  /** Fails the health path, and has each response close its connection. Requests are still served. */
  beginDrain(): void {
    this.#isDraining = true;
    this.clients.retireAll();
  }

  /**
   * Takes no more connections, and waits up to `limitMs` for the requests under way. Tunnels are ended by their replicas,
   * and actors' sockets by `ActorSockets`.
   */
  async close(limitMs: number): Promise<void> {
    const server = this.#server;
    if (!server) return;
    this.beginDrain();
    const answered = deferred();
    server.close(() => answered.resolve());
    const checks = setInterval(() => {
      // Node closes only the connections that are idle when `close` is called. Others would be kept alive afterwards.
      server.closeIdleConnections();
      if (this.clients.underWay.length === 0) answered.resolve();
    }, CLOSING_CHECK_MS);
    await settlesWithin(answered.promise, limitMs);
    clearInterval(checks);
    await this.sockets.untilGone(SOCKETS_CLOSING_MS);
  }

  /** Waits up to `limitMs` for the requests under way, and says how many of them got no answer, half of one, or an error. */
  async countUnanswered(limitMs: number): Promise<number> {
    const responses = this.clients.underWay;
    await settlesWithin(Promise.allSettled(responses.map((response) => finished(response))), limitMs);
    return responses.filter(({ writableFinished, statusCode }) => !writableFinished || statusCode >= 500).length;
  }

  /** The URL at which a client on this machine reaches the route. */
  urlOf(route: string): string {
    const { host = DEFAULTS.host, tls } = this.#config;
    const reachable = host === "0.0.0.0" || host === "::" ? "127.0.0.1" : host;
    const authority = `${isIPv6(reachable) ? `[${reachable}]` : reachable}:${this.#port}`;
    return `${tls ? "https" : "http"}://${authority}${encodePath(route)}`;
  }

  setMounts(mounts: readonly Mount[]): void {
    this.#dispatcher.routes = new Routes(mounts);
    this.sockets.setRoutes(mounts);
  }

  async #move(config: HttpConfig, lastPort: number | undefined): Promise<void> {
    const oldServer = this.#server;
    // Closing frees the port at once. The requests under way still finish on the old server, and its tunnels go on.
    oldServer?.close();
    const ports = config.port === undefined ? [lastPort ?? DEFAULTS.port, DEFAULTS.port, 0] : [config.port];
    try {
      await this.#listen(config.host, ports);
    } catch (cause) {
      if (oldServer) await this.#listen(this.#config.host, [this.#port, 0]);
      const message = `The front door cannot listen where "http" in troupe.json says: ${messageOf(cause)}.`;
      throw troupeError("INVALID_CONFIG", message, { cause });
    }
  }

  /** Listens on the first of the ports that works. */
  async #listen(host: string | undefined, [port, ...fallbackPorts]: number[]): Promise<void> {
    const server = createHttpServer({
      admit: (socket) => this.#admit(socket),
      isAnswering: (socket) => this.clients.of(socket)?.isAnswering ?? false,
      serve: (response, tunnel) => this.#serveInTurn(response, tunnel),
    });
    try {
      await once(server.listen(port, host ?? DEFAULTS.host), "listening");
    } catch (error) {
      if (fallbackPorts.length === 0) throw error;
      return this.#listen(host, fallbackPorts);
    }
    server.on("error", (error) => console.error("The front door:", error));
    this.#server = server;
    this.#port = (server.address() as AddressInfo).port;
  }

  #admit(plainSocket: Socket): Socket {
    const socket = this.#certificate?.encrypt(plainSocket) ?? plainSocket;
    this.clients.admit(socket);
    return socket;
  }

  #serveInTurn(response: ServerResponse, tunnel: Tunnel | undefined): void {
    const connection = this.clients.of(response.req.socket);
    if (!connection) return;
    if (response.socket) this.#serve(connection, response, tunnel);
    else connection.waitForTurn(response, () => this.#serve(connection, response, tunnel));
  }

  #serve(connection: ClientConnection, response: ServerResponse, tunnel: Tunnel | undefined): void {
    this.clients.touch(connection);
    connection.begin(response);
    if (this.#isDraining) response.shouldKeepAlive = false;
    this.#dispatcher.dispatch(connection, response, tunnel);
  }
}
