import { inspect } from "node:util";
import { troupeError } from "../contracts/errors/errors";
import type { CallOptions } from "../contracts/options/types";
import { HANDLE_REF, type HandleRef } from "../contracts/values/handle-ref";
import type { Call, Route } from "./call";
import { invocationOf, invoke } from "./invoke";

/** The key of the method by which a handle or a parallel function makes a copy of itself with other options. */
export const WITH_OPTIONS = Symbol.for("troupe.withOptions");

/** What the language, serializers and test frameworks look for on any object. Reading these must not look like a method. */
const NOT_METHODS = new Set([
  "then",
  "toJSON",
  "onStart",
  "onStop",
  "onAlarm",
  "asymmetricMatch",
  "$$typeof",
  "nodeType",
]);

/** What a handle points to. Handles that `withOptions` derives from it share this, and so their count of calls. */
export class Referent {
  #pending = 0;

  constructor(
    readonly ref: HandleRef,
    readonly label: string,
    readonly route: Route,
    readonly key = "",
    private readonly maxPendingCalls?: number,
  ) {}

  readonly admit = (call: Call): void => {
    const limit = this.route.policy?.maxPendingCalls ?? this.maxPendingCalls ?? -1;
    if (limit < 0) return;
    if (this.#pending >= limit) {
      const message = `This handle to ${this.label} has ${limit} unfinished calls. Await some of them, or raise maxPendingCalls.`;
      throw troupeError("PENDING_CALLS_LIMIT", message);
    }
    this.#pending++;
    call.whenSettled(() => this.#pending--);
  };
}

/** A handle is not a plain object, which is how the value encoder knows to look at it twice. */
class RemoteHandle {
  readonly #referent: Referent;
  readonly #options: CallOptions | undefined;

  constructor(referent: Referent, options: CallOptions | undefined) {
    this.#referent = referent;
    this.#options = options;
    // Node inspects a proxy's target, but with the proxy as `this`, which has no private fields.
    Object.defineProperty(this, inspect.custom, { value: () => this.#describe() });
  }

  get [HANDLE_REF](): HandleRef {
    return this.#referent.ref;
  }

  get [Symbol.toPrimitive](): () => string {
    return () => this.#describe();
  }

  get [WITH_OPTIONS](): (options: CallOptions) => object {
    return (options) => createHandle(this.#referent, { ...this.#options, ...options });
  }

  #describe(): string {
    return `[${this.#referent.ref.kind} ${this.#referent.label}]`;
  }
}

/** An object on which every method is a call to the referent. */
export function createHandle(referent: Referent, options?: CallOptions): object {
  const invocation = invocationOf(referent.route, referent.key, options, referent.admit);
  const methods = new Map<string, unknown>();
  return new Proxy(new RemoteHandle(referent, options), {
    get(target, key): unknown {
      if (typeof key === "symbol") return Reflect.get(target, key);
      let method = methods.get(key);
      if (method) return method;
      if (NOT_METHODS.has(key) || key === "constructor") return Reflect.get(target, key);
      method = (...args: unknown[]): Promise<unknown> => invoke(invocation, key, args);
      methods.set(key, method);
      return method;
    },
    set: () => false,
  });
}
