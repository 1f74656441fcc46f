import { isClass, methodsOf, type UserMethod } from "../../contracts/actors/classes";
import { troupeError } from "../../contracts/errors/errors";
import { userCodeFailed } from "../../rpc/user-errors";

/** What a step needs to be told from others, and named. */
interface Named {
  readonly id: string;
  readonly name: string;
}

interface Hooks {
  onStart?: UserMethod;
  onStop?: UserMethod;
}

/** The functions that steps call in this process. A class is constructed once, on its first block. */
export class StepFunctions<Step extends Named = Named> {
  readonly #instances = new Map<string, Promise<UserMethod>>();
  readonly #started: [name: string, instance: Hooks][] = [];

  constructor(private readonly find: (step: Step) => Promise<{ work: unknown; args: () => unknown[] }>) {}

  async of(step: Step): Promise<UserMethod> {
    const { work, args } = await this.find(step);
    if (typeof work !== "function") {
      throw troupeError("INVALID_TARGET", `${step.name} is neither a function nor a class, so it cannot be a stage.`);
    }
    if (!isClass(work)) return work as UserMethod;
    const method = this.#instances.get(step.id) ?? this.#start(step, () => new work(...args()));
    this.#instances.set(step.id, method);
    return method;
  }

  /** Runs all clean-up hooks, and then throws if one of them has. */
  async stop(): Promise<void> {
    let failure: Error | undefined;
    for (const [name, instance] of this.#started.splice(0)) {
      try {
        await instance.onStop?.();
      } catch (error) {
        failure ??= userCodeFailed("ACTOR_DIED", `${name}.onStop`, error);
      }
    }
    if (failure) throw failure;
  }

  async #start({ name }: Step, construct: () => Hooks): Promise<UserMethod> {
    let instance: Hooks | undefined;
    try {
      instance = construct();
      await instance.onStart?.();
    } catch (error) {
      throw userCodeFailed("LOAD_FAILED", instance ? `${name}.onStart` : `The constructor of ${name}`, error);
    }
    this.#started.push([name, instance]);
    return stageMethodOf(instance, name).bind(instance);
  }
}

export function stageMethodOf(instance: object, name: string): UserMethod {
  const methods = methodsOf(instance);
  const method = methods.length === 1 ? methods[0] : methods.find((each) => each === "run");
  if (method !== undefined) return Reflect.get(instance, method) as UserMethod;
  throw troupeError(
    "METHOD_NOT_FOUND",
    `A stage calls its class's run() or only method, and ${name} has ${methods.join(", ") || "none"}.`,
  );
}
