import { accessSync, constants } from "node:fs";
import { codeOf, messageOf } from "../../base/thrown";
import { configPathOf, readConfig, useConfigFile } from "../../code/config-file";
import { troupeError } from "../../contracts/errors/errors";
import { STOP_SIGNALS } from "../../contracts/jobs/stop-signals";
import { workspaceToUse } from "../../storage/isolation";
import type { Workspace } from "../../storage/workspace";
import type { Runtime } from "../runtime";
import { startRuntime } from "../start-runtime";
import { type ServeFlags, Production } from "./production";

export interface ServeOptions extends ServeFlags {
  readonly root: string;
  /** The file to read in place of `troupe.json`. */
  readonly configFile: string | undefined;
}

/** The part of `troupe serve` that is a client of the runtime, as `troupe deploy` is. */
export interface ServeClient {
  /**
   * Deploys the file and waits until all of it runs, and gives the sentences to log. `untilTried` resolves when a new
   * version has run for long enough to count as started, or has failed.
   */
  converge(untilTried: () => Promise<void>): Promise<string[]>;
  /** Called when the runtime begins to stop. A client that went on would start another runtime. */
  close(): void;
  /** Gives the text to log for a failure, and may also show that failure elsewhere. */
  reportFailure(error: unknown): string;
}

/** Makes this process a runtime for production. If the runtime cannot converge on its file, the process exits with code 1. */
export async function serve(options: ServeOptions, client: ServeClient): Promise<void> {
  // Without this, Express and others answer a failed request with its stack.
  process.env.NODE_ENV ??= "production";
  const production = new Production(workspaceToUse(options.root), options);
  const logFailure = (error: unknown): void =>
    production.say(client.reportFailure(error), { event: "failed", code: codeOf(error) });

  const runtime = await start(production, options.configFile).catch(async (error: unknown) => {
    logFailure(error);
    await production.flush();
    return process.exit(1);
  });
  void runtime.stopBegun.then(() => client.close());
  try {
    const sentences = await client.converge(() => runtime.untilTried());
    if (runtime.isStopping) return;
    for (const sentence of [...sentences, ...runtime.describeUndeclared()]) production.say(sentence);
    production.becomeReady();
  } catch (error) {
    // A stop that interrupts the start is no failure.
    if (runtime.isStopping) return;
    logFailure(error);
    await runtime.stop("it could not start what it is to serve", { exitCode: 1 });
  }
}

async function start(production: Production, configFile: string | undefined): Promise<Runtime> {
  const { workspace } = production;
  const { root } = workspace;
  if (configFile !== undefined) useConfigFile(root, configFile);
  // A file that is missing or faulty is refused before anything is made or started.
  if (!readConfig(root)) {
    const message = `There is no ${configPathOf(root)}. Write one, or name another file with --config.`;
    throw troupeError("FILE_NOT_FOUND", message);
  }
  requireWritable(workspace);

  const runtime = await startRuntime(workspace, { production, onCatchingSignals: exitOnStopSignals() });
  if (runtime) return runtime;
  throw troupeError("RUNTIME_UNAVAILABLE", `A runtime is already running in ${root}. Run "troupe stop" first.`);
}

function requireWritable(workspace: Workspace): void {
  try {
    workspace.prepare();
    accessSync(workspace.stateFolder, constants.W_OK);
  } catch (cause) {
    const problem = `Troupe keeps its state in ${workspace.stateFolder} and cannot write there: ${messageOf(cause)}.`;
    const advice = "Make that folder writable for this user, or mount a volume on it. The rest may stay read-only.";
    throw troupeError("STORAGE_FAILED", `${problem} ${advice}`, { cause });
  }
}

/**
 * The first process of a container gets only the signals that it catches, and the wait for the lock may be long. Gives
 * the function that ends this.
 */
function exitOnStopSignals(): () => void {
  const exit = (): void => process.exit(0);
  for (const signal of STOP_SIGNALS) process.on(signal, exit);
  return () => {
    for (const signal of STOP_SIGNALS) process.off(signal, exit);
  };
}
