import { type AddressInfo, isIPv6, type ListenOptions, Server } from "node:net";

/** Node's own method, which `ListenWatch` replaces. */
const realListen = Reflect.get(Server.prototype, "listen") as (this: Server, ...args: unknown[]) => Server;

const LOOPBACK_NAMES = ["localhost", "127.0.0.1", "::1", "0.0.0.0", "::"];

export function listenForReal(server: Server, args: unknown[]): Server {
  return realListen.apply(server, args);
}

/**
 * A call of `server.listen()` that has not opened its port, although the server believes so: it has had its "listening"
 * event, has an address, and can be closed. The call then either opens its port after all, or is taken over.
 */
export class HeldListen {
  /** 0 for any port, and nothing for a path. */
  readonly port: number | undefined;
  readonly #address: AddressInfo | string;
  readonly #args: unknown[];
  #isReallyOpen = false;

  /** With `mayBeOpened`, a call for any free port does open one, because its caller may go on to use the number. */
  constructor(
    readonly server: Server,
    args: unknown[],
    mayBeOpened: boolean,
  ) {
    const callback = args.find((arg) => typeof arg === "function") as (() => void) | undefined;
    this.#args = args.filter((arg) => arg !== callback);
    this.#address = addressIn(this.#args);
    this.port = typeof this.#address === "string" ? undefined : this.#address.port;
    if (callback) server.once("listening", callback);
    if (mayBeOpened && this.port === 0) {
      this.#isReallyOpen = true;
      listenForReal(server, this.#args);
    } else {
      pretendToListen(server, this.#address);
      process.nextTick(() => server.emit("listening"));
    }
  }

  /** Whether a connection to this host and port would reach the server, were its port open. */
  wouldAnswer(host: unknown, port: number): boolean {
    if (typeof this.#address === "string" || port !== this.port) return false;
    return typeof host !== "string" || host === this.#address.address || LOOPBACK_NAMES.includes(host);
  }

  openPort(): void {
    if (this.#isReallyOpen) return;
    const { server } = this;
    const { listening } = server;
    for (const name of PRETENDED_MEMBERS) Reflect.deleteProperty(server, name);
    if (!listening) return;
    this.#isReallyOpen = true;
    skipNextListeningEvent(server);
    listenForReal(server, this.#args);
  }

  /** Leaves the port closed for good, and closes it if it has been opened. */
  takeOver(): void {
    if (!this.#isReallyOpen) return;
    const { server } = this;
    const address = server.address() ?? this.#address;
    // Node may still be looking up the host.
    if (server.listening) closePortOf(server);
    else server.prependOnceListener("listening", () => closePortOf(server));
    pretendToListen(server, address);
  }
}

/** A server that has pretended to listen gets this event twice, and its listeners expect it once. */
function skipNextListeningEvent(server: Server): void {
  const emit = server.emit.bind(server);
  let hasSkipped = false;
  server.emit = (event: string, ...args: unknown[]): boolean => {
    if (event !== "listening" || hasSkipped) return emit(event, ...args);
    hasSkipped = true;
    return true;
  };
}

/** `close()` would run the server's close hooks, so this closes only the system's handle. */
function closePortOf(server: Server & { _handle?: { close(): void } | null }): void {
  server._handle?.close();
  server._handle = null;
}

const PRETENDED_MEMBERS = ["listening", "address", "close"];

function pretendToListen(server: Server, address: AddressInfo | string): void {
  const realClose = server.close.bind(server);
  let isListening = true;
  let hasClosed = false;
  Object.defineProperty(server, "listening", { configurable: true, get: () => isListening });
  server.address = () => (isListening ? address : null);
  // A server is closed by Troupe, and then often once more by its own handler of SIGTERM. That is no error.
  server.close = (callback) => {
    if (isListening) {
      isListening = false;
      server.prependOnceListener("close", () => {
        hasClosed = true;
      });
      realClose();
    }
    if (callback && hasClosed) process.nextTick(callback);
    else if (callback) server.once("close", callback);
    return server;
  };
}

/** `listen` takes options, a path, or a port and a host. A port is often text, from the environment. */
function addressIn([first, second]: unknown[]): AddressInfo | string {
  const isOptions = typeof first === "object" && first !== null;
  const isPath = typeof first === "string" && Number.isNaN(Number(first));
  const options = isOptions ? first : { [isPath ? "path" : "port"]: first, host: second };
  const { path, port, host } = options as ListenOptions;
  if (path !== undefined) return path;
  const givenHost = typeof host === "string" ? host : "::";
  const address = givenHost === "localhost" ? "127.0.0.1" : givenHost;
  return { address, family: isIPv6(address) ? "IPv6" : "IPv4", port: Number(port) || 0 };
}
