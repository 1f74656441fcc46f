import { ignore } from "../../base/deferred";
import type { ActorSocket } from "../../contracts/actors/sockets";
import {
  issueTicket,
  type RequestedHandOver,
  TICKET_HEADER,
  TICKET_STATUS,
} from "../../contracts/deployments/hand-over";
import { upgradeOptions } from "../../contracts/deployments/options";
import { troupeError } from "../../contracts/errors/errors";
import type { UpgradeOptions } from "../../contracts/options/types";
import { refOf } from "../../contracts/values/handle-ref";
import { encodeValue } from "../../contracts/values/value-writer";
import type { Handle } from "../handle-types";
import { Handshake, type NodeRequest } from "./handshake";

/**
 * Hands a WebSocket to an actor or to a family's member, whose socket hooks then get its messages. Return the response
 * from a `fetch` handler. It is a refusal if the request is no WebSocket's (426) or comes from another site (403).
 *
 * @example
 * fetch(request: Request) {
 *   return upgrade(request, rooms.get("lobby"), { data: { user: "ada" } });
 * }
 */
export function upgrade<T>(
  request: Request | NodeRequest,
  actor: Handle<T>,
  options: UpgradeOptions & { data?: SocketDataOf<T> } = {},
): Response {
  const handshake = Handshake.of(request);
  if (!handshake) {
    const message = "upgrade() takes the request first. That is c.req.raw in Hono, and request.raw in Fastify.";
    throw troupeError("INVALID_ARGUMENT", message);
  }
  const owner = ownerOf(actor);
  const checked = upgradeOptions.withDefaults(upgradeOptions.check(options, "options of upgrade()"));
  const { protocol, maxMessageMb, maxUnreadMb } = checked;
  const data = encodeValue(checked.data, "data");
  const headers = new Headers(checked.headers);

  const refusal = refusalOf(handshake, checked);
  if (refusal) return refusal;
  if (protocol !== undefined) headers.set("sec-websocket-protocol", protocol);
  headers.set(TICKET_HEADER, issueTicket({ owner, data, maxMessageMb, maxUnreadMb }));
  return new Response(null, { status: TICKET_STATUS, headers });
}

/** The `data` that the socket hooks of the class `T` expect. */
type SocketDataOf<T> = DataOfHook<T, "onSocketOpen"> &
  DataOfHook<T, "onSocketMessage"> &
  DataOfHook<T, "onSocketClose">;

type DataOfHook<T, Hook extends string> =
  T extends Record<Hook, (socket: ActorSocket<infer Data>, ...rest: never[]) => unknown> ? Data : unknown;

function ownerOf(actor: unknown): RequestedHandOver["owner"] {
  const ref = refOf(actor);
  if (ref && ref.kind !== "deployment") return ref;
  const problem = "upgrade() takes the handle of an actor, or of a member from family.get(key).";
  if (actor instanceof Promise) {
    // Nobody else holds the promise, so its rejection would end the replica.
    actor.catch(ignore);
    throw troupeError("INVALID_ARGUMENT", `${problem} It was given a promise, so await that first.`);
  }
  throw troupeError("INVALID_ARGUMENT", ref ? `${problem} A deployment cannot keep a socket.` : problem);
}

function refusalOf(handshake: Handshake, { allowedOrigins = [], protocol }: UpgradeOptions): Response | undefined {
  if (!handshake.asksForWebSocket) {
    const text = "This path takes only WebSockets. A proxy in front has to pass on the Upgrade and Connection headers.";
    return textResponse(426, text, { upgrade: "websocket" });
  }
  if (!handshake.comesFrom(allowedOrigins)) {
    const problem = `A page of ${handshake.origin ?? ""} may not open a WebSocket to ${handshake.ownOrigin}.`;
    return textResponse(403, `${problem} To let it in, list its origin in the allowedOrigins of upgrade().`);
  }
  if (protocol !== undefined && !handshake.offers(protocol)) {
    return textResponse(400, `This WebSocket speaks the subprotocol "${protocol}", which the client has not offered.`);
  }
  return undefined;
}

function textResponse(status: number, text: string, extraHeaders?: Record<string, string>): Response {
  const headers = { "content-type": "text/plain; charset=utf-8", "x-content-type-options": "nosniff", ...extraHeaders };
  return new Response(`${text}\n`, { status, headers });
}
