import { types } from "node:util";

// Ways to read the user's objects that run none of the user's code: no getter, and no trap of a proxy.

/** The value of an own property, if the property holds data and is no getter. */
export function ownData(value: unknown, key: string): unknown {
  return isInspectable(value) ? Object.getOwnPropertyDescriptor(value, key)?.value : undefined;
}

/** Like `ownData`, but also finds a property of the object's prototypes. */
export function inheritedData(value: unknown, key: string): unknown {
  if ((key === "name" || key === "message") && isDomException(value)) {
    return builtInGet(DOMException.prototype, key, value);
  }
  for (let level = value; isInspectable(level); level = Object.getPrototypeOf(level)) {
    if (Object.hasOwn(level, key)) return ownData(level, key);
  }
  return undefined;
}

export function isAccessor(object: object, key: string): boolean {
  const descriptor = Object.getOwnPropertyDescriptor(object, key);
  return descriptor !== undefined && !("value" in descriptor);
}

/** Calls the getter of a built-in prototype on `value`, whatever a subclass has put in that getter's place. */
export function builtInGet(prototype: object, key: string, value: object): unknown {
  return Reflect.get(prototype, key, value);
}

/** An aborted `fetch` throws a `DOMException`, whose name and message are getters of the platform's and safe to call. */
export function isDomException(value: unknown): value is DOMException {
  return isInspectable(value) && Object.getPrototypeOf(value) === DOMException.prototype;
}

function isInspectable(value: unknown): value is object {
  return Object(value) === value && !types.isProxy(value);
}
