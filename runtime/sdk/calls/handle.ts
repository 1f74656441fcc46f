import { inspect } from "node:util";
import { HANDLE_REF, type HandleRef } from "../../protocol/handle-ref";
import { invoke, type Route } from "./call";

/** What the language, serializers and test frameworks look for on any object. Reading these must not look like a method. */
const NOT_METHODS = new Set(["then", "toJSON", "onStart", "onStop", "asymmetricMatch", "$$typeof", "nodeType"]);

/** A handle is not a plain object, which is how the value encoder knows to look at it twice. */
class RemoteHandle {
  declare readonly [HANDLE_REF]: HandleRef;

  constructor(ref: HandleRef, label: string) {
    const describe = (): string => `[${ref.kind} ${label}]`;
    Object.defineProperties(this, {
      [HANDLE_REF]: { value: ref },
      [inspect.custom]: { value: describe },
      [Symbol.toPrimitive]: { value: describe },
    });
  }
}

/** An object on which every method is a call along `route`. */
export function createHandle(ref: HandleRef, label: string, route: Route): object {
  const methods = new Map<string, unknown>();
  return new Proxy(new RemoteHandle(ref, label), {
    get(target, key): unknown {
      if (typeof key === "symbol") return Reflect.get(target, key);
      let method = methods.get(key);
      if (method) return method;
      if (NOT_METHODS.has(key) || key === "constructor") return Reflect.get(target, key);
      method = (...args: unknown[]): Promise<unknown> => invoke(route, key, args);
      methods.set(key, method);
      return method;
    },
    set: () => false,
  });
}
