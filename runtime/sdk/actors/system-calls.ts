import { systemClock } from "../../base/clock";
import type { ActorSelector } from "../../contracts/actors/methods";
import type { StorageListOptions } from "../../contracts/actors/storage";
import { hasCode } from "../../contracts/errors/errors";
import { type Inspection, SystemMethod } from "../../contracts/system-methods";
import type { Route } from "../../rpc/call";
import { invocationOf, invoke } from "../../rpc/invoke";
import type { Client } from "../client";
import { IF_CONNECTED } from "../control/control";

/** How often the runtime is asked about a worker that has not answered yet. */
const CHECK_MS = 500;
const MAX_RESET_ATTEMPTS = 3;

/** An actor, a family or a member, as both the runtime and the worker know it. */
export interface Addressee {
  readonly actor: ActorSelector;
  readonly route: Route;
  /** Empty unless this is a member. */
  readonly key: string;
}

/**
 * Calls a method that the worker answers itself, past the mailbox and the handle's limit on pending calls. It rejects with
 * `UNRESPONSIVE` once the runtime finds that the worker does not answer, or that the actor's start is stuck.
 */
export async function callSystemMethod(
  client: Client,
  { actor, route, key }: Addressee,
  method: string,
  args: unknown[] = [],
): Promise<unknown> {
  const giveUp = new AbortController();
  const checks = systemClock.every(CHECK_MS, () => {
    client.control.request("actors.check", { actor }, { ...IF_CONNECTED, background: true }).catch((error: unknown) => {
      if (hasCode(error, "UNRESPONSIVE")) giveUp.abort(error);
    });
  });
  try {
    return await invoke(invocationOf(route, key, { signal: giveUp.signal }), method, args);
  } finally {
    checks.cancel();
  }
}

/** With none of the options set, the result says nothing of entries unless there are some. */
export async function inspectAt(
  client: Client,
  addressee: Addressee,
  options: StorageListOptions,
): Promise<Inspection> {
  const args = Object.values(options).some((value) => value !== undefined) ? [options] : [];
  return (await callSystemMethod(client, addressee, SystemMethod.inspect, args)) as Inspection;
}

export async function killMember(client: Client, member: Addressee): Promise<MemberOutcome> {
  // A worker that does not answer now would carry the kill out later, when its caller has been told that it failed.
  await client.control.request("actors.check", { actor: member.actor });
  const answer = await callSystemMethod(client, member, SystemMethod.kill);
  return (answer as MemberOutcome | undefined) ?? {};
}

/** What a kill or a reset has found. */
export interface MemberOutcome {
  /** Whether there was no such member. A runtime of an earlier release does not say. */
  readonly isMissing?: boolean;
}

/**
 * A family that is up resets a member without disturbing the others. Otherwise the runtime takes the member out of the
 * family's journal. `connect` gives the route to the family, and is called only if the family is up.
 */
export async function resetMember(
  client: Client,
  { actor, key }: Omit<Addressee, "route">,
  connect: () => Promise<Route> | Route,
): Promise<MemberOutcome> {
  for (let attempt = 1; ; attempt++) {
    const result = await client.control.request("actors.resetMember", { actor, key, hasFamilyFailed: attempt > 1 });
    if (result.isDone) return result;
    try {
      const answer = await callSystemMethod(client, { actor, key, route: await connect() }, SystemMethod.reset);
      return (answer as MemberOutcome | undefined) ?? {};
    } catch (error) {
      const hasFamilyFailed = hasCode(error, "ACTOR_UNAVAILABLE", "ACTOR_DIED", "UNRESPONSIVE");
      if (!hasFamilyFailed || attempt === MAX_RESET_ATTEMPTS) throw error;
    }
  }
}
