import { availableParallelism } from "node:os";
import { SystemMethod } from "../../contracts/system-methods";
import type { CodeRef } from "../../contracts/target";
import type { DedicatedWorkers, TaskRunner, WorkerLimits } from "../../data/driver";
import type { StepOutcome } from "../../data/execute/step-call";
import type { OnWait, PerformTask, StageRequest, TaskResult } from "../../data/execute/task";
import type { Call } from "../../rpc/call";
import type { OutgoingHook } from "../../rpc/hooks";
import { invocationOf, invoke } from "../../rpc/invoke";
import type { Client } from "../client";
import { paceCall } from "../pool/call-pace";
import type { Pool } from "../pool/pool";
import { poolSettings } from "../pool/pool-settings";
import { originOf, resolveTarget } from "../targets";

/**
 * The key under which every stage calls the pool. Keys begin with the caller's process id, so that a pool worker which
 * drives a pipeline itself can recognise its own calls, and run them without waiting behind the call that made them.
 */
const STAGE_KEY = `${process.pid}.stage`;

/** @internal Runs one run's tasks as calls to pool workers, where a `StageRunner` answers them. */
export class PoolTaskRunner implements TaskRunner {
  constructor(
    private readonly client: Client,
    private readonly namespace: string,
    private readonly runId: string,
  ) {}

  async freeze(work: unknown): Promise<CodeRef | undefined> {
    const isClosure = typeof work === "function" && !originOf(work);
    if (isClosure) return undefined;
    return this.client.control.request("pool.freeze", { target: resolveTarget(work, this.client.workspace.root) });
  }

  async isClass(code: CodeRef, signal: AbortSignal, fileEnv?: WorkerLimits["fileEnv"]): Promise<boolean> {
    if (!fileEnv) return (await this.#ask(this.#sharedPool(0), code, signal)) as boolean;
    const pool = this.client.ownPool(poolSettings(this.namespace, { maxWorkers: 1, fileEnv }));
    return (await this.#ask(pool, code, signal).finally(() => pool.close())) as boolean;
  }

  checkOptions(names: string[]): Promise<unknown> {
    return this.client.control.request("pool.checkOptions", { names });
  }

  sharedWorkers(maxWorkers: number): PerformTask {
    return this.#performerOn(this.#sharedPool(maxWorkers));
  }

  dedicatedWorkers(limits: WorkerLimits): DedicatedWorkers {
    const pool = this.client.ownPool(poolSettings(this.namespace, limits));
    return {
      perform: this.#performerOn(pool),
      performCall: async (request, { sharing, turns, signal }) => {
        // A call that has timed out is left behind, so that its worker and the instance of its class can go on.
        const hook = (call: Call): void => paceCall(call, { sharing, turns, overlaps: true });
        return (await this.#ask(pool, request, signal, hook)) as StepOutcome;
      },
      stopInstances: (signal) => this.#askEachWorker(pool, "stop", signal),
      close: () => pool.close(),
    };
  }

  /** The pool that `remote` uses by default, unless a stage needs more workers than that pool can have. */
  #sharedPool(maxWorkers: number): Pool {
    return this.client.pool(poolSettings(this.namespace, { maxWorkers: Math.max(maxWorkers, availableParallelism()) }));
  }

  #performerOn(pool: Pool): PerformTask {
    return async (task, signal, onWait) => {
      const mayWait = task.steps.some(({ retries }) => retries !== 0);
      const hook = onWait && mayWait ? (call: Call): void => followWaits(call, onWait) : undefined;
      return (await this.#ask(pool, task, signal, hook)) as TaskResult;
    };
  }

  #ask(pool: Pool, request: StageRequest, signal: AbortSignal, hook?: OutgoingHook): Promise<unknown> {
    pool.define(STAGE_KEY, undefined);
    const invocation = invocationOf(pool, STAGE_KEY, { signal }, (call) => {
      pool.admit(call);
      hook?.(call);
    });
    return invoke(invocation, SystemMethod.stage, [request, this.runId]);
  }

  async #askEachWorker(pool: Pool, request: StageRequest, signal: AbortSignal): Promise<void> {
    await pool.untilUnblocked();
    const invocations = pool.routesToEach().map((route) => invocationOf(route, STAGE_KEY, { signal }));
    await Promise.all(invocations.map((invocation) => invoke(invocation, SystemMethod.stage, [request, this.runId])));
  }
}

function followWaits(call: Call, onWait: OnWait): void {
  call.addHeaders({ hearsOfWaits: true });
  call.listener = { onNote: (note) => onWait(note === "retrying" && !call.isSettled) };
}
