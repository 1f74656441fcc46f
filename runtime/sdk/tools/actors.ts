import type { ActorInfo } from "../../contracts/actors/status";
import { troupeError } from "../../contracts/errors/errors";
import type { ActorOptions } from "../../contracts/options/types";
import { FAMILY_ADDRESS, type Inspection, SystemMethod } from "../../contracts/system-methods";
import { refOf } from "../../contracts/values/handle-ref";
import { type Invocation, invocationOf, invoke } from "../../rpc/invoke";
import { RemoteStream } from "../../rpc/remote-stream";
import { Actors } from "../actors/actors";
import type { Client } from "../client";

// The CLI and the extension know an actor only by its status. They have no class for it, and so no typed handle.

const INSPECT_LIMIT_S = 10;

/** What a method gave back: one value, or the items of a generator. */
export type CallResult =
  | { readonly kind: "value"; readonly value: unknown }
  | { readonly kind: "stream"; readonly items: AsyncIterable<unknown> };

/** Creates a named actor and waits for its constructor, so that the user is told if the constructor throws. */
export async function registerActor(
  client: Client,
  target: string,
  options: ActorOptions & { name: string; namespace: string; args?: unknown[] },
): Promise<ActorInfo> {
  const { name, namespace } = options;
  const ref = refOf(await new Actors(client, namespace).spawn(target, options));
  if (ref?.kind === "actor") await client.control.request("actors.locate", { id: ref.id });
  return findActor(client, name, namespace);
}

export async function findActor(client: Client, name: string, namespace: string): Promise<ActorInfo> {
  const { info } = await client.control.request("actors.get", { name, namespace });
  if (info) return info;
  throw troupeError("INVALID_ARGUMENT", `"${name}" is a replica, which its deployment manages.`);
}

/** Calls a method of an actor or, with `key`, of that member of a family. */
export async function callActor(
  client: Client,
  actor: ActorInfo,
  { key, method, args, signal }: { key: string | undefined; method: string; args: unknown[]; signal?: AbortSignal },
): Promise<CallResult> {
  const value = await invoke(invocationFor(client, actor, key, signal), method, args);
  return value instanceof RemoteStream ? { kind: "stream", items: value } : { kind: "value", value };
}

export function memberKeys(client: Client, { id }: ActorInfo): Promise<string[]> {
  const invocation = invocationOf(client.linkTo(id, FAMILY_ADDRESS), "", { timeoutS: INSPECT_LIMIT_S });
  return invoke(invocation, SystemMethod.keys, []) as Promise<string[]>;
}

export async function inspectActor(client: Client, actor: ActorInfo, key: string | undefined): Promise<Inspection> {
  const signal = AbortSignal.timeout(INSPECT_LIMIT_S * 1000);
  try {
    return (await invoke(invocationFor(client, actor, key, signal), SystemMethod.inspect, [])) as Inspection;
  } catch (error) {
    if (!signal.aborted) throw error;
    const message = `"${actor.name ?? actor.id}" did not answer within ${INSPECT_LIMIT_S} s: it is still starting, or its code is not yielding.`;
    throw troupeError("CALL_TIMEOUT", message);
  }
}

/** Discards the state of an actor, of a whole family, or of the member `key`. */
export async function resetActor(client: Client, actor: ActorInfo, key: string | undefined): Promise<void> {
  if (key) await invoke(invocationFor(client, actor, key), SystemMethod.reset, []);
  else await client.control.request("actors.reset", { actor: { id: actor.id } });
}

function invocationFor(client: Client, actor: ActorInfo, key: string | undefined, signal?: AbortSignal): Invocation {
  const { id, name, members } = actor;
  if (members && !key) {
    throw troupeError("INVALID_ARGUMENT", `"${name ?? id}" is a family. Say which member, with --key.`);
  }
  if (!members && key) {
    throw troupeError("INVALID_ARGUMENT", `"${name ?? id}" is one actor and not a family, so it has no keys.`);
  }
  const route = members ? client.linkTo(id, FAMILY_ADDRESS) : client.linkTo(id);
  return invocationOf(route, key, signal && { signal });
}
