import { ignore } from "../../base/deferred";
import { isClass, type UserMethod } from "../../contracts/actors/classes";
import { SystemMethod } from "../../contracts/system-methods";
import { type ReviveHandle } from "../../contracts/values/value-reader";
import { decodeArguments } from "../../contracts/values/decode-arguments";
import { stageMethodOf } from "../../data/execute/step-functions";
import { IncomingCall } from "../../rpc/incoming-call";
import { setAssignment } from "../../rpc/process-role";
import type { ScratchInstance } from "../../storage/job-folder";
import { methodOf } from "../actors/user-class";
import { toRequest } from "../deployments/http";

interface Hooks {
  onStart?: UserMethod;
  onStop?: UserMethod;
  reconfigure?: UserMethod;
}

/**
 * Repeats a call that a pipeline's stage or a replica got, on an instance that is made for this call alone. Like the
 * rest of the runner it catches nothing, so that a debugger stops at the throw.
 */
export async function callOnScratch(
  work: unknown,
  name: string,
  args: unknown[],
  scratch: ScratchInstance,
  revive: ReviveHandle,
): Promise<unknown> {
  const { replica } = scratch;
  if (replica) setAssignment({ kind: "replica", application: replica.application });
  if (!replica && !isClass(work)) return drained(await (work as UserMethod)(...args));

  const instance = instanceOf(work, scratch, revive);
  await instance.onStart?.();
  if (replica?.userConfig !== undefined) await instance.reconfigure?.(replica.userConfig);
  const isHttp = replica?.method === SystemMethod.http;
  const methodName = isHttp ? "fetch" : replica?.method;
  const method = methodName === undefined ? stageMethodOf(instance, name) : methodOf(instance, methodName, name);
  const value = await drained(await method.apply(instance, isHttp ? [requestOf(args)] : args));
  await instance.onStop?.();
  return value;
}

/** A deployment may be a class, a function that handles requests, or an object. */
function instanceOf(work: unknown, scratch: ScratchInstance, revive: ReviveHandle): Hooks {
  if (isClass(work)) {
    const constructorArgs = decodeArguments(scratch.args, revive);
    return new work(...constructorArgs);
  }
  return (typeof work === "function" ? { fetch: work } : work) as Hooks;
}

/** The HTTP request that the front door sent as a call with these arguments. Nobody is there to take a reply. */
function requestOf(args: unknown[]): Request {
  return toRequest(new IncomingCall({ reply: ignore }, 0, "", "", SystemMethod.http, undefined, args));
}

/** Reads a generator or a response to its end, because either does its work, and throws, only as it is read. */
async function drained(value: unknown): Promise<unknown> {
  if (value instanceof Response) return { status: value.status, body: await value.text() };
  if (typeof value !== "object" || value === null) return value;
  const isGenerator = Symbol.asyncIterator in value || ("next" in value && Symbol.iterator in value);
  if (!isGenerator) return value;
  const items: unknown[] = [];
  for await (const item of value as AsyncIterable<unknown>) items.push(item);
  return items;
}
