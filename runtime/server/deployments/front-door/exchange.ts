import type { ServerResponse } from "node:http";
import type { HandOver } from "../../../contracts/deployments/hand-over";
import { headerIn, type HttpRequest, type HttpResponse, type RequestBody } from "../../../contracts/deployments/http";
import { hasCode, troupeError } from "../../../contracts/errors/errors";
import { SystemMethod } from "../../../contracts/system-methods";
import type { Call } from "../../../rpc/call";
import { invocationOf, invoke } from "../../../rpc/invoke";
import { RemoteStream } from "../../../rpc/remote-stream";
import type { ClientSockets } from "../../sockets/client-sockets";
import type { ClientConnection } from "./client-connection";
import { keepUpgrade, requestHeaders, responseHeaders, setHeader } from "./headers";
import { respondAndClose, respondWithFailure, statusFor, thrownIn } from "./own-answers";
import { keepUnderRoute, REDIRECT_STATUSES } from "./redirects";
import { acceptBody, type BodyReceiver } from "./request-bodies";
import type { RequestTarget } from "./request-target";
import { respondInParts, respondWhole } from "./responses";
import type { Match } from "./routes";
import type { Tunnel } from "./tunnel";

/** What all exchanges have in common. */
export interface ExchangeSettings {
  readonly requestTimeoutS?: number | undefined;
  readonly maxBodyMb: number;
  readonly showErrors: boolean;
  /** Whether the front door has anything but a 404 for the path. */
  readonly isServed: (path: string) => boolean;
  readonly sockets: ClientSockets;
}

/**
 * One HTTP exchange: a request goes to a replica as a call, and the call's answer becomes the response. The call is
 * cancelled if the client goes away, or if no response has begun within `requestTimeoutS`. This runs for every request.
 */
export class Exchange implements BodyReceiver {
  #call: Call | undefined;
  #timer: NodeJS.Timeout | undefined;
  /** Set once the replica has handed the socket to an actor, which may have yet to start. */
  #waitForActor: AbortController | undefined;

  /** `tunnel` is given for a request that asks for another protocol. */
  constructor(
    readonly connection: ClientConnection,
    readonly response: ServerResponse,
    readonly settings: ExchangeSettings,
    private readonly target: RequestTarget,
    private readonly match: Match,
    private readonly tunnel: Tunnel | undefined,
  ) {}

