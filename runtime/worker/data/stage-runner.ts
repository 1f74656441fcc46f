import { decodeValue } from "../../io/value-reader";
import { isClass } from "../../protocol/classes";
import type { CodeRef } from "../../protocol/target";
import { StepFunctions } from "../../sdk/data/pipeline/step-functions";
import { runTask, type Step, type Task } from "../../sdk/data/pipeline/task";
import type { HostServices } from "../host";

/** Runs the blocks of pipelines in a pool worker. */
export class StageRunner {
  readonly #exports = new Map<string, Promise<unknown>>();
  readonly #functions: StepFunctions<Step>;

  constructor(private readonly services: HostServices) {
    this.#functions = new StepFunctions(async ({ code, args = new Uint8Array() }: Step) => ({
      work: await this.#load(code as CodeRef),
      args: () => decodeValue(args, services.revive) as unknown[],
    }));
  }

  /** Takes a task, the code of which a driver wants to know whether it is a class, or the word to clean up. */
  async run(request: Task | CodeRef | "stop", signal: AbortSignal): Promise<unknown> {
    if (request === "stop") return this.#functions.stop();
    return "bundle" in request ? isClass(await this.#load(request)) : runTask(request, this.#functions, signal);
  }

  /** For a run that has failed or been left, where nobody waits for the outcome. */
  stop(): Promise<void> {
    return this.#functions.stop().catch((error: unknown) => console.error(error));
  }

  #load(code: CodeRef): Promise<unknown> {
    const key = `${code.bundle}:${code.exportName}`;
    const loading = this.#exports.get(key) ?? this.services.load(code);
    this.#exports.set(key, loading);
    return loading;
  }
}
