import type { SocketEvent } from "../../../contracts/actors/socket-traffic";
import type { ActorSettings } from "../../../contracts/routing";
import { giveUpAsLost } from "../mailbox";
import { SocketCall } from "./socket-call";
import type { SocketHub } from "./socket-hub";

const retriesUsed = new WeakMap<SocketEvent, number>();

/**
 * Gives the call that takes the event of a failed member to its successor, or nothing if the event is lost. These are the
 * rules that `SocketLink` has for a crash, which cannot apply them here, since the run goes on.
 */
export function redeliveryOf(call: SocketCall, hub: SocketHub, rules: ActorSettings): SocketCall | undefined {
  if (!call.hasBegun) return call;
  const { event, socket, method } = call;
  const allowed = rules.methods?.[method]?.maxTaskRetries ?? rules.maxTaskRetries ?? 0;
  const retries = (retriesUsed.get(event) ?? 0) + 1;
  if (allowed < 0 || retries <= allowed || (event.kind === "close" && retries === 1)) {
    retriesUsed.set(event, retries);
    giveUpAsLost(call);
    return new SocketCall(hub, event, socket);
  }
  const advice = "Set maxTaskRetries to have it delivered again.";
  console.error(`${method} was running when member "${socket.key}" failed, and may not have taken effect. ${advice}`);
  hub.send({ kind: "done", event: event.id });
  call.resolve(undefined);
  return undefined;
}
