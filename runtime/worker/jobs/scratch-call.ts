import { ignore } from "../../base/deferred";
import { isClass, type UserMethod } from "../../contracts/actors/classes";
import { CALL_BEGUN_KEY } from "../../contracts/debug/target";
import type { HttpResponse } from "../../contracts/deployments/http";
import { SystemMethod } from "../../contracts/system-methods";
import { type CodeRef, formatTarget } from "../../contracts/target";
import { type ReviveHandle } from "../../contracts/values/value-reader";
import { decodeArguments } from "../../contracts/values/decode-arguments";
import { stageMethodOf } from "../../data/execute/step-functions";
import { IncomingCall } from "../../rpc/incoming-call";
import { setAssignment } from "../../rpc/process-role";
import { loadExport } from "../../sdk/hosting";
import type { ScratchInstance } from "../../storage/job-folder";
import { methodOf } from "../actors/user-class";
import { toBindings, toRequest } from "../deployments/fetch-request";
import { isResponse } from "../deployments/fetch-response";
import type { Deployable } from "../deployments/load-deployable";
import type { NodeServer } from "../deployments/servers/node-server";
import { untilIdle } from "../until-idle";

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
  bundlePath: string,
  code: CodeRef,
  args: unknown[],
  scratch: ScratchInstance,
  revive: ReviveHandle,
): Promise<unknown> {
  const { replica } = scratch;
  if (replica) setAssignment({ kind: "replica", application: replica.application });
  const { exported: work, server } = replica
    ? await loadForReplica(bundlePath, code)
    : { exported: await loadExport(bundlePath, code) };
  const isHttp = replica?.method === SystemMethod.http;
  if (server && isHttp) return askServer(server, args);
  if (!replica && !isClass(work)) {
    markCallBegun();
    return drained(await (work as UserMethod)(...args, ...(scratch.args ? decodeArguments(scratch.args, revive) : [])));
  }

  const instance = instanceOf(work, scratch, revive);
  await instance.onStart?.();
  if (replica?.userConfig !== undefined) await instance.reconfigure?.(replica.userConfig);
  const name = formatTarget(code);
  const methodName = isHttp ? "fetch" : replica?.method;
  const method = methodName === undefined ? stageMethodOf(instance, name) : methodOf(instance, methodName, name);
  markCallBegun();
  const value = await drained(await method.apply(instance, isHttp ? handlerArguments(callOf(args)) : args));
  await instance.onStop?.();
  return value;
}

async function loadForReplica(bundlePath: string, code: CodeRef): Promise<Deployable> {
  const { loadDeployable } = await import("../deployments/load-deployable");
  return loadDeployable(bundlePath, code, {
    catchesThrows: false,
    untilIdle: (signal) => untilIdle(ignore, signal),
  });
}

async function askServer(server: NodeServer, args: unknown[]): Promise<unknown> {
  await server.start();
  markCallBegun();
  const answer = await server.exchangeFor(callOf(args)).run();
  const parts = Array.isArray(answer) ? [answer] : ((await drained(answer)) as unknown[]);
  const [[status, , firstBytes], ...chunks] = parts as [HttpResponse, ...Uint8Array[]];
  await server.close();
  return { status, body: Buffer.concat([firstBytes as Uint8Array, ...chunks]).toString() };
}

function markCallBegun(): void {
  Reflect.set(globalThis, Symbol.for(CALL_BEGUN_KEY), true);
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
function callOf(args: unknown[]): IncomingCall {
  return new IncomingCall({ reply: ignore }, 0, "", "", SystemMethod.http, undefined, args);
}

function handlerArguments(call: IncomingCall): unknown[] {
  return [toRequest(call), toBindings(call)];
}

/** Reads a generator or a response to its end, because either does its work, and throws, only as it is read. */
async function drained(value: unknown): Promise<unknown> {
  if (isResponse(value)) return { status: value.status, body: await value.text() };
  if (typeof value !== "object" || value === null) return value;
  const isGenerator = Symbol.asyncIterator in value || ("next" in value && Symbol.iterator in value);
  if (!isGenerator) return value;
  const items: unknown[] = [];
  for await (const item of value as AsyncIterable<unknown>) items.push(item);
  return items;
}
