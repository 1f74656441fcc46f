import { createHash } from "node:crypto";
import { once } from "node:events";
import { Agent, type IncomingMessage, type OutgoingHttpHeaders, request } from "node:http";
import { buffer } from "node:stream/consumers";
import { WebSocket, type ClientOptions } from "ws";
import type { Project } from "../support/project";
import { until } from "../support/wait";
import { notesOf } from "./apps-project";
import type { Transcript } from "./transcript";

/** Not the address that the servers listen on, so that an app which reports its own end is found out. */
export const CLIENT_ADDRESS = "127.0.0.2";

/** These headers are about the moment or about one connection, and a proxy may change them. */
const INCIDENTAL_HEADERS = ["date", "connection", "keep-alive", "transfer-encoding", "sec-websocket-accept"];

export const sha256 = (bytes: Uint8Array) => createHash("sha256").update(bytes).digest("hex");

/** A client of one app. It keeps a transcript of the answers, to compare with that of another visitor. */
export class Visitor implements Disposable {
  readonly transcript: Transcript = [];
  readonly #agent = new Agent({ keepAlive: true, localAddress: CLIENT_ADDRESS });

  constructor(
    readonly url: string,
    private readonly project: Project,
  ) {}

  /** Begins a request such as "GET /users/ada", which the caller has to end. */
  begin(line: string, headers: OutgoingHttpHeaders = {}) {
    const [method, path] = line.split(" ");
    return request(this.url, { method, path, headers: { host: "shop.example", ...headers }, agent: this.#agent });
  }

  /** Gives a response as soon as its head has come. */
  async open(line: string, headers?: OutgoingHttpHeaders, body?: string | Uint8Array) {
    const [response] = await once(this.begin(line, headers).end(body), "response");
    this.#recordHead(line, response);
    return response as IncomingMessage;
  }

  async ask(line: string, headers?: OutgoingHttpHeaders, body?: string | Uint8Array) {
    const response = await this.open(line, headers, body);
    const bytes = await buffer(response);
    this.transcript.push({ body: bytes.length > 1000 ? sha256(bytes) : String(bytes) });
    return {
      status: response.statusCode,
      statusText: response.statusMessage,
      headers: response.headers,
      trailers: response.trailers,
      bytes,
      text: String(bytes),
    };
  }

  postJson(path: string, value: unknown) {
    return this.ask(`POST ${path}`, { "content-type": "application/json" }, JSON.stringify(value));
  }

  webSocket(path: string, protocols: string[] = [], options: ClientOptions = {}) {
    const socket = new WebSocket(this.url + path, protocols, { agent: this.#agent, ...options });
    socket.on("upgrade", (response) => this.#recordHead(`WebSocket ${path}`, response));
    return socket;
  }

  /** Waits until the app has noted this. */
  async untilNoted(text: string) {
    await until(() => notesOf(this.project).includes(text), 30_000).catch((cause) => {
      throw new Error(`The app noted ${JSON.stringify(notesOf(this.project))}, but not "${text}".`, { cause });
    });
  }

  #recordHead(line: string, { statusCode, statusMessage, headersDistinct }: IncomingMessage) {
    const headers = Object.entries(headersDistinct).filter(([name]) => !INCIDENTAL_HEADERS.includes(name));
    this.transcript.push({ line, status: `${statusCode} ${statusMessage}`, headers: Object.fromEntries(headers) });
  }

  [Symbol.dispose]() {
    this.#agent.destroy();
  }
}

/** What must hold for an app, by title. */
export type Checks = Record<string, (visitor: Visitor) => Promise<void>>;
