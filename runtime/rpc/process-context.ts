import type { AsyncLocalStorage } from "node:async_hooks";
import { troupeError } from "../contracts/errors/errors";
import { DEFAULT_NAMESPACE } from "../contracts/names";
import type { RunningJob } from "../sdk/jobs/job-environment";
import type { Run } from "./run";

/** What Troupe knows about the process that it runs in. */
export interface ProcessContext {
  /** Set where Troupe started the process: it says which runtime `connect()` means. */
  home?: { readonly root: string; readonly stateFolder: string; readonly isWorker: boolean };
  /** The target whose top level is running. */
  loading?: string | undefined;
  /** Which run of user code the current async context belongs to. Absent until anything could ask. */
  runs?: AsyncLocalStorage<Run>;
  /** In a pool worker, the socket on which it takes calls. */
  poolSocket?: string;
  /** In a worker on a cluster, the socket through which it reaches the workers of other machines. */
  relay?: string | undefined;
  /** In a replica, the application that it belongs to. */
  application?: string;
  /** In a replica, what hears of `batched` functions. */
  batchWatcher?: BatchWatcher;
  /** In a job's own process, that job. */
  job?: RunningJob;
  /** The jobs of the debug executor that are running, by id. */
  debugJobs?: Map<string, RunningJob>;
  /** In a program that the editor has launched under the debugger, the watch that is to cover what it uses. */
  debugWatch?: string | undefined;
  /** Every source file loaded from a bundle, those that are imported before those that import them. */
  readonly modules: { readonly file: string; readonly getExports: () => unknown }[];
}

export interface BatchWatcher {
  configured(limits: { readonly maxBatchSize: number; readonly maxConcurrentBatches: number }): void;
  ran(size: number): void;
}

// A package that the project uses may bring a copy of the SDK of its own, and must see the same context.
const globals = globalThis as Record<symbol, ProcessContext | undefined>;
export const processContext: ProcessContext = (globals[Symbol.for("troupe.process")] ??= { modules: [] });

/** Each worker loads the file anew, so work created at its top level would create workers without end. */
export function refuseWhileLoading(action: string): void {
  if (processContext.loading === undefined) return;
  throw troupeError(
    "STILL_LOADING",
    `${processContext.loading} tries to ${action} while it is being loaded as a target. ` +
      `Move that code into "if (import.meta.main) { … }", so that it runs only under "troupe run".`,
  );
}

export function defaultNamespace(): string {
  return (
    processContext.runs?.getStore()?.owner?.context.namespace ?? (process.env.TROUPE_NAMESPACE || DEFAULT_NAMESPACE)
  );
}

/** This process's environment, for a job or a parallel function that is to see the same actors by their names. */
export function environmentIn(namespace: string): Record<string, string> {
  const env = { ...process.env } as Record<string, string>;
  return namespace === (env.TROUPE_NAMESPACE || DEFAULT_NAMESPACE) ? env : { ...env, TROUPE_NAMESPACE: namespace };
}
