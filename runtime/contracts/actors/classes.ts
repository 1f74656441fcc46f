export type UserMethod = (...args: unknown[]) => unknown;

export interface UserClass {
  new (...args: unknown[]): object;
  readonly prototype: object;
  readonly options?: unknown;
}

/** Hooks that Troupe calls and callers cannot. */
export const HOOKS: ReadonlySet<string> = new Set(["constructor", "onStart", "onStop", "onAlarm"]);

/** Code that was compiled for old engines has plain functions for classes, which are told by the methods on their prototype. */
export function isClass(value: unknown): value is UserClass {
  if (typeof value !== "function" || [Boolean, Number, String, BigInt].includes(value as never)) return false;
  const prototype = value.prototype as object | undefined;
  const hasMethods = Object.getOwnPropertyNames(prototype ?? {}).length > 1;
  return hasMethods || /^class\b/.test(Function.prototype.toString.call(value));
}

/** The names of the methods that callers may call. It reads property descriptors, so that no getter runs. */
export function methodsOf(object: object): string[] {
  const names = new Set<string>();
  for (let level: unknown = object; level && level !== Object.prototype; level = Object.getPrototypeOf(level)) {
    for (const [name, { value }] of Object.entries(Object.getOwnPropertyDescriptors(level))) {
      if (typeof value === "function" && !HOOKS.has(name)) names.add(name);
    }
  }
  return [...names];
}
