import { statSync } from "node:fs";
import { isClass } from "../../contracts/actors/classes";
import { troupeError } from "../../contracts/errors/errors";
import type { CodeRef } from "../../contracts/target";
import { resolveArguments } from "../../contracts/values/argument-resolver";
import type { StepFunctions } from "../../data/execute/step-functions";
import type { StageRequest, Step, Task } from "../../data/execute/task";
import { loadEngine } from "../../data/load-engine";
import { clusterRelay } from "../../rpc/process-role";
import type { HostServices } from "../host";

/** Runs the blocks of pipelines in a pool worker. Making one loads the pipeline engine. */
export class StageRunner {
  readonly #engine = loadEngine();
  readonly #exports = new Map<string, unknown>();
  readonly #functions: StepFunctions<Step>;

  constructor(private readonly services: Pick<HostServices, "load" | "revive">) {
    this.#functions = new this.#engine.StepFunctions(async ({ code, args }: Step) => ({
      work: await this.#load(code as CodeRef),
      args: args && (() => resolveArguments(args, services.revive, "owner")),
    }));
  }

  async run(request: StageRequest, signal: AbortSignal): Promise<unknown> {
    if (request === "stop") return this.#functions.stop();
    if ("bundle" in request) return isClass(await this.#load(request));
    return this.#engine.runTask(withLocalFile(request), this.#functions, signal);
  }

  /** Stops the instances of a run that failed or was left early. Nobody waits for that, so an error is only logged. */
  stop(): Promise<void> {
    return this.#functions.stop().catch((error: unknown) => console.error(error));
  }

  async #load(code: CodeRef): Promise<unknown> {
    const key = `${code.bundle}:${code.exportName}`;
    if (!this.#exports.has(key)) this.#exports.set(key, await this.services.load(code));
    return this.#exports.get(key);
  }
}

/**
 * On a node of a cluster, the task's path may lead to no file or to a different one, and then the driver has to send
 * the data. A shared file is known by its size and time, since it has another inode here than on the driver's machine.
 */
function withLocalFile(task: Task): Task {
  const { content } = task;
  const hasOwnBytes = content.kind === "rows" || (content.kind === "text" && !("start" in content.bytes));
  if (clusterRelay() === undefined || hasOwnBytes) return task;
  const { file } = content;
  try {
    const { size, mtimeMs, ino } = statSync(file.path);
    if (size === file.size && mtimeMs === file.modifiedMs) {
      return { ...task, content: { ...content, file: { ...file, inode: ino } } };
    }
  } catch {
    // The file is not there, or this user may not read it.
  }
  throw troupeError("FILE_NOT_SHARED", `This node does not have ${file.name}.`);
}
