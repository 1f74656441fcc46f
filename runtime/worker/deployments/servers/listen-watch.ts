import { errorMonitor, EventEmitter } from "node:events";
import { Server as HttpServer } from "node:http";
import { Server, Socket } from "node:net";
import { deferred } from "../../../base/deferred";
import { codeOf } from "../../../base/thrown";
import { HeldListen, listenForReal } from "./held-listen";

const NEST_GATEWAY_FRAME = /@nestjs[\\/]platform-(socket\.io|ws)[\\/]/;

type Rule = (server: Server) => boolean;

/**
 * Sees every HTTP server of this process that is given a request handler or that listens, and keeps the deployed one from
 * opening its port. There is one watch in a process, and it lasts as long.
 *
 * A file calls `listen()` before it has finished loading, and so before its export shows which server is the deployed one.
 * Until `decide` is called, every such call is therefore held. The other servers then open their ports.
 */
export class ListenWatch {
  /** The calls of `listen()` that have been taken over, in their order. */
  readonly taken: HeldListen[] = [];
  /** The fixed ports that other servers have been let open. */
  readonly ownPorts: number[] = [];
  /** A gateway that has a port of its own listens before its Nest application does, and must not be taken for that. */
  readonly nestGateways = new WeakSet<Server>();
  readonly #firstTaken = deferred();
  readonly #held: HeldListen[] = [];
  #isDeployed: Rule | undefined;
  /** The request handlers that each server has been given. socket.io later hides them in a handler of its own. */
  readonly #handlers = new WeakMap<Server, unknown[]>();
  /** The servers that were given a handler before the decision. */
  readonly earlyServers = new Set<Server>();
  readonly #stopWatchingConnects: () => void;

  constructor() {
    const listen = (server: Server, args: unknown[]): Server => this.#listen(server, args);
    Server.prototype.listen = function (this: Server, ...args: unknown[]) {
      return listen(this, args);
    };
    watchRequestHandlers((server, handler) => {
      this.#handlers.set(server, [...this.handlersOf(server), handler]);
      if (!this.#isDeployed) this.earlyServers.add(server);
    });
    // A file that calls a server of its own while it loads needs that port to be open.
    this.#stopWatchingConnects = watchConnects((host, port) => {
      this.#held.find((held) => held.wouldAnswer(host, port))?.openPort();
    });
  }

  /** Resolves when a server has been taken over. */
  get whenTaken(): Promise<void> {
    return this.#firstTaken.promise;
  }

  handlersOf(server: Server): unknown[] {
    return this.#handlers.get(server) ?? [];
  }

  /** From now on, the servers that pass the rule are taken over, and no others. */
  decide(isDeployed: Rule): void {
    this.#isDeployed = isDeployed;
    this.#stopWatchingConnects();
    for (const held of this.#held.splice(0)) this.#settle(held);
  }

  #listen(server: Server, args: unknown[]): Server {
    if (!speaksHttp(server)) return listenForReal(server, args);
    if (NEST_GATEWAY_FRAME.test(new Error().stack ?? "")) this.nestGateways.add(server);
    if (!this.#isDeployed) this.#held.push(new HeldListen(server, args, true));
    else if (this.#isDeployed(server) || this.#isOnTakenPort(args)) this.#take(new HeldListen(server, args, false));
    else this.#letOpen(server, portIn(args[0]), () => listenForReal(server, args));
    return server;
  }

  #letOpen(server: Server, port: number | undefined, open: () => void): void {
    if (port) {
      this.ownPorts.push(port);
      EventEmitter.prototype.once.call(server, errorMonitor, (error: unknown) => explainIfTaken(error, server, port));
    }
    open();
  }

  #settle(held: HeldListen): void {
    if (this.#isDeployed?.(held.server) || this.#isOnTakenPort([held.port])) this.#take(held);
    else this.#letOpen(held.server, held.port, () => held.openPort());
  }

  #take(held: HeldListen): void {
    held.takeOver();
    this.taken.push(held);
    this.#firstTaken.resolve();
  }

  /** For `localhost`, Fastify makes a second server that listens on the same port of the other IP version. */
  #isOnTakenPort([first]: unknown[]): boolean {
    const port = portIn(first);
    return port > 0 && this.taken.some(({ server }) => portIn(server.address()) === port);
  }
}

/** An error that nothing handles ends the process anyway, and its stack would push the explanation out of the log's tail. */
function explainIfTaken(error: unknown, server: Server, port: number): void {
  if (codeOf(error) !== "EADDRINUSE") return;
  console.error(
    `EADDRINUSE: a server of this file that is not the deployed one listens on port ${port}, which is taken. Replicas cannot share ` +
      "a port, and an old one keeps it during an update. Attach that server's work to the deployed server, or let it take any free port.",
  );
  if (server.listenerCount("error") === 0) process.exit(1);
}

/** The servers of `node:https` and `node:http2` count too. Importing those modules to ask them would slow every start. */
function speaksHttp(server: Server): boolean {
  return server instanceof HttpServer || "closeIdleConnections" in server || "updateSettings" in server;
}

/** The port in a number, a text or an object of options. Anything else gives `NaN`. */
function portIn(value: unknown): number {
  return Number(typeof value === "object" ? (value as { port?: unknown } | null)?.port : value);
}

function watchRequestHandlers(onHandler: (server: Server, handler: unknown) => void): void {
  const on = Reflect.get(Server.prototype, "on") as (this: Server, event: string, handler: unknown) => Server;
  Server.prototype.on = function (this: Server, event: string, handler: unknown) {
    if (event === "request") onHandler(this, handler);
    return on.call(this, event, handler);
  };
}

/** Gives the function that ends the watch. Tracing libraries wrap the same method meanwhile, so the wrapper itself stays. */
function watchConnects(onConnect: (host: unknown, port: number) => void): () => void {
  const connect = Reflect.get(Socket.prototype, "connect") as (this: Socket, ...args: unknown[]) => Socket;
  let isWatching = true;
  Socket.prototype.connect = function (this: Socket, ...args: unknown[]) {
    // Node's own `net.connect` passes its arguments on as one array.
    const [first, second] = isWatching ? args.flat() : [];
    if (first) onConnect((first as { host?: unknown }).host ?? second, portIn(first));
    return connect.apply(this, args);
  };
  return () => {
    isWatching = false;
  };
}
