import { decodeValue } from "../../io/value-reader";
import { troupeError } from "../../protocol/errors";
import { didYouMean } from "../../protocol/nearest";
import type { ExportDescription } from "../../protocol/worker";
import type { HostServices } from "../host";
import { userCodeFailed } from "../loader";

export type Method = (...args: unknown[]) => unknown;

/** Hooks that Troupe calls and callers cannot. */
const HOOKS = new Set(["constructor", "onStart", "onStop"]);

export function describeExport(value: unknown): ExportDescription {
  if (isClass(value)) return { kind: "class", options: value.options, methods: methodsOf(value.prototype) };
  if (typeof value === "function") return { kind: "function", options: undefined, methods: [] };
  if (typeof value === "object" && value !== null)
    return { kind: "object", options: undefined, methods: methodsOf(value) };
  return { kind: "value", options: undefined, methods: [] };
}

interface UserClass {
  new (...args: unknown[]): object;
  readonly prototype: object;
  readonly options?: unknown;
}

/** Code compiled for old engines has functions for classes; those have methods on their prototype. */
export function isClass(value: unknown): value is UserClass {
  if (typeof value !== "function") return false;
  const prototype = value.prototype as object | undefined;
  const hasMethods = Object.getOwnPropertyNames(prototype ?? {}).length > 1;
  return hasMethods || Function.prototype.toString.call(value).startsWith("class");
}

export function construct(Class: UserClass, encodedArgs: string, { revive }: HostServices): object {
  const args = decodeValue(Buffer.from(encodedArgs, "base64"), revive) as unknown[];
  try {
    return new Class(...args);
  } catch (error) {
    throw userCodeFailed("ACTOR_DIED", "the constructor", error);
  }
}

export async function runOnStart(instance: object): Promise<void> {
  try {
    await (instance as { onStart?: Method }).onStart?.();
  } catch (error) {
    throw userCodeFailed("ACTOR_DIED", "onStart", error);
  }
}

/** Nobody waits for the outcome of a clean-up, so a failure goes to the log. */
export async function runOnStop(instance: object): Promise<void> {
  try {
    await (instance as { onStop?: Method }).onStop?.();
  } catch (error) {
    console.error("onStop threw", error);
  }
}

/** The method that callers know as `name`. */
export function methodOf(instance: object, name: string, owner: string): Method {
  const method = HOOKS.has(name) ? undefined : (instance as Record<string, unknown>)[name];
  if (typeof method === "function" && method !== Reflect.get(Object.prototype, name)) return method as Method;
  const methods = methodsOf(instance);
  const advice = methods.length > 0 ? didYouMean(name, methods) || ` Its methods are ${methods.join(", ")}.` : "";
  throw troupeError("METHOD_NOT_FOUND", `${owner} has no method "${name}".${advice}`);
}

/** Looks at descriptors, so that no getter runs. */
export function methodsOf(object: object): string[] {
  const names = new Set<string>();
  for (let level: unknown = object; level && level !== Object.prototype; level = Object.getPrototypeOf(level)) {
    for (const [name, { value }] of Object.entries(Object.getOwnPropertyDescriptors(level))) {
      if (typeof value === "function" && !HOOKS.has(name)) names.add(name);
    }
  }
  return [...names];
}
