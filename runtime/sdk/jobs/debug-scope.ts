import { AsyncLocalStorage } from "node:async_hooks";
import { closeSync, mkdirSync, openSync, writeSync } from "node:fs";
import { ignore } from "../../base/deferred";
import type { RunningJob } from "../../contracts/jobs/running-job";
import { DEBUG_JOB_VARIABLE, debugJobs } from "./job-environment";

// A debug job runs in its caller's process, and has `process.env` to itself while it runs. So debug jobs run one after
// another, except that a job which is started from within another job runs nested in that job.

/** The top level of the process, or a debug job that has begun. */
interface Scope {
  readonly parent?: Scope;
  readonly id?: string;
  /** The descriptors of the job's open logs. */
  readonly logs?: { readonly stdout: number; readonly stderr: number };
  /** Becomes false when the job ends. A timer may outlast the job that set it, and is then outside that job. */
  isOpen: boolean;
  /** Resolves when the last of the jobs that were started from this scope has ended. */
  turn: Promise<unknown>;
}

const top: Scope = { isOpen: true, turn: Promise.resolve() };
const scopes = new AsyncLocalStorage<Scope>();

/** The scopes that the calling code is within, innermost first. The last is always `top`. */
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
  const callersEnvironment = { ...process.env };
  // The outermost job's copying serves the jobs that are nested in it too.
  const restores = scope.parent === top ? [copyToLogs("stdout"), copyToLogs("stderr")] : [];
  debugJobs().set(job.id, job);
  setEnvironment({ ...environment, [DEBUG_JOB_VARIABLE]: job.id });
  try {
    return await scopes.run(scope, task);
  } finally {
    await nestedJobsEnded(scope);
    scope.isOpen = false;
    setEnvironment(callersEnvironment);
    debugJobs().delete(job.id);
    for (const restore of restores) restore();
    closeSync(logs.stdout);
    closeSync(logs.stderr);
  }
}

/** A nested job that was not awaited still has the environment, and more such jobs may line up while it runs. */
async function nestedJobsEnded(scope: Scope): Promise<void> {
  let awaited: Promise<unknown> | undefined;
  while (awaited !== scope.turn) {
    awaited = scope.turn;
    await awaited;
  }
}

function setEnvironment(wanted: NodeJS.ProcessEnv): void {
  for (const name of Object.keys(process.env)) {
    if (!Object.hasOwn(wanted, name)) Reflect.deleteProperty(process.env, name);
  }
  for (const [name, value] of Object.entries(wanted)) {
    if (process.env[name] !== value) process.env[name] = value;
  }
}

/**
 * Copies what is written to the stream into the logs of each job that the writer is within. Standard error goes into both
 * of a job's logs. Returns the function that ends the copying.
 */
function copyToLogs(name: "stdout" | "stderr"): () => void {
  const stream = process[name];
  const original = Reflect.get(stream, "write") as (...args: unknown[]) => boolean;
  const write = (chunk: string | Uint8Array, ...rest: unknown[]): boolean => {
    for (const { logs } of openScopes()) {
      if (!logs) continue;
      writeSync(logs.stdout, Buffer.from(chunk));
      if (name === "stderr") writeSync(logs.stderr, Buffer.from(chunk));
    }
    return original.call(stream, chunk, ...rest);
  };
  stream.write = write;
  return () => {
    // Other code may have wrapped `write` since. The copying `write` then stays in place, and copies nothing outside a
    // job.
    if (stream.write === write) stream.write = original;
  };
}
