import { spawn } from "node:child_process";
import { closeSync, openSync } from "node:fs";
import { deferred } from "../../base/deferred";
import { describeExit, environmentFor, type NodeExecutable } from "../../base/node-executable";
import { messageOf } from "../../base/thrown";
import { troupeError } from "../../contracts/errors/errors";
import { fromWireError } from "../../contracts/errors/wire-error";
import { programPath } from "../../contracts/programs";
import type { StartOutcome } from "../../contracts/runtime";
import { TAKING_OVER_LINE } from "../../storage/lock/in-use";
import { lastLines, LogReader } from "../../storage/log-reader";
import type { Workspace } from "../../storage/workspace";

const START_MS = 30_000;

/** The Node executable and the environment with which to start a runtime. */
export interface Launcher {
  readonly node: NodeExecutable;
  readonly environment: NodeJS.ProcessEnv;
}

/** The environment with which the launcher's Node runs one of Troupe's programs. */
export function launchEnvironment({ node, environment }: Launcher): NodeJS.ProcessEnv {
  return environmentFor(node, environment);
}

/**
 * Starts a runtime that outlives this process, and waits until it is ready or has found the lock taken by another
 * runtime on this host. If one on another host has the lock, this rejects with `WORKSPACE_IN_USE`.
 */
export async function launchRuntime(workspace: Workspace, { node, environment }: Launcher): Promise<"ready" | "taken"> {
  const args = [programPath("server"), workspace.root, workspace.stateFolder];
  const failed = (what: string, logTail?: string): Error => {
    const summary = `The Troupe runtime ${what}`;
    const command = `The command was: ${[node.path, ...args].join(" ")}`;
    if (logTail === undefined) return troupeError("RUNTIME_UNAVAILABLE", `${summary}\n${command}`);
    return troupeError("RUNTIME_UNAVAILABLE", `${summary} The end of its log:\n${logTail}\n${command}`, { summary });
  };

  const log = openLog(workspace);
  const child = spawn(node.path, args, {
    cwd: workspace.root,
    env: environmentFor(node, environment),
    stdio: ["ignore", "pipe", log],
    detached: true,
    windowsHide: true,
  });
  closeSync(log);

  const { promise, resolve, reject } = deferred<StartOutcome>();
  const timer = setTimeout(() => {
    child.kill("SIGKILL");
    reject(failed(`was not ready after ${START_MS / 1000} s. See ${workspace.runtimeLog}.`));
  }, START_MS);
  let output = "";
  child.stdout?.setEncoding("utf8").on("data", (text: string) => {
    output += text;
    if (output.endsWith(TAKING_OVER_LINE)) timer.refresh();
    // A preloaded script may print lines of its own before the runtime prints its `StartOutcome`.
    const line = /^\{"kind".*\n/m.exec(output);
    if (line) resolve(JSON.parse(line[0]) as StartOutcome);
  });
  child.on("error", (error) => reject(failed(`could not be started: ${error.message}.`)));
  child.on("close", (code, signal) => {
    const tail = lastLines(new LogReader(workspace.runtimeLog, 4096).read(), 10);
    reject(failed(`${describeExit(code, signal)} as it started.`, tail));
  });

  try {
    const outcome = await promise;
    if (outcome.kind === "failed") throw fromWireError(outcome.error);
    return outcome.kind;
  } finally {
    clearTimeout(timer);
    child.removeAllListeners("close").unref();
    child.stdout?.destroy();
  }
}

function openLog(workspace: Workspace): number {
  try {
    workspace.prepare();
    return openSync(workspace.runtimeLog, "a", 0o600);
  } catch (cause) {
    const message = `Troupe keeps its state in ${workspace.stateFolder} and cannot write there: ${messageOf(cause)}.`;
    throw troupeError("STORAGE_FAILED", message, { cause });
  }
}
