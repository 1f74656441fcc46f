import { statSync } from "node:fs";
import { isClass } from "../../contracts/actors/classes";
import { troupeError } from "../../contracts/errors/errors";
import type { CodeRef } from "../../contracts/target";
import { decodeValue } from "../../contracts/values/value-reader";
import { StepFunctions } from "../../data/execute/step-functions";
import { runTask, type Step, type Task } from "../../data/execute/task";
import { clusterRelay } from "../../rpc/process-role";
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
    return "bundle" in request
      ? isClass(await this.#load(request))
      : runTask(asSeenHere(request), this.#functions, signal);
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

/** On a node of a cluster, the file at the task's path may be missing or another one, and a shared one has another inode. */
function asSeenHere(task: Task): Task {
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
    // It is not there, or not this user's to read.
  }
  throw troupeError("FILE_NOT_SHARED", `This node does not have ${file.name}.`);
}
