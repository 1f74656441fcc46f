import * as http from "node:http";
import * as https from "node:https";
import { buffer } from "node:stream/consumers";
import { ignore } from "../../../base/deferred";
import { codeOf, messageOf } from "../../../base/thrown";
import { tokenVariable } from "../../../contracts/cluster/tokens";
import { troupeError } from "../../../contracts/errors/errors";

const CONNECT_MS = 4000;
/** A cluster that has just started takes seconds over its first job. */
const SILENCE_MS = 20_000;
/** What a proxy in front of Ray says while that is busy or restarting. */
const PASSING_STATUSES = [429, 502, 503, 504];

export interface RayReply {
  readonly status: number;
  readonly text: string;
}

/** Ray's dashboard API. It is not built on `fetch`, whose headers make Ray take it for a browser and refuse all changes. */
export class RayClient {
  /** This machine's end of the latest connection. */
  localAddress: string | undefined;

  constructor(
    private readonly cluster: string,
    private readonly address: string,
    private readonly token: () => string | undefined,
  ) {}

  /** Rejects unless the status is 200 or one of `tolerated`. */
  async request(method: string, path: string, body?: object, tolerated: number[] = []): Promise<RayReply> {
    const reply = await this.#send(method, path, body).catch((cause: unknown) => {
      const why = messageOf(cause) || (codeOf(cause) ?? "");
      const message = `Cluster "${this.cluster}" cannot be reached at ${this.address}: ${why}. Check its "address" and your network.`;
      throw troupeError("CLUSTER_UNAVAILABLE", message);
    });
    const { status, text } = reply;
    if (status === 200 || tolerated.includes(status)) return reply;
    if (status === 401 || status === 403) {
      const problem = this.token() === undefined ? "needs a token" : "refuses the token";
      const advice = `Set RAY_AUTH_TOKEN or ${tokenVariable(this.cluster)}, or run "Troupe: Set Cluster Token".`;
      throw troupeError("CLUSTER_UNAUTHORISED", `Cluster "${this.cluster}" ${problem}. ${advice}`);
    }
    // Ray's errors are often tracebacks, whose last line is the one that says something.
    const why =
      status === 413 ? "the code and arguments take more than 100 MiB" : text.trim().split("\n").at(-1)?.slice(0, 500);
    throw troupeError(
      PASSING_STATUSES.includes(status) ? "CLUSTER_UNAVAILABLE" : "CLUSTER_REFUSED",
      `Cluster "${this.cluster}" answered ${method} ${path} with ${status}: ${why ?? ""}`,
    );
  }

  async json<T>(path: string): Promise<T> {
    const { text } = await this.request("GET", path);
    try {
      return JSON.parse(text) as T;
    } catch {
      throw troupeError(
        "CLUSTER_UNAVAILABLE",
        `${this.address} is not Ray's dashboard. Check the "address" of "${this.cluster}".`,
      );
    }
  }

  /** Resolves when the socket has closed, for whatever reason. */
  async stream(path: string, onText: (text: string) => void, signal: AbortSignal): Promise<void> {
    const { WebSocket } = await import("ws");
    if (signal.aborted) return;
    // With compression on offer, Ray closes the socket and sends nothing.
    const options = { perMessageDeflate: false, headers: this.#headers(), handshakeTimeout: SILENCE_MS };
    const socket = new WebSocket(this.#url(path).replace(/^http/, "ws"), options);
    const close = (): void => socket.terminate();
    signal.addEventListener("abort", close);
    socket.on("message", (data: Buffer) => onText(data.toString())).on("error", ignore);
    await new Promise((resolve) => socket.on("close", resolve));
    signal.removeEventListener("abort", close);
  }

  #send(method: string, path: string, body: object | undefined): Promise<RayReply> {
    return new Promise((resolve, reject) => {
      const url = this.#url(path);
      const options = { method, headers: this.#headers(), agent: false };
      const request = (url.startsWith("https") ? https : http).request(url, options, (response) => {
        buffer(response).then((bytes) => resolve({ status: response.statusCode ?? 0, text: bytes.toString() }), reject);
      });
      const giveUp = (limitMs: number): void => void request.destroy(new Error(`no answer within ${limitMs / 1000} s`));
      const connecting = setTimeout(giveUp, CONNECT_MS, CONNECT_MS);
      request.on("socket", (socket) =>
        socket.once("connect", () => {
          clearTimeout(connecting);
          this.localAddress = socket.localAddress;
        }),
      );
      request.setTimeout(SILENCE_MS, () => giveUp(SILENCE_MS));
      request.on("error", reject).on("close", () => clearTimeout(connecting));
      request.end(body instanceof Uint8Array ? body : body && JSON.stringify(body));
    });
  }

  #url(path: string): string {
    return this.address.replace(/\/+$/, "") + path;
  }

  #headers(): Record<string, string> {
    const token = this.token();
    return token === undefined ? {} : { authorization: `Bearer ${token.trim()}` };
  }
}
