import { type ChildProcess, execFile, spawn } from "node:child_process";
import type { Duplex } from "node:stream";
import { deferred, ignore, settlesWithin } from "../../base/deferred";
import { currentNode, describeExit, environmentFor } from "../../base/node-executable";
import { troupeError } from "../../contracts/errors/errors";
import { SUPERVISOR_FD } from "../../contracts/worker";
import type { Reaper } from "./reaper";

export interface ChildOptions {
  readonly args: readonly string[];
  readonly cwd: string;
  readonly env: NodeJS.ProcessEnv;
  /** The descriptors of two open files, or a function that takes both stdout and stderr. */
  readonly output: readonly [stdout: number, stderr: number] | ((chunk: Buffer) => void);
  /** Whether the process gets a stdin, which stays open until `endInput`. */
  readonly hasInput?: boolean;
}

/** How a process ended. */
export interface ProcessExit {
  readonly code: number | null;
  readonly signal: string | null;
  /** The end of a sentence, such as "exited with code 3". */
  readonly description: string;
  /** Set if the process was on a cluster, and the link to its node has closed. */
  readonly isNodeLost?: boolean;
}

/** A process of Troupe's own, on this machine or on a cluster. */
export interface Process {
  /** `null` for a process on a cluster, and for one that could not start. */
  readonly pid: number | null;
  /** The parent's end of the pipe that the process finds at `SUPERVISOR_FD`. */
  readonly pipe: Duplex;
  /** Resolves once the process is gone and its output has been read. */
  readonly exited: Promise<ProcessExit>;
  kill(): void;
}

/** How long to wait for output after an exit. A descendant that has left the process group may keep it open for good. */
const OUTPUT_GRACE_MS = 200;

/**
 * A Node process on this machine, with a pipe to its parent. It leads a process group of its own, which takes in
 * whatever the user's code starts. The whole group is killed when the process ends, and by the reaper if the parent dies.
 */
export class Child implements Process {
  readonly pipe: Duplex;
  readonly exited: Promise<ProcessExit>;
  readonly #process: ChildProcess;
  /** Once the group has been killed after the exit, its id may be given to another process. */
  #isGone = false;

  constructor({ args, cwd, env, output, hasInput }: ChildOptions, reaper: Reaper) {
    const node = currentNode();
    const outputs = typeof output === "function" ? (["pipe", "pipe"] as const) : output;
    const child = spawn(node.path, args, {
      cwd,
      env: environmentFor(node, env),
      stdio: [hasInput ? "pipe" : "ignore", ...outputs, "overlapped"],
      detached: process.platform !== "win32",
      windowsHide: true,
    });
    this.#process = child;
    const ended = deferred<ProcessExit>();
    child.on("error", ({ message }) =>
      ended.resolve({ code: null, signal: null, description: `could not start (${message})` }),
    );
    child.on("exit", (code, signal) => ended.resolve({ code, signal, description: describeExit(code, signal) }));
    // When the system is out of file descriptors, Node makes no pipes, and emits the error only later.
    if (!(child.stdio as unknown[] | undefined)?.[SUPERVISOR_FD]) {
      throw troupeError(
        "LOAD_FAILED",
        "The system could not start another process: too many files are open. Raise the limit, or use shared actors.",
      );
    }
    const closed = new Promise((resolve) => child.on("close", resolve));

    if (child.pid !== undefined) reaper.watch(child.pid);
    if (typeof output === "function") {
      child.stdout?.on("data", output);
      child.stderr?.on("data", output);
    }
    this.pipe = child.stdio[SUPERVISOR_FD] as Duplex;

    this.exited = ended.promise.then(async (exit) => {
      this.kill();
      this.#isGone = true;
      if (child.pid !== undefined) reaper.forget(child.pid);
      await settlesWithin(closed, OUTPUT_GRACE_MS);
      for (const stream of child.stdio) stream?.destroy();
      return exit;
    });
  }

  get pid(): number | null {
    return this.#process.pid ?? null;
  }

  /** Writes `text` to the process's stdin, and closes that. */
  endInput(text: string): void {
    // Writing fails if the process has died, which `exited` reports.
    this.#process.stdin?.on("error", ignore).end(text);
  }

  /** Signals the whole group. Windows has no signals, so there the process and its descendants are killed. */
  kill(signal: NodeJS.Signals = "SIGKILL"): void {
    const { pid, exitCode } = this.#process;
    if (pid === undefined || this.#isGone) return;
    if (process.platform === "win32") {
      if (exitCode === null) execFile("taskkill", ["/pid", String(pid), "/t", "/f"], { windowsHide: true }, ignore);
      return;
    }
    try {
      process.kill(-pid, signal);
    } catch {
      // The group is empty.
    }
  }
}
