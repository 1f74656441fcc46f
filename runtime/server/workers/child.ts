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
  /** Two open files, or a function that takes all output. */
  readonly output: readonly [stdout: number, stderr: number] | ((chunk: Buffer) => void);
  /** Whether it is to wait for `endInput`. */
  readonly hasInput?: boolean;
}

export interface Exit {
  readonly code: number | null;
  readonly signal: string | null;
  /** As in "exited with code 3". */
  readonly description: string;
  /** Set if it was on a cluster, and the link to its node has ended. */
  readonly isNodeLost?: boolean;
}

/** A process of Troupe's own, here or on a cluster. */
export interface Process {
  /** Only for one on this machine. */
  readonly pid: number | null;
  /** What it finds at `SUPERVISOR_FD`. */
  readonly pipe: Duplex;
  /** Resolves once the process is gone and its output has been read. */
  readonly exited: Promise<Exit>;
  kill(): void;
}

/** A descendant that left the process group may hold the output open for good. */
const OUTPUT_GRACE_MS = 200;

/** A Node process that leads a group of its own, with a pipe to the runtime. Its group ends when it does. */
export class Child implements Process {
  readonly pipe: Duplex;
  readonly exited: Promise<Exit>;
  readonly #process: ChildProcess;
  #isGone = false;

  constructor({ args, cwd, env, output, hasInput }: ChildOptions, reaper: Reaper) {
    const node = currentNode();
    const child = (this.#process = spawn(node.path, args, {
      cwd,
      env: environmentFor(node, env),
      stdio: [
        hasInput ? "pipe" : "ignore",
        ...(typeof output === "function" ? (["pipe", "pipe"] as const) : output),
        "overlapped",
      ],
      detached: process.platform !== "win32",
      windowsHide: true,
    }));
    const ended = deferred<Exit>();
    child.on("error", ({ message }) =>
      ended.resolve({ code: null, signal: null, description: `could not start (${message})` }),
    );
    child.on("exit", (code, signal) => ended.resolve({ code, signal, description: describeExit(code, signal) }));
    // When the system is out of file descriptors, Node reports that a moment later and makes no pipes.
    if (!(child.stdio as unknown[] | undefined)?.[SUPERVISOR_FD]) {
      throw troupeError(
        "LOAD_FAILED",
        "The system could not start another process: too many files are open. Raise the limit, or use shared actors.",
      );
    }
    const closed = new Promise((resolve) => child.on("close", resolve));

    if (child.pid !== undefined) reaper.watch(child.pid);
    if (typeof output === "function") for (const stream of [child.stdout, child.stderr]) stream?.on("data", output);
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

  endInput(text: string): void {
    // If it has died, its exit says so.
    this.#process.stdin?.on("error", ignore).end(text);
  }

  /** Signals the whole group. */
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
