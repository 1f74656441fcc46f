import { execFile } from "node:child_process";
import { join } from "node:path";
import { messageOf } from "../runtime/base/thrown";
import { markSkippable } from "../runtime/contracts/data/skippable";
import { type ErrorCode, type SourceLocation, troupeError } from "../runtime/contracts/errors/errors";
import { launchEnvironment } from "../runtime/sdk/tools/connection";
import type { RuntimeMonitor } from "./runtime-monitor";

export const CLI_PATH = join(__dirname, "cli.js");

/** What the CLI prints with `--json` when a command fails. */
interface CliFailure {
  readonly error?: {
    readonly code: ErrorCode;
    readonly message: string;
    readonly location?: SourceLocation;
    readonly isSkippable?: boolean;
  };
}

/** Runs a `troupe` command in the workspace, for work that the extension host must not do, and gives its JSON object. */
export async function runCli<T extends object>(monitor: RuntimeMonitor, args: readonly string[]): Promise<T> {
  const launcher = await monitor.findNode();
  const { root } = monitor.client.workspace;
  const options = { cwd: root, env: launchEnvironment(launcher), windowsHide: true, maxBuffer: 64 * 2 ** 20 };
  const output = await new Promise<string>((resolve, reject) => {
    execFile(launcher.node.path, [CLI_PATH, "--json", `--workspace=${root}`, ...args], options, (error, stdout) => {
      // A command that fails prints its error as JSON too, so the exit code does not matter.
      if (stdout.startsWith("{")) resolve(stdout);
      else reject(troupeError("INTERNAL", `The command's process ended before it did. ${messageOf(error)}`));
    });
  });
  const answer = JSON.parse(output) as T & CliFailure;
  if (!answer.error) return answer;
  const { code, message, location, isSkippable } = answer.error;
  const failure = troupeError(code, message, { location });
  throw isSkippable ? markSkippable(failure) : failure;
}
