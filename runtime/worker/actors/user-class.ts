import { didYouMean } from "../../base/nearest";
import { HOOKS, isClass, methodsOf, type UserClass, type UserMethod } from "../../contracts/actors/classes";
import { troupeError } from "../../contracts/errors/errors";
import { type CodeRef, formatTarget } from "../../contracts/target";
import { resolveArguments } from "../../contracts/values/argument-resolver";
import type { ExportDescription } from "../../contracts/worker";
import type { HostServices } from "../host";

/** What every object inherits, such as `toString`. Callers reach such a method only if the class overrides it. */
const INHERITED = new Map(
  Object.entries(Object.getOwnPropertyDescriptors(Object.prototype)).map(([name, { value }]) => [
    name,
    value as unknown,
  ]),
);

export function describeExport(value: unknown): ExportDescription {
  if (isClass(value)) return { kind: "class", options: value.options, methods: methodsOf(value.prototype) };
  if (typeof value === "function") return { kind: "function", options: undefined, methods: [] };
  if (typeof value === "object" && value !== null) {
    return { kind: "object", options: undefined, methods: methodsOf(value) };
  }
  return { kind: "value", options: undefined, methods: [] };
}

export async function classOf(code: CodeRef, services: HostServices): Promise<UserClass> {
  const exported = await services.load(code);
  if (isClass(exported)) return exported;
  throw troupeError("INVALID_TARGET", `${formatTarget(code)} is not a class.`);
}

/** Loads a class and decodes its stored arguments, and gives the function that constructs the object. */
export async function constructorOf(
  { code, args }: { code: CodeRef; args: string },
  services: HostServices,
): Promise<() => object> {
  const Class = await classOf(code, services);
  const values = await resolveArguments(args, services.revive, "runtime");
  return () => new Class(...values);
}

/** The method that callers know as `name`. Hooks cannot be called. `label` names the instance in the error. */
export function methodOf(instance: object, name: string, label: string): UserMethod {
  const method = HOOKS.has(name) ? undefined : (instance as Record<string, unknown>)[name];
  if (typeof method === "function" && method !== INHERITED.get(name)) return method as UserMethod;
  const methods = methodsOf(instance);
  const advice = methods.length > 0 ? didYouMean(name, methods) || ` Its methods are ${methods.join(", ")}.` : "";
  throw troupeError("METHOD_NOT_FOUND", `${label} has no method "${name}".${advice}`);
}
