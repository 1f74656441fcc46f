import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { describeExit } from "../runtime/base/node-executable";
import { markSkippable } from "../runtime/contracts/data/skippable";
import { type ErrorCode, type SourceLocation, troupeError } from "../runtime/contracts/errors/errors";
import { launchEnvironment } from "../runtime/sdk/tools/connection";
import type { RuntimeMonitor } from "./runtime-monitor";

export const CLI_PATH = join(__dirname, "cli.js");
const MAX_QUOTED_LENGTH = 4000;

/** What the CLI prints with `--json` when a command fails. */
interface CliFailure {
  readonly error: {
    readonly code: ErrorCode;
    readonly message: string;
    readonly location?: SourceLocation;
    readonly isSkippable?: boolean;
  };
}

export interface CliOptions {
  /**
   * Interrupts the command as Ctrl+C does. What the command answers then, a result or an error, is still the outcome.
   * If it ends without an answer, the signal's reason is thrown.
   */
  readonly signal?: AbortSignal;
  /** The folder to run in. Default: the workspace's root. */
  readonly cwd?: string;
  /** Whether the command is to go on after the window has been reloaded or closed. */
  readonly outlivesWindow?: boolean;
}

/** Runs a `troupe` command in the workspace, for work that the extension host must not do, and gives its JSON value. */
export async function runCli<T>(
  monitor: RuntimeMonitor,
  args: readonly string[],
  options: CliOptions = {},
): Promise<T> {
  const { signal } = options;
  const launcher = await monitor.findNode();
  signal?.throwIfAborted();
  const { root } = monitor.client.workspace;
  // Without the "--", Node would take the command's `--env-file` for its own.
  const child = spawn(launcher.node.path, ["--", CLI_PATH, "--json", `--workspace=${root}`, ...args], {
    cwd: options.cwd ?? root,
    env: launchEnvironment(launcher),
    stdio: ["ignore", "pipe", "pipe"],
    detached: options.outlivesWindow,
    windowsHide: true,
  });
  const interrupt = (): void => void child.kill("SIGINT");
  signal?.addEventListener("abort", interrupt);
  const [stdout, stderr] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]).finally(
    () => signal?.removeEventListener("abort", interrupt),
  );

  const answer = parseAnswer(stdout);
  if (answer === undefined) {
    signal?.throwIfAborted();
    const exit = describeExit(child.exitCode, child.signalCode);
    const lastWords = stderr.slice(-MAX_QUOTED_LENGTH);
    throw troupeError("INTERNAL", `The command's process ended before it did: it ${exit}. ${lastWords}`.trim());
  }
  // A command may exit with an error code and still have a result, as `doctor` does.
  if (child.exitCode === 0 || !isFailure(answer)) return answer as T;
  const { code, message, location, isSkippable } = answer.error;
  const error = troupeError(code, message, { location });
  throw isSkippable ? markSkippable(error) : error;
}

function parseAnswer(stdout: string): unknown {
  try {
    return JSON.parse(stdout);
  } catch {
    return undefined;
  }
}

function isFailure(answer: unknown): answer is CliFailure {
  return typeof answer === "object" && answer !== null && "error" in answer && Boolean(answer.error);
}
