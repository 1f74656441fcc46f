import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { messageOf } from "../runtime/base/thrown";
import { markSkippable } from "../runtime/contracts/data/skippable";
import { type ErrorCode, type SourceLocation, troupeError } from "../runtime/contracts/errors/errors";
import { launchEnvironment } from "../runtime/sdk/tools/connection";
import type { RuntimeMonitor } from "./runtime-monitor";

export const CLI_PATH = join(__dirname, "cli.js");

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
  const running = promisify(execFile)(launcher.node.path, [CLI_PATH, "--json", `--workspace=${root}`, ...args], {
    cwd: root,
    env: launchEnvironment(launcher),
    windowsHide: true,
    maxBuffer: 64 * 2 ** 20,
  });
  const interrupt = (): void => void running.child.kill("SIGINT");
  signal?.addEventListener("abort", interrupt);
  const { stdout, failure } = await running.then(
    (ended) => ({ stdout: ended.stdout, failure: undefined }),
    (error: unknown) => ({ stdout: (error as { stdout?: string }).stdout ?? "", failure: error }),
  );
  signal?.removeEventListener("abort", interrupt);

  const answer = parseAnswer(stdout);
  if (answer === undefined) {
    signal?.throwIfAborted();
    throw troupeError("INTERNAL", `The command's process ended before it did. ${messageOf(failure)}`);
  }
  // A command may exit with an error code and still have a result, as `doctor` does.
  if (failure === undefined || !isFailure(answer)) return answer as T;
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
