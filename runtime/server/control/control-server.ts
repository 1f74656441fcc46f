import { randomBytes, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { WebSocketServer } from "ws";
import type { ChangeNotifier } from "../../base/change-notifier";
import { ignore } from "../../base/deferred";
import { MAX_REQUEST_BYTES } from "../../contracts/limits";
import { type Handlers, Session } from "./session";

/** The WebSocket on which clients control the runtime. It listens on loopback only, and admits only the token's holders. */
export class ControlServer {
  readonly token = randomBytes(32).toString("hex");
  readonly sessions = new Set<Session>();

  readonly #sockets = new WebSocketServer({ noServer: true, clientTracking: false, maxPayload: MAX_REQUEST_BYTES });
  readonly #http = createServer((request, response) => response.writeHead(this.#refusal(request) ?? 426).end());

  /** `changes` is notified when a client has gone. */
  constructor(handlers: Handlers, changes: ChangeNotifier) {
    this.#http.on("upgrade", (request, socket, head) => {
      socket.on("error", ignore);
      const refusal = this.#refusal(request);
      if (refusal) {
        socket.end(`HTTP/1.1 ${refusal} Refused\r\nconnection: close\r\n\r\n`, () => socket.destroy());
        return;
      }
      this.#sockets.handleUpgrade(request, socket, head, (ws) => {
        const session = new Session(ws, request.socket, handlers);
        this.sessions.add(session);
        session.own(() => {
          this.sessions.delete(session);
          changes.notify();
        });
      });
    });
  }

  /** Resolves with the URL. */
  async listen(): Promise<string> {
    await once(this.#http.listen(0, "127.0.0.1"), "listening");
    return `ws://127.0.0.1:${this.#port}`;
  }

  get #port(): number {
    return (this.#http.address() as AddressInfo).port;
  }

  /**
   * The status with which to refuse a request, if it must be refused. Any web page can aim a request at loopback, but a
   * browser always names the page in `Origin`, and a page cannot fake `Host`.
   */
  #refusal({ headers }: IncomingMessage): number | undefined {
    const isLocalHost = [`127.0.0.1:${this.#port}`, `localhost:${this.#port}`].includes(headers.host ?? "");
    if (!isLocalHost || "origin" in headers || "sec-websocket-origin" in headers) return 403;
    const given = Buffer.from(headers.authorization ?? "");
    const expected = Buffer.from(`Bearer ${this.token}`);
    return given.length === expected.length && timingSafeEqual(given, expected) ? undefined : 401;
  }
}
