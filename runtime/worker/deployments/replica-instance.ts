import { randomId } from "../../base/ids";
import { type HandlerFailure, headerIn, type HttpRequest, type HttpResponse } from "../../contracts/deployments/http";
import { troupeError } from "../../contracts/errors/errors";
import { trimHostFrames } from "../../contracts/errors/stack";
import { SystemMethod } from "../../contracts/system-methods";
import { Frame, kindOf, valueIn } from "../../rpc/frames";
import type { IncomingCall } from "../../rpc/incoming-call";
import { Instance, type InstanceSpec } from "../actors/instance";
import { methodOf } from "../actors/user-class";
import { toBindings, toRequest } from "./fetch-request";
import { asksForWebSocket, isResponse, refusalOf, toHttpResponse } from "./fetch-response";
import { HandOvers } from "./hand-over";
import type { NodeServer } from "./servers/node-server";
import type { Served, Slots } from "./slots";

/** A socket.io client that has no WebSocket keeps such a request open at all times. */
const ENGINE_IO_POLL = /[?&]EIO=4&(.*&)?transport=polling&(.*&)?sid=/;
/** The packet with which Engine.IO closes a session, after which its client connects again. */
const ENGINE_IO_CLOSE: HttpResponse = [200, ["content-type", "text/plain; charset=UTF-8"], "1"];

const RETURNED_FUNCTION =
  "The handler has returned a function, and not a response. If it makes an app, export what it returns, or call listen() on that.";

/** An instance that also answers HTTP requests, through the user's server or else through its `fetch` method. */
export class ReplicaInstance extends Instance {
  server: NodeServer | undefined;
  readonly #handOvers = new HandOvers();

  /** `onFinish` gets the answer of a call that has failed. A status of 500 or more counts as a failure too. */
  constructor(
    spec: InstanceSpec,
    private readonly slots: Slots,
    private readonly onFinish: (call: IncomingCall, failure: Uint8Array | undefined) => void,
  ) {
    super(spec);
  }

  override perform(call: IncomingCall): unknown {
    if (call.method !== SystemMethod.http) return super.perform(call);
    const served = this.slots.get(call) as Served;
    return this.server ? this.#askServer(this.server, call, served) : this.#askHandler(call, served);
  }

  override finish(call: IncomingCall, frame: Uint8Array): void {
    const served = this.slots.get(call);
    // A call that has been cancelled, or that the stop has answered, fails through no fault of the user's code.
    const isWanted = !call.isCancelled && !call.isAnswered;
    const hasThrown = isWanted && kindOf(frame) === Frame.error;
    const isFailedRequest = hasThrown && served && call.method === SystemMethod.http;
    super.finish(call, isFailedRequest ? call.errorFrame(logFailure(call, served, valueIn(frame))) : frame);
    const hasFailed = hasThrown || (isWanted && (served?.status ?? 0) >= 500);
    this.onFinish(call, hasFailed ? frame : undefined);
  }

  async #askHandler(call: IncomingCall, served: Served): Promise<unknown> {
    const handler = methodOf(this.object as object, "fetch", this.spec.label);
    const refusal = refusalOf(call);
    if (refusal) return refusal;
    const value = await handler.call(this.object, toRequest(call), toBindings(call));
    if (typeof value === "function") throw new TypeError(RETURNED_FUNCTION);
    if (asksForWebSocket(call) && isResponse(value)) {
      const handOver = await this.#handOvers.answerFor(value.status, [...value.headers].flat());
      if (handOver) return handOver;
    }
    const answer = await toHttpResponse(value, call);
    if (Array.isArray(answer)) {
      served.status = answer[0];
    } else {
      const { status, headers } = value as Response;
      served.status = status;
      if (isEventStream(headers.get("content-type"))) this.#admitEventStream(call, served);
    }
    return answer;
  }

  async #askServer(server: NodeServer, call: IncomingCall, served: Served): Promise<unknown> {
    const [method, url] = call.args as HttpRequest;
    const exchange = server.exchangeFor(call);
    if (method === "GET" && ENGINE_IO_POLL.test(url) && server.hasSocketIo) {
      served.announceRestart = () => endWith(call, call.isStreaming ? undefined : ENGINE_IO_CLOSE);
      this.slots.release(call);
    }
    const answer = await exchange.run();
    const { status, headers = [] } = exchange.head ?? {};
    served.status = status;
    if (Array.isArray(answer)) {
      return asksForWebSocket(call) ? ((await this.#handOvers.answerFor(answer[0], answer[1])) ?? answer) : answer;
    }
    if (status === 101) {
      served.announceRestart = () => exchange.announceRestart();
      this.#becomeConnection(call);
    } else if (isEventStream(headerIn(headers, "content-type"))) {
      this.#admitEventStream(call, served);
    }
    return answer;
  }

  #admitEventStream(call: IncomingCall, served: Served): void {
    // A client of an event stream connects again when the stream ends.
    served.announceRestart = () => endWith(call, undefined);
    if (this.slots.limits.countsStreamsApart) this.#becomeConnection(call);
  }

  /** For what never ends by itself, and so may not keep a request's slot for want of room among the connections. */
  #becomeConnection(call: IncomingCall): void {
    const { slots } = this;
    slots.release(call);
    if (!slots.requests.has(call)) return;
    call.reject(tooManyConnections(this.spec.label, slots.limits.maxConnections));
    call.abort();
  }
}

export function tooManyConnections(deployment: string, limit: number): Error {
  const message = `A replica of "${deployment}" has ${limit} connections open. Try again later, add replicas or raise maxConnections.`;
  return troupeError("BACK_PRESSURE", message);
}

function isEventStream(contentType: string | null | undefined): boolean {
  return contentType?.toLowerCase().startsWith("text/event-stream") ?? false;
}

/** Gives the client its last answer. The handler sees what it sees when a client goes away. */
function endWith(call: IncomingCall, answer: HttpResponse | undefined): true {
  call.resolve(answer);
  call.abort();
  return true;
}

/** The client gets at most the message. The stack belongs in the log. */
function logFailure(call: IncomingCall, served: Served, thrown: unknown): HandlerFailure {
  const [method, url] = call.args as HttpRequest;
  const failureId = randomId();
  served.failureId = failureId;
  trimHostFrames(thrown);
  console.error("%s %s failed:", method, url, thrown, `\nThe failure's id is ${failureId}.`);
  return { failureId, thrown };
}
