import { ignore } from "../../base/deferred";
import { isClass, type UserMethod } from "../../contracts/actors/classes";
import { SystemMethod } from "../../contracts/system-methods";
import { decodeValue, type ReviveHandle } from "../../contracts/values/value-reader";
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
 * Repeats a call that a pipeline's stage or a replica got, on an instance that is made for it. Like the rest of the
 * runner it catches nothing.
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

  const construct = (): Hooks => {
    if (isClass(work)) return new work(...(decodeValue(Buffer.from(scratch.args, "base64"), revive) as unknown[]));
    return typeof work === "function" ? ({ fetch: work } as Hooks) : (work as Hooks);
  };
  const instance = construct();
  await instance.onStart?.();
  if (replica?.userConfig !== undefined) await instance.reconfigure?.(replica.userConfig);
  const isHttp = replica?.method === SystemMethod.http;
  const method = replica ? methodOf(instance, isHttp ? "fetch" : replica.method, name) : stageMethodOf(instance, name);
  const given = isHttp
    ? [toRequest(new IncomingCall({ reply: ignore }, 0, "", "", SystemMethod.http, undefined, args))]
    : args;
  const value = await drained(await method.apply(instance, given));
  await instance.onStop?.();
  return value;
}

/** A generator or a response does its work, and throws, only as it is read. */
async function drained(value: unknown): Promise<unknown> {
  if (value instanceof Response) return { status: value.status, body: await value.text() };
  if (typeof value !== "object" || value === null || !("next" in value || Symbol.asyncIterator in value)) return value;
  if (!(Symbol.iterator in value || Symbol.asyncIterator in value)) return value;
  const items: unknown[] = [];
  for await (const item of value as AsyncIterable<unknown>) items.push(item);
  return items;
}