  start(): void {
    const { tunnel } = this;
    const { requestTimeoutS } = this.settings;
    if (requestTimeoutS !== undefined) {
      this.#timer = setTimeout(() => this.#timeOut(requestTimeoutS), requestTimeoutS * 1000);
    }
    this.response.on("close", () => {
      clearTimeout(this.#timer);
      if (this.#call?.isSettled === false) this.#call.cancel(troupeError("CLOSED", "The client has gone."));
      this.#waitForActor?.abort();
    });
    if (tunnel) this.send("upgrade", () => tunnel.read());
    else acceptBody(this);
  }

  send(body: RequestBody, input?: Call["input"]): void {
    const { connection, response } = this;
    // The client may have left, or have got its 408, while its body was awaited.
    if (response.writableEnded || connection.socket.destroyed) return;
    const { mount } = this.match;
    const { ends } = connection;
    connection.hold();
    // `invoke` gives only a promise. The hook is the way to get the call itself, which is needed to cancel it.
    const invocation = invocationOf(mount.router, "", undefined, (call) => {
      this.#call = call;
      call.input = input;
      call.opensConnection = body === "upgrade";
      if (mount.sticky) call.affinity = ends[0];
    });
    const request: HttpRequest = [response.req.method ?? "GET", this.#handlerUrl(), this.#handlerHeaders(), body, ends];
    invoke(invocation, SystemMethod.http, request)
      .then((answer) => this.#takeAnswer(answer as HttpResponse | RemoteStream | HandOver))
      .catch((failure: unknown) => this.#fail(failure));
  }

  #handlerUrl(): string {
    return `${this.connection.scheme}://${this.target.authority}${this.match.target}`;
  }

  #handlerHeaders(): string[] {
    const request = this.response.req;
    const headers = requestHeaders(request.rawHeaders, this.match.strippedPrefix);
    if (request.headers.host !== this.target.authority) setHeader(headers, "host", this.target.authority);
    if (this.tunnel) keepUpgrade(request.rawHeaders, headers);
    return headers;
  }

  #takeAnswer(answer: HttpResponse | RemoteStream | HandOver): Promise<void> | undefined {
    if (Array.isArray(answer)) return this.#respond(answer);
    if (answer instanceof RemoteStream) return this.#stream(answer);
    // A replica hands over only a request that has asked for a WebSocket.
    return this.#handOver(this.tunnel as Tunnel, answer);
  }

  async #stream(parts: RemoteStream): Promise<void> {
    const first = await parts.next();
    await this.#respond(first.value as HttpResponse, parts);
  }

  #respond(answer: HttpResponse, rest?: RemoteStream): Promise<void> | undefined {
    const [status, given, body, statusText] = answer;
    const { response, tunnel } = this;
    clearTimeout(this.#timer);
    if (response.writableEnded) return undefined;
    const headers = responseHeaders(given);
    if (REDIRECT_STATUSES.has(status)) this.#keepUnderRoute(headers);
    // A 426 has to name the protocols that it asks for.
    if (status === 101 || status === 426) keepUpgrade(given, headers);
    const head: HttpResponse = [status, headers, body, statusText === "" ? undefined : statusText];

    if (status === 101 && tunnel) return tunnel.open(head, rest);
    if (status < 200) {
      throw new Error(`The handler has answered with the status ${status}, which cannot end this request.`);
    }
    if (!rest) return respondWhole(response, head);
    return respondInParts(response, head, rest).then((isIntact) => {
      if (!isIntact) this.match.mount.onFailure();
    });
  }

  /** The client gets its 101 only once the actor is alive, and so hears of an actor that cannot take it as of any failure. */
  async #handOver(tunnel: Tunnel, handOver: HandOver): Promise<void> {
    const { connection, response } = this;
    const { sockets } = this.settings;
    if (connection.socket.destroyed) return;
    this.#waitForActor = new AbortController();
    await sockets.untilReady(handOver, this.#waitForActor.signal);
    clearTimeout(this.#timer);
    connection.handOver();
    const headers = responseHeaders(handOver.headers);
    sockets.accept({ request: response.req, earlyBytes: tunnel.release(), headers }, handOver, this.match.mount);
  }

  #keepUnderRoute(headers: string[]): void {
    const location = headerIn(headers, "location");
    const { strippedPrefix } = this.match;
    if (location === undefined || !strippedPrefix) return;
    const forwardedHost = headerIn(this.response.req.rawHeaders, "x-forwarded-host");
    const request = { handlerUrl: this.#handlerUrl(), clientPath: this.target.path, strippedPrefix, forwardedHost };
    setHeader(headers, "location", keepUnderRoute(location, request, this.settings.isServed));
  }

  #timeOut(timeoutS: number): void {
    if (!this.response.req.complete) this.response.shouldKeepAlive = false;
    const error = troupeError("CALL_TIMEOUT", `There was no response within ${timeoutS} s.`);
    if (this.#waitForActor) this.#waitForActor.abort(error);
    else if (this.#call) this.#call.cancel(error);
    else respondAndClose(this.response, 408, `The request's body did not arrive within ${timeoutS} s.`);
  }

  #fail(failure: unknown): void {
    const { response } = this;
    const error = thrownIn(failure);
    const isAwaited = !response.writableEnded && !this.connection.socket.destroyed;
    const isFailedHandOver = this.#waitForActor !== undefined && isAwaited;
    if (statusFor(error) !== 500 || hasCode(error, "ACTOR_DIED") || isFailedHandOver) this.match.mount.onFailure();
    if (isAwaited) respondWithFailure(response, failure, this.settings.showErrors);
  }
}
