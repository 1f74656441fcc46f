import { Duplex } from "node:stream";
import { deferred, ignore } from "../../runtime/base/deferred";
import { MAX_WAITING_BYTES } from "../../runtime/contracts/limits";
import { HANDLE_REF } from "../../runtime/contracts/values/handle-ref";
import type { Call, Route } from "../../runtime/rpc/call";
import { callMemory, type Reservation } from "../../runtime/rpc/call-memory";
import type { IncomingCall } from "../../runtime/rpc/incoming-call";
import { invocationOf, invoke } from "../../runtime/rpc/invoke";
import { Peer } from "../../runtime/rpc/peer";

export const HANDLE = Object.create({ [HANDLE_REF]: { kind: "actor", id: "a" } });

/** Sends the large calls of the current suite to disk. */
export function fillCallMemory() {
  // The memory is never touched, so it costs nothing. One copy is the huge call, and the other fills the allowance.
  const ballast = new Uint8Array(MAX_WAITING_BYTES * 0.75);
  let reservations: Reservation[] = [];
  before(() => void (reservations = [ballast, ballast].map((bytes) => callMemory.reserve(bytes, "ballast"))));
  after(() => reservations.forEach((reservation) => reservation.release()));
}

function directRoute(peer: Peer): Route {
  return { address: "", delayedCalls: new Map(), submit: (call) => call.sendTo({ peer, done: ignore }) };
}

/** A route to a callee that reads nothing until `startReading` is called. */
export function stalledCallee(onCall?: (call: IncomingCall) => void, routeTo = directRoute) {
  const reading = deferred();
  const pipeTo = (other: () => Duplex) =>
    new Duplex({
      read: ignore,
      write: (chunk, _, written) => void reading.promise.then(() => other().push(chunk)).then(() => written()),
    });
  const near: Duplex = pipeTo(() => far);
  const far: Duplex = pipeTo(() => near);
  const received: unknown[][] = [];
  new Peer(
    { stream: far },
    { onCall: onCall ?? ((call) => call.resolve(received.push(call.args))), revive: () => HANDLE },
  );
  const route = routeTo(new Peer({ stream: near }, {}));
  const calls: Call[] = [];
  const admit = (made: Call) => calls.push(made);
  const call = (args: unknown[], signal?: AbortSignal) =>
    invoke(invocationOf(route, "", { signal }, admit), "work", args);
  return { call, calls, received, near, startReading: reading.resolve };
}
