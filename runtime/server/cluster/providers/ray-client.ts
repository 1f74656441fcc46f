import * as http from "node:http";
import * as https from "node:https";
import { buffer } from "node:stream/consumers";
import { ignore } from "../../../base/deferred";
import { codeOf, messageOf } from "../../../base/thrown";
import { tokenVariable } from "../../../contracts/cluster/tokens";
import { troupeError } from "../../../contracts/errors/errors";

const CONNECT_LIMIT_MS = 4000;
/** A cluster that has just started takes seconds to answer the submission of its first job. */
const SILENCE_LIMIT_MS = 20_000;
/** What a proxy in front of Ray answers while Ray is busy or restarting. */
const TRANSIENT_STATUSES = [429, 502, 503, 504];

export interface RayReply {
  readonly status: number;
  readonly text: string;
}

export interface RayRequestOptions {
  /** Bytes are sent as they are, and anything else as JSON. */
  readonly body?: object;
  /** Picks the replies, other than those with the status 200, that the caller handles itself. */
  readonly tolerate?: (reply: RayReply) => boolean;
}

/** What went wrong, in Ray's own words. An error is often a traceback, of which only the last line says that. */
export function complaintIn({ text }: RayReply): string {
  return text.trim().split("\n").at(-1)?.slice(0, 500) ?? "";
}

/**
 * A client for the HTTP API of Ray's dashboard. It does not use `fetch`, whose headers make Ray take the client for a
 * browser and refuse all changes.
 */
export class RayClient {
  /** The address of this machine's end of the latest connection. */
  localAddress: string | undefined;

  constructor(
    private readonly cluster: string,
    private readonly address: string,
    private readonly token: () => string | undefined,
  ) {}

  /** Rejects unless the status is 200 or the reply is tolerated. */
  async request(method: string, path: string, { body, tolerate }: RayRequestOptions = {}): Promise<RayReply> {
    const reply = await this.#send(method, path, body).catch((cause: unknown) => {
      const why = messageOf(cause) || (codeOf(cause) ?? "");
      const message = `Cluster "${this.cluster}" cannot be reached at ${this.address}: ${why}. Check its "address" and your network.`;
      throw troupeError("CLUSTER_UNAVAILABLE", message);
    });
    const { status } = reply;
    if (status === 200 || tolerate?.(reply)) return reply;
    if (status === 401 || status === 403) {
      const problem = this.token() === undefined ? "needs a token" : "refuses the token";
      const advice = `Set RAY_AUTH_TOKEN or ${tokenVariable(this.cluster)}, or run "Troupe: Set Cluster Token".`;
      throw troupeError("CLUSTER_UNAUTHORISED", `Cluster "${this.cluster}" ${problem}. ${advice}`);
    }
    const why = status === 413 ? "the code and arguments take more than 100 MiB" : complaintIn(reply);
    throw troupeError(
      TRANSIENT_STATUSES.includes(status) ? "CLUSTER_UNAVAILABLE" : "CLUSTER_REFUSED",
      `Cluster "${this.cluster}" answered ${method} ${path} with ${status}: ${why}`,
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

  /** Passes on the messages of a WebSocket. Resolves when the socket has closed, for whatever reason. */
  async stream(path: string, onText: (text: string) => void, signal: AbortSignal): Promise<void> {
    const { WebSocket } = await import("ws");
    if (signal.aborted) return;
    // With compression on offer, Ray closes the socket and sends nothing.
    const options = { perMessageDeflate: false, headers: this.#headers(), handshakeTimeout: SILENCE_LIMIT_MS };
    const socket = new WebSocket(this.#url(path).replace(/^http/, "ws"), options);
    const close = (): void => socket.terminate();
    signal.addEventListener("abort", close);
    socket.on("message", (data: Buffer) => onText(data.toString()));
    socket.on("error", ignore);
    await new Promise((resolve) => socket.on("close", resolve));
    signal.removeEventListener("abort", close);
  }

  #send(method: string, path: string, body: object | undefined): Promise<RayReply> {
    return new Promise((resolve, reject) => {
      const url = this.#url(path);
      const options = { method, headers: this.#headers(), agent: false };
      const transport = url.startsWith("https") ? https : http;
      const request = transport.request(url, options, (response) => {
        buffer(response).then((bytes) => resolve({ status: response.statusCode ?? 0, text: bytes.toString() }), reject);
      });
      const giveUp = (limitMs: number): void => {
        request.destroy(new Error(`no answer within ${limitMs / 1000} s`));
      };
      const connectTimer = setTimeout(() => giveUp(CONNECT_LIMIT_MS), CONNECT_LIMIT_MS);
      request.on("socket", (socket) =>
        socket.once("connect", () => {
          clearTimeout(connectTimer);
          this.localAddress = socket.localAddress;
        }),
      );
      request.setTimeout(SILENCE_LIMIT_MS, () => giveUp(SILENCE_LIMIT_MS));
      request.on("error", reject);
      request.on("close", () => clearTimeout(connectTimer));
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
