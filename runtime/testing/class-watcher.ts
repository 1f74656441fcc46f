import type { UserClass, UserMethod } from "../contracts/actors/classes";
import { SOCKET_HOOKS } from "../contracts/actors/socket-traffic";
import { troupeError } from "../contracts/errors/errors";
import { currentRun } from "../rpc/run";
import { isExit } from "../worker/actors/exit";
import type { Plan } from "./plan";
import { currentScope } from "./scope";

/** The hooks whose errors a host only logs. */
const WATCHED_HOOKS = ["onAlarm", "onStop", ...Object.values(SOCKET_HOOKS)];

/** Lets a test see the objects that the hosts make of its class, and what their hooks throw. */
export class ClassWatcher {
  readonly errors: unknown[] = [];
  readonly #thrownIn = new WeakMap<object, { readonly error: unknown }>();
  #instance: object | undefined;

  constructor(private readonly plan: Pick<Plan, "Class" | "copyArguments">) {}

  get instance(): object {
    if (this.#instance) return this.#instance;
    const message = "The class has not been constructed yet. Await testActor(), or a call to the actor, first.";
    throw troupeError("ACTOR_UNAVAILABLE", message);
  }

  /** Gives what a host is to construct in place of the class. A family adds the key to the arguments. */
  load(): UserClass {
    const { Class, copyArguments } = this.plan;
    const given = copyArguments();
    const construct = (added: unknown[]): object => this.#watch(new Class(...given, ...added));
    // eslint-disable-next-line @typescript-eslint/no-extraneous-class -- A host takes nothing but a class.
    class Watched {
      constructor(...added: unknown[]) {
        return construct(added);
      }
    }
    Object.setPrototypeOf(Watched.prototype, Class.prototype);
    return Watched;
  }

  /** What the hook that this call ran has thrown, if it threw. */
  failureOf(call: object): { readonly error: unknown } | undefined {
    return this.#thrownIn.get(call);
  }

  #watch(object: object): object {
    this.#instance = object;
    for (const name of WATCHED_HOOKS) {
      if (typeof Reflect.get(object, name) !== "function") continue;
      // A method is looked up at each call, so that a later spy on the prototype takes effect.
      const holder = Object.hasOwn(object, name)
        ? { [name]: Reflect.get(object, name) as unknown }
        : (Object.getPrototypeOf(object) as object);
      const value = (...args: unknown[]): unknown =>
        this.#noteThrows(() => (Reflect.get(holder, name, object) as UserMethod).apply(object, args));
      Reflect.defineProperty(object, name, { value, writable: true, configurable: true });
    }
    return object;
  }

  #noteThrows(hook: () => unknown): unknown {
    const call = currentRun()?.source;
    const scope = currentScope();
    const fail = (error: unknown): never => {
      if (call && !scope?.hasEnded && !isExit(error)) {
        this.errors.push(error);
        this.#thrownIn.set(call, { error });
      }
      throw error;
    };
    try {
      const result = hook();
      return result instanceof Promise ? result.catch(fail) : result;
    } catch (error) {
      return fail(error);
    }
  }
}
