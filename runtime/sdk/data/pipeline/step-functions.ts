import { isClass, type Method, methodsOf } from "../../../protocol/classes";
import { troupeError } from "../../../protocol/errors";
import { userCodeFailed } from "../../user-errors";

/** What a step needs to be told from others, and named. */
interface Named {
  readonly id: string;
  readonly name: string;
}

interface Hooks {
  onStart?: Method;
  onStop?: Method;
}

/** The functions that steps call in this process. A class is constructed once, on its first block. */
export class StepFunctions<Step extends Named = Named> {
  readonly #instances = new Map<string, Promise<Method>>();
  readonly #started: Hooks[] = [];

  constructor(private readonly find: (step: Step) => Promise<{ work: unknown; args: () => unknown[] }>) {}

  async of(step: Step): Promise<Method> {
    const { work, args } = await this.find(step);
    if (typeof work !== "function")
      throw troupeError("INVALID_TARGET", `${step.name} is neither a function nor a class, so it cannot be a stage.`);
    if (!isClass(work)) return work as Method;
    const method = this.#instances.get(step.id) ?? this.#start(step, () => new work(...args()));
    this.#instances.set(step.id, method);
    return method;
  }

  /** Runs the clean-up hooks. Nobody waits for their outcome. */
  async stop(): Promise<void> {
    for (const instance of this.#started.splice(0)) {
      try {
        await instance.onStop?.();
      } catch (error) {
        console.error("onStop threw", error);
      }
    }
  }

  async #start({ name }: Step, construct: () => Hooks): Promise<Method> {
    let instance: Hooks | undefined;
    try {
      instance = construct();
      await instance.onStart?.();
    } catch (error) {
      throw userCodeFailed("LOAD_FAILED", instance ? `${name}.onStart` : `The constructor of ${name}`, error);
    }
    this.#started.push(instance);
    const methods = methodsOf(instance);
    const method = methods.length === 1 ? methods[0] : methods.find((each) => each === "run");
    if (method === undefined)
      throw troupeError(
        "METHOD_NOT_FOUND",
        `A stage calls its class's run() or only method, and ${name} has ${methods.join(", ") || "none"}.`,
      );
    return (Reflect.get(instance, method) as Method).bind(instance);
  }
}
