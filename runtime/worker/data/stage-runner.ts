import { statSync } from "node:fs";
import { afterRunning, systemClock, type Timer } from "../../base/clock";
import { isClass } from "../../contracts/actors/classes";
import { troupeError } from "../../contracts/errors/errors";
import { trimHostFrames } from "../../contracts/errors/stack";
import type { CodeRef } from "../../contracts/target";
import { resolveArguments } from "../../contracts/values/argument-resolver";
import { sendableThrown } from "../../contracts/values/thrown";
import type { StepFault, StepOutcome } from "../../data/execute/step-call";
import type { StepFunctions } from "../../data/execute/step-functions";
import type { CallRequest, StageRequest, Step, Task } from "../../data/execute/task";
import { loadEngine } from "../../data/load-engine";
import type { IncomingCall } from "../../rpc/incoming-call";
import { clusterRelay } from "../../rpc/process-role";
import type { HostServices } from "../host";
import { runPaced } from "../pool/taking-turns";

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

  async run(request: StageRequest, call: IncomingCall): Promise<unknown> {
    if (request === "stop") return this.#functions.stop();
    if ("bundle" in request) return isClass(await this.#load(request));
    if ("input" in request) return this.#runCall(request, call);
    // A driver of the first release does not ask for notes, and would take one for the answer.
    const onWait = call.headers?.hearsOfWaits
      ? (isWaiting: boolean): void => call.note(isWaiting ? "retrying" : "working")
      : undefined;
    return this.#engine.runTask(withLocalFile(request), this.#functions, call.signal, onWait);
  }

  isLoaded({ step }: CallRequest): boolean {
    return this.#exports.has(keyOf(step.code as CodeRef));
  }

  /** Loads a call's code ahead of the call. */
  async preload({ step }: CallRequest): Promise<void> {
    await this.#load(step.code as CodeRef);
  }

  /** Stops the instances of a run that failed or was left early. Nobody waits for that, so an error is only logged. */
  stop(): Promise<void> {
    return this.#functions.stop().catch((error: unknown) => console.error(error));
  }

  async #runCall({ step, input, timeoutS }: CallRequest, call: IncomingCall): Promise<StepOutcome> {
    const { callStep, timedOut } = this.#engine;
    const work = await this.#functions.of(step);
    const timeout: { timer?: Timer; fault?: StepFault } = {};
    const expire = (limitS: number): void => {
      timeout.fault = timedOut(step, limitS);
      call.abort(timeout.fault.error);
    };
    try {
      const outcome = await runPaced(call, () => {
        // The time for which another call blocks this process is not held against this call.
        if (timeoutS) timeout.timer = afterRunning(systemClock, timeoutS * 1000, () => expire(timeoutS));
        return callStep(step, work, input);
      });
      return sendableOutcome(step, outcome);
    } catch (error) {
      if (timeout.fault) return timeout.fault;
      throw error;
    } finally {
      timeout.timer?.cancel();
    }
  }

  async #load(code: CodeRef): Promise<unknown> {
    const key = keyOf(code);
    if (!this.#exports.has(key)) this.#exports.set(key, await this.services.load(code));
    return this.#exports.get(key);
  }
}

function keyOf({ bundle, exportName }: CodeRef): string {
  return `${bundle}:${exportName}`;
}

function sendableOutcome({ kind }: Step, outcome: StepOutcome): StepOutcome {
  if ("error" in outcome) return { error: sendableError(outcome.error) };
  if (kind !== "mapBatches") return outcome;
  return { rows: outcome.rows.map((row) => (row instanceof Error ? sendableError(row) : row)) };
}

function sendableError(error: unknown): unknown {
  trimHostFrames(error);
  return sendableThrown(error);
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
