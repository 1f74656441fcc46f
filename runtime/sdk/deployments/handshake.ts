import { ANY_ORIGIN, normalOrigin } from "../../contracts/deployments/origins";

/** A request of `node:http`, as far as `upgrade` reads it. */
export interface NodeRequest {
  readonly method?: string | undefined;
  readonly headers: Readonly<Record<string, string | string[] | undefined>>;
  readonly socket: object;
}

/** A request that may be the start of a WebSocket. */
export class Handshake {
  /** Gives nothing if the value is no request. */
  static of(request: unknown): Handshake | undefined {
    const { method, url, headers, socket } = Object(request) as Partial<Request & Pick<NodeRequest, "socket">>;
    if (typeof method !== "string" || typeof url !== "string" || !headers) return undefined;
    if (typeof headers.get === "function") {
      const { protocol, host } = new URL(url);
      return new Handshake(method, protocol === "https:", host, (name) => headers.get(name) ?? undefined);
    }
    if (!socket) return undefined;
    const header = (name: string): string | undefined => (request as NodeRequest).headers[name]?.toString();
    return new Handshake(method, (socket as { encrypted?: unknown }).encrypted === true, header("host") ?? "", header);
  }

  private constructor(
    private readonly method: string,
    private readonly isEncrypted: boolean,
    private readonly host: string,
    private readonly header: (name: string) => string | undefined,
  ) {}

  get asksForWebSocket(): boolean {
    return this.method === "GET" && this.header("upgrade")?.toLowerCase() === "websocket";
  }

  /** The site of the page that has opened the socket. A client that is no browser commonly names none. */
  get origin(): string | undefined {
    return this.header("origin");
  }

  /**
   * The origin at which the client has reached the server, through any proxy in front. The `x-forwarded-` headers can be
   * trusted for this, since the check is meant for web pages, and a page cannot set a header on a WebSocket.
   */
  get ownOrigin(): string {
    const [forwardedScheme] = this.#items("x-forwarded-proto");
    const [host = this.host] = this.#items("x-forwarded-host");
    // Some proxies name the scheme of the WebSocket.
    const isEncrypted = forwardedScheme === undefined ? this.isEncrypted : /^(https|wss)$/i.test(forwardedScheme);
    return `${isEncrypted ? "https" : "http"}://${host}`;
  }

  /** Whether the request names no origin, its own, or one of those listed. */
  comesFrom(allowedOrigins: readonly string[]): boolean {
    if (this.origin === undefined || allowedOrigins.includes(ANY_ORIGIN)) return true;
    const origin = normalOrigin(this.origin);
    return origin !== undefined && [this.ownOrigin, ...allowedOrigins].some((each) => normalOrigin(each) === origin);
  }

  offers(protocol: string): boolean {
    return this.#items("sec-websocket-protocol").includes(protocol);
  }

  #items(name: string): string[] {
    const items = this.header(name)?.split(",") ?? [];
    return items.map((item) => item.trim()).filter((item) => item !== "");
  }
}
