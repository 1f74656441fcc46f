import { type ChildProcess, execFile, spawn } from "node:child_process";
import { type Duplex, PassThrough } from "node:stream";
import { deferred, ignore, settlesWithin } from "../../base/deferred";
import { currentNode, describeExit, environmentFor } from "../../base/node-executable";
import { codeOf, messageOf } from "../../base/thrown";
import { WholeLines } from "../../base/whole-lines";
import { SUPERVISOR_FD } from "../../contracts/worker";
import type { Reaper } from "./reaper";

export interface ChildOptions {
  readonly args: readonly string[];
  readonly cwd: string;
  readonly env: NodeJS.ProcessEnv;
  /** The descriptors of two open files, or a function that takes both stdout and stderr. */
  readonly output: readonly [stdout: number, stderr: number] | ((chunk: Buffer) => void);
  /** Whether `output` is given only whole lines, so that neither stream can cut into a line of the other. */
  readonly keepsLinesWhole?: boolean;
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
  /** Set if the process could not start for want of descriptors, processes or memory, which may pass. */
  readonly isShortage?: boolean;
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
  /** See `Shutdown`, which holds back the news of an exit unless the runtime has called this. */
  expectExit?(): void;
  /** See `SupervisorApi`. */
  isRuntimeSignalled?(): Promise<boolean>;
}

/** What to do about the reasons for which a start fails that may pass, by the system's code. */
const SHORTAGES: Partial<Record<string, string>> = {
  EMFILE: "too many files are open; raise the limit, or use shared actors",
  ENFILE: "too many files are open on this machine",
  EAGAIN: "too many processes are running; raise the limit, or use shared actors",
  ENOMEM: "the machine is out of memory",
};

/** How long to wait for output after an exit. A descendant that has left the process group may keep it open for good. */
const OUTPUT_GRACE_MS = 200;

/**
 * A Node process on this machine, with a pipe to its parent. It leads a process group of its own, which takes in
 * whatever the user's code starts. The whole group is killed when the process ends, and by the reaper if the parent dies.
 *
 * A process that cannot be started counts as one that has ended at once, so callers have one kind of failure to handle.
 */
export class Child implements Process {
  readonly pipe: Duplex;
  readonly exited: Promise<ProcessExit>;
  readonly #process: ChildProcess | undefined;
  /** Once the group has been killed after the exit, its id may be given to another process. */
  #isGone = false;

  constructor(options: ChildOptions, reaper: Reaper) {
    const ended = deferred<ProcessExit>();
    const child = spawnNode(options, (error) => ended.resolve(failedStart(error)));
    this.#process = child;
    if (!child) {
      this.pipe = new PassThrough().destroy();
      this.exited = ended.promise;
      return;
    }
    child.on("exit", (code, signal) => ended.resolve({ code, signal, description: describeExit(code, signal) }));
    const closed = new Promise((resolve) => child.on("close", resolve));

    if (child.pid !== undefined) reaper.watch(child.pid);
    const flushOutput = readOutput(child, options);
    this.pipe = child.stdio[SUPERVISOR_FD] as Duplex;

    this.exited = ended.promise.then(async (exit) => {
      this.kill();
      this.#isGone = true;
      if (child.pid !== undefined) reaper.forget(child.pid);
      await settlesWithin(closed, OUTPUT_GRACE_MS);
      for (const stream of child.stdio) stream?.destroy();
      flushOutput();
      return exit;
    });
  }

  get pid(): number | null {
    return this.#process?.pid ?? null;
  }

  /** Writes `text` to the process's stdin, and closes that. */
  endInput(text: string): void {
    // Writing fails if the process has died, which `exited` reports.
    this.#process?.stdin?.on("error", ignore).end(text);
  }

  /** Signals the whole group. Windows has no signals, so there the process and its descendants are killed. */
  kill(signal: NodeJS.Signals = "SIGKILL"): void {
    const { pid, exitCode } = this.#process ?? {};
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

/** Gives a function that passes on the lines that the process has left unfinished. */
function readOutput({ stdout, stderr }: ChildProcess, { output, keepsLinesWhole }: ChildOptions): () => void {
  if (typeof output !== "function") return ignore;
  const buffers = [stdout, stderr].map((stream) => {
    const lines = keepsLinesWhole ? new WholeLines(output) : undefined;
    stream?.on("data", lines ? (chunk: Buffer) => lines.write(chunk) : output);
    return lines;
  });
  return () => {
    for (const lines of buffers) lines?.flush();
  };
}

/** Node reports a failed start in three ways: it throws, it emits an error later, or it also makes no pipes. */
function spawnNode(
  { args, cwd, env, output, hasInput }: ChildOptions,
  onFailure: (error: unknown) => void,
): ChildProcess | undefined {
  const node = currentNode();
  const outputs = typeof output === "function" ? (["pipe", "pipe"] as const) : output;
  try {
    const child = spawn(node.path, args, {
      cwd,
      env: environmentFor(node, env),
      stdio: [hasInput ? "pipe" : "ignore", ...outputs, "overlapped"],
      detached: process.platform !== "win32",
      windowsHide: true,
    });
    child.on("error", onFailure);
    return (child.stdio as unknown[] | undefined)?.[SUPERVISOR_FD] ? child : undefined;
  } catch (error) {
    onFailure(error);
    return undefined;
  }
}

function failedStart(error: unknown): ProcessExit {
  const shortage = SHORTAGES[codeOf(error) ?? ""];
  const why = shortage ? `${codeOf(error) ?? ""}: ${shortage}` : messageOf(error);
  return { code: null, signal: null, description: `could not start (${why})`, isShortage: shortage !== undefined };
}
