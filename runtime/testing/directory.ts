// The test actors that are open, by id for the handles in calls, and as a list for `connect()`.
import { isTestActorId } from "../contracts/actors/test-actor-id";
import type { ActorIdentity, HandleRef } from "../contracts/values/handle-ref";
import type { Route } from "../rpc/call";
import { createHandle, Referent } from "../rpc/handle";
import { actorDied } from "../server/actors/death";
import { homeClient } from "../sdk/hosting";
import type { ListedActor, TestKit } from "../sdk/under-test/test-kit";
import { currentIsolation } from "../storage/isolation";
import { ignore } from "../base/deferred";
import { currentScope } from "./scope";

const handles = new Map<string, object>();
/** By id. A name belongs to one temporary runtime, which `removals` tells from the next. */
const listings = new Map<string, { readonly actor: ListedActor; readonly removals: number | undefined }>();

export const kit: TestKit = {
  listed: () => {
    const removals = currentIsolation()?.removals;
    const current = [...listings.values()].filter((listing) => listing.removals === removals);
    return current.map(({ actor }) => actor).reverse();
  },
  unlist: (actor) => {
    for (const [id, listing] of listings) if (listing.actor === actor) listings.delete(id);
  },
  currentProcess: currentScope,
};

export function addToDirectory(id: string, actor: ListedActor): void {
  handles.set(id, actor.handle);
  listings.set(id, { actor, removals: currentIsolation()?.removals });
}

export function removeFromDirectory(id: string): void {
  handles.delete(id);
  listings.delete(id);
}

/** Any handle that is not a test actor's is one of the temporary runtime. */
export function revive(ref: HandleRef): unknown {
  if (ref.kind !== "actor" || !isTestActorId(ref.id)) return homeClient().handle(ref);
  return handles.get(ref.id) ?? closedHandle(ref);
}

export function closedError(subject: string): Error {
  return actorDied(subject, { message: "the test has closed it." });
}

function closedHandle({ id, label }: ActorIdentity): object {
  const route: Route = { address: id, submit: (call) => call.fail(closedError(`Actor "${label}"`)), withdraw: ignore };
  return createHandle(new Referent({ kind: "actor", id, label }, label, route));
}
