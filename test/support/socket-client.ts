import { once } from "node:events";
import { text } from "node:stream/consumers";
import { type ClientOptions, WebSocket } from "ws";
import { until } from "./wait";

type Options = ClientOptions & { protocols?: string[] };

/** A real WebSocket client that keeps what it is sent. */
export class SocketClient {
  static async open(url: string, options: Options = {}) {
    const client = new SocketClient(url, options);
    await once(client.socket, "open");
    return client;
  }

  /** The status and the text with which the server refuses the socket. */
  static refusal(url: string, options: Options = {}) {
    const { socket } = new SocketClient(url, options);
    return new Promise<string>((resolve, reject) => {
      socket.on("open", () => reject(new Error("The socket has opened."))).on("error", reject);
      socket.on("unexpected-response", async (_, response) =>
        resolve(`${response.statusCode} ${await text(response)}`),
      );
    });
  }

  readonly socket: WebSocket;
  readonly messages: (string | Buffer)[] = [];
  readonly closed: Promise<[code: number, reason: string]>;
  /** Of the 101. */
  headers: Record<string, unknown> = {};

  private constructor(url: string, { protocols, ...options }: Options) {
    this.socket = new WebSocket(url.replace(/^http/, "ws"), protocols, options);
    this.socket.on("upgrade", ({ headers }) => (this.headers = headers));
    this.socket.on("message", (bytes: Buffer, isBinary) => this.messages.push(isBinary ? bytes : String(bytes)));
    this.closed = new Promise((resolve) => this.socket.on("close", (code, reason) => resolve([code, String(reason)])));
  }

  /** Waits for the next `count` messages. */
  async take(count = 1) {
    await until(() => this.messages.length >= count);
    return this.messages.splice(0, count);
  }

  /** Sends a message, and gives the next one that arrives. */
  async ask(message: string | Buffer) {
    this.socket.send(message);
    return (await this.take())[0];
  }
}
