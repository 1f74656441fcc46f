import { inspect } from "node:util";
import { troupeError } from "../contracts/errors/errors";
import type { CallOptions } from "../contracts/options/types";
import { HANDLE_REF, type HandleRef } from "../contracts/values/handle-ref";
import type { Route } from "./call";
import type { OutgoingHook } from "./hooks";
import { invocationOf, invoke } from "./invoke";
import type { SharedUse } from "./shared-use";

/** The key of the method by which a handle or a parallel function makes a copy of itself with other options. */
export const WITH_OPTIONS = Symbol.for("troupe.withOptions");

/**
 * Names that a handle does not turn into calls: an actor's hooks, and what the language, serializers and test
 * frameworks look for on any object. A handle with a `then` method, for one, could not be the value of a promise.
 */
const NOT_METHODS = new Set([
  "constructor",
  "then",
  "toJSON",
  "onStart",
  "onStop",
  "onAlarm",
  "asymmetricMatch",
  "$$typeof",
  "nodeType",
]);

/**
 * What a handle points to. The copies that `withOptions` makes of a handle share its referent, and so its count of
 * calls.
 */
export class Referent {
  /** Set if an instance in this process owns the actor. Each instance that calls through this referent owns it too. */
  owners: SharedUse | undefined;
  #pending = 0;

  constructor(
    readonly ref: HandleRef,
    readonly label: string,
    readonly route: Route,
    readonly key = "",
    private readonly maxPendingCalls?: number,
  ) {}

  /** Refuses a call past `maxPendingCalls`. Once the route has found the actor, it knows the current limit. */
  readonly admit: OutgoingHook = (call) => {
    if (call.lifetime) this.owners?.add(call.lifetime);
    const limit = this.route.policy?.maxPendingCalls ?? this.maxPendingCalls;
    if (limit === undefined || limit < 0) return;
    if (this.#pending >= limit) {
      const message = `This handle to ${this.label} has ${limit} unfinished calls. Await some of them, or raise maxPendingCalls.`;
      throw troupeError("PENDING_CALLS_LIMIT", message);
    }
    this.#pending++;
    call.whenSettled(() => this.#pending--);
  };
}

/**
 * The object behind a handle's proxy. It has a class because the value encoder does not look for `HANDLE_REF` on plain
 * objects.
 */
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
      if (NOT_METHODS.has(key)) return Reflect.get(target, key);
      method = (...args: unknown[]): Promise<unknown> => invoke(invocation, key, args);
      methods.set(key, method);
      return method;
    },
    set: () => false,
  });
}
