import { systemClock } from "../../base/clock";
import { settlesWithin } from "../../base/deferred";
import type { ActorInfo } from "../../contracts/actors/status";
import type { StorageListOptions } from "../../contracts/actors/storage";
import { troupeError } from "../../contracts/errors/errors";
import { DEFAULT_NAMESPACE } from "../../contracts/names";
import type { ActorOptions, FamilyOptions } from "../../contracts/options/types";
import { FAMILY_ADDRESS, type Inspection, SystemMethod } from "../../contracts/system-methods";
import { decodeArguments } from "../../contracts/values/decode-arguments";
import { refOf } from "../../contracts/values/handle-ref";
import type { Route } from "../../rpc/call";
import { invocationOf, invoke } from "../../rpc/invoke";
import { RemoteStream } from "../../rpc/remote-stream";
import { Actors } from "../actors/actors";
import {
  type Addressee,
  callSystemMethod,
  inspectAt,
  killMember,
  type MemberOutcome,
  resetMember,
} from "../actors/system-calls";
import type { Client } from "../client";
import { SLOW_START_MS } from "./until-deployed";

// The CLI and the extension know an actor only by its status. They have no class for it, and so no typed handle.

const POLL_MS = 500;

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
  if (ref?.kind === "actor") await untilUp(client, { id: ref.id, name, namespace });
  return findActor(client, name, namespace);
}

/** The arguments and options of an actor, with which another can be registered. */
export interface ActorSetup {
  readonly args: unknown[];
  readonly options: ActorOptions & FamilyOptions;
}

/** What an actor, alive or dead, was created with. The result may hold secrets. */
export async function actorSetupOf(client: Client, { id, namespace }: ActorInfo): Promise<ActorSetup> {
  const registration = await client.control.request("actors.registration", { id });
  const options = { ...registration.options };
  // These two say how the actor's creator wanted to get it and to hold it, and mean nothing for a successor.
  delete options.getIfExists;
  delete options.lifetime;
  // The namespace may have come from the creator's connection, or have been given later together with the name.
  if (namespace !== (options.namespace ?? DEFAULT_NAMESPACE)) options.namespace = namespace;
  return { args: decodeArguments(registration.args, client.handle), options };
}

/** Like `registerActor`, for the successor of a dead actor. The successor of a family is a family. */
export async function registerSuccessor(
  client: Client,
  former: ActorInfo,
  target: string,
  { args, options }: ActorSetup & { readonly options: { readonly name: string } },
): Promise<ActorInfo> {
  const { name, namespace = DEFAULT_NAMESPACE } = options;
  const work = client.describeWork("create an actor", target, args);
  const { id } = former.members
    ? await client.control.request("actors.family", { target: work.target, options, replaces: former.id })
    : await client.control.request("actors.spawn", { ...work, options, namespace, replaces: former.id });
  await untilUp(client, { id, name, namespace });
  return findActor(client, name, namespace);
}

/** Waits for an actor's start, and gives one that is stuck as long as a deploy does. A wait for resources has no limit. */
export async function untilUp(
  client: Client,
  { id, name, namespace }: { id: string; name: string; namespace: string },
  clock = systemClock,
): Promise<void> {
  const located = client.control.request("actors.locate", { id });
  let patientUntilMs = clock.monotonicMs() + SLOW_START_MS;
  while (!(await settlesWithin(located, POLL_MS, clock))) {
    const { pid, node, impairment } = await findActor(client, name, namespace);
    const hasProcess = pid !== null || node !== null;
    if (!hasProcess) patientUntilMs = clock.monotonicMs() + SLOW_START_MS;
    if (impairment?.kind !== "STUCK" || clock.monotonicMs() < patientUntilMs) continue;
    const message = `Actor "${name}" is registered and its start goes on, but it is not up yet: ${impairment.message}`;
    throw troupeError("UNRESPONSIVE", message);
  }
  await located;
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
  const { route } = addresseeOf(client, actor, key);
  const value = await invoke(invocationOf(route, key, signal && { signal }), method, args);
  return value instanceof RemoteStream ? { kind: "stream", items: value } : { kind: "value", value };
}

export function memberKeys(client: Client, { id }: ActorInfo): Promise<string[]> {
  const family = { actor: { id }, route: client.linkTo(id, FAMILY_ADDRESS), key: "" };
  return callSystemMethod(client, family, SystemMethod.keys) as Promise<string[]>;
}

export async function inspectActor(
  client: Client,
  actor: ActorInfo,
  key: string | undefined,
  entryOptions: StorageListOptions = {},
): Promise<Inspection> {
  return inspectAt(client, addresseeOf(client, actor, key), entryOptions);
}

/** Discards all that is stored for one member of the family with this name, whether or not the family is up. */
export function resetMemberOf(client: Client, name: string, namespace: string, key: string): Promise<MemberOutcome> {
  const connect = async (): Promise<Route> => addresseeOf(client, await findActor(client, name, namespace), key).route;
  return resetMember(client, { actor: { name, namespace }, key }, connect);
}

export function killMemberOf(client: Client, family: ActorInfo, key: string): Promise<MemberOutcome> {
  return killMember(client, addresseeOf(client, family, key));
}

function addresseeOf(client: Client, actor: ActorInfo, key: string | undefined): Addressee {
  const { id, name, members } = actor;
  if (members && !key) {
    throw troupeError("INVALID_ARGUMENT", `"${name ?? id}" is a family. Say which member, with --key.`);
  }
  if (!members && key) {
    throw troupeError("INVALID_ARGUMENT", `"${name ?? id}" is one actor and not a family, so it has no keys.`);
  }
  const route = members ? client.linkTo(id, FAMILY_ADDRESS) : client.linkTo(id);
  return { actor: { id }, route, key: key ?? "" };
}
