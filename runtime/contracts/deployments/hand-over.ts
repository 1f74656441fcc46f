import { randomId } from "../../base/ids";
import { sharedBetweenCopies } from "../shared-state";
import type { HandleRef } from "../values/handle-ref";

// `upgrade` gives an ordinary `Response`, so that middleware can copy it and add headers. The response holds only a
// ticket, which is random and good once, in this process. So no client or upstream server can ask for a hand-over.

export const TICKET_HEADER = "x-troupe-socket";
/** A `Response` cannot have the status 101. Middleware that sets any other status than this has refused the socket. */
export const TICKET_STATUS = 204;

/** A ticket whose response was never returned is forgotten after this time. */
const TICKET_LIFE_MS = 10 * 60 * 1000;

export interface SocketLimits {
  readonly maxMessageMb: number;
  readonly maxUnreadMb: number;
}

/** What a handler has asked for with `upgrade`. */
export interface RequestedHandOver extends SocketLimits {
  /** The socket's `data`, encoded. */
  readonly data: Uint8Array;
  readonly owner: Extract<HandleRef, { kind: "actor" | "member" }>;
}

/** What a replica answers in place of a response, to have the front door complete a handshake and keep the socket for an actor. */
export interface HandOver extends Omit<RequestedHandOver, "owner"> {
  /** The handler's headers for the 101, as a flat list. */
  readonly headers: string[];
  readonly actorId: string;
  /** The member's key, which is empty for an actor. */
  readonly key: string;
}

interface Ticket {
  readonly requested: RequestedHandOver;
  readonly expiry: NodeJS.Timeout;
}

export function issueTicket(requested: RequestedHandOver): string {
  const id = randomId(24);
  const expiry = setTimeout(() => tickets().delete(id), TICKET_LIFE_MS).unref();
  tickets().set(id, { requested, expiry });
  return id;
}

/** Gives nothing for a ticket that this process has not issued, or that has been used. */
export function redeemTicket(id: string): RequestedHandOver | undefined {
  const ticket = tickets().get(id);
  tickets().delete(id);
  clearTimeout(ticket?.expiry);
  return ticket?.requested;
}

function tickets(): Map<string, Ticket> {
  const shared = sharedBetweenCopies<{ socketTickets: Map<string, Ticket> }>();
  shared.socketTickets ??= new Map();
  return shared.socketTickets;
}
