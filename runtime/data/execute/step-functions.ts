import { isClass, methodsOf, type UserMethod } from "../../contracts/actors/classes";
import { troupeError } from "../../contracts/errors/errors";
import { userCodeFailed } from "../../rpc/user-errors";

interface StepIdentity {
  readonly id: string;
  readonly name: string;
}

interface StageInstance {
  onStart?: UserMethod;
  onStop?: UserMethod;
}

/** Gives a step's function or class, and a way to get its arguments. A function that has none gives no such way. */
type FindWork<Step> = (step: Step) => Promise<{ work: unknown; args: (() => Promise<unknown[]>) | undefined }>;

/**
 * The functions that steps call in this process. A step's class is constructed once, for its first block. If that
 * fails, every later block fails with the same error.
 */
export class StepFunctions<Step extends StepIdentity = StepIdentity> {
  /** The bound method of each class's instance, by the step's id. */
  readonly #methods = new Map<string, Promise<UserMethod>>();
  readonly #started: [name: string, instance: StageInstance][] = [];

  constructor(private readonly find: FindWork<Step>) {}

  async of(step: Step): Promise<UserMethod> {
    const { work, args } = await this.find(step);
    if (typeof work !== "function") {
      throw troupeError("INVALID_TARGET", `${step.name} is neither a function nor a class, so it cannot be a stage.`);
    }
    if (!isClass(work)) return args ? withArguments(work as UserMethod, await args()) : (work as UserMethod);
    const start = async (): Promise<UserMethod> => {
      const values = (await args?.()) ?? [];
      return this.#start(step, () => new work(...values));
    };
    const method = this.#methods.get(step.id) ?? start();
    this.#methods.set(step.id, method);
    return method;
  }

  /** Runs the `onStop` of each instance that has not been stopped yet, and then throws the first error, if any. */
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

  async #start({ name }: Step, construct: () => StageInstance): Promise<UserMethod> {
    let instance: StageInstance | undefined;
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

/** A function gets the stage's arguments after its row or batch. */
function withArguments(work: UserMethod, args: readonly unknown[]): UserMethod {
  return (input) => work(input, ...args);
}

/** The method that a stage calls on an instance of its class: the only method, or else `run`. */
export function stageMethodOf(instance: object, name: string): UserMethod {
  const methods = methodsOf(instance);
  const method = methods.length === 1 ? methods[0] : methods.find((each) => each === "run");
  if (method !== undefined) return Reflect.get(instance, method) as UserMethod;
  throw troupeError(
    "METHOD_NOT_FOUND",
    `A stage calls its class's run() or only method, and ${name} has ${methods.join(", ") || "none"}.`,
  );
}
