import { AsyncLocalStorage } from "node:async_hooks";
import { closeSync, mkdirSync, openSync, writeSync } from "node:fs";
import { ignore } from "../../base/deferred";
import type { RunningJob } from "../../contracts/jobs/running-job";
import { DEBUG_JOB_VARIABLE, debugJobs } from "./job-environment";

/** The top level of the process, or a debug job that is running. */
interface Scope {
  readonly parent?: Scope;
  readonly id?: string;
  readonly logs?: { readonly stdout: number; readonly stderr: number };
  isOpen: boolean;
  /** The jobs that were started from it run one after another, since the environment is the whole process's. */
  turn: Promise<unknown>;
}

const top: Scope = { isOpen: true, turn: Promise.resolve() };
const scopes = new AsyncLocalStorage<Scope>();

/** The scopes that the calling code is within, innermost first. A timer may outlast the job that set it. */
function openScopes(): Scope[] {
  const found: Scope[] = [];
  for (let scope: Scope | undefined = scopes.getStore() ?? top; scope; scope = scope.parent) {
    if (scope.isOpen) found.push(scope);
  }
  return found;
}

export function isWithinJob(id: string): boolean {
  return openScopes().some((scope) => scope.id === id);
}

/** Runs `task` when the debug jobs before it have ended. From within a job, only those nested in that job count. */
export function inTurn(task: () => Promise<void>): void {
  const scope = openScopes()[0] as Scope;
  scope.turn = scope.turn.then(task).catch(ignore);
}

/** Runs `task` as this job: with its environment, and with what it prints copied to its logs. */
export async function asJob<T>(job: RunningJob, environment: NodeJS.ProcessEnv, task: () => Promise<T>): Promise<T> {
  mkdirSync(job.paths.folder, { recursive: true, mode: 0o700 });
  const logs = { stdout: openSync(job.paths.stdout, "a", 0o600), stderr: openSync(job.paths.stderr, "a", 0o600) };
  const scope: Scope = { parent: openScopes()[0], id: job.id, logs, isOpen: true, turn: Promise.resolve() };
  const callers = { ...process.env };
  const restores = scope.parent === top ? [copyToLogs("stdout"), copyToLogs("stderr")] : [];
  debugJobs().set(job.id, job);
  setEnvironment({ ...environment, [DEBUG_JOB_VARIABLE]: job.id });
  try {
    return await scopes.run(scope, task);
  } finally {
    // A nested job that was not awaited still has the environment.
    for (let turn; turn !== scope.turn;) await (turn = scope.turn);
    scope.isOpen = false;
    setEnvironment(callers);
    debugJobs().delete(job.id);
    for (const restore of restores) restore();
    Object.values(logs).forEach(closeSync);
  }
}

function setEnvironment(wanted: NodeJS.ProcessEnv): void {
  for (const name of Object.keys(process.env)) {
    if (!Object.hasOwn(wanted, name)) Reflect.deleteProperty(process.env, name);
  }
  for (const [name, value] of Object.entries(wanted)) if (process.env[name] !== value) process.env[name] = value;
}

/** Returns the function that ends it. */
function copyToLogs(name: "stdout" | "stderr"): () => void {
  const stream = process[name];
  const original = Reflect.get(stream, "write") as (...args: unknown[]) => boolean;
  const write = (chunk: string | Uint8Array, ...rest: unknown[]): boolean => {
    for (const { logs } of openScopes()) {
      if (!logs) continue;
      for (const log of name === "stdout" ? [logs.stdout] : [logs.stdout, logs.stderr]) {
        writeSync(log, Buffer.from(chunk));
      }
    }
    return original.call(stream, chunk, ...rest);
  };
  stream.write = write;
  return () => {
    // Whoever has replaced it since holds on to ours, which does nothing outside a job.
    if (stream.write === write) stream.write = original;
  };
}
