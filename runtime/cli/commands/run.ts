import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import type { Command } from "commander";
import { Bundler } from "../../code/bundler";
import { DEBUG_WATCH_VARIABLE } from "../../contracts/debug/target";
import { trimHostFrames } from "../../contracts/errors/stack";
import { DEFAULT_NAMESPACE } from "../../contracts/names";
import { BUNDLE_FILE } from "../../storage/workspace";
import { becomeHost } from "../../worker/become-host";
import type { Context } from "../context";

/** What Node itself exits with when a top-level `await` can never finish. */
const UNSETTLED_EXIT_CODE = 13;
/** What the editor's JavaScript debugger adds to `NODE_OPTIONS`. */
const DEBUGGER_OPTIONS = /--require ("[^"]*bootloader\.js"|\S*bootloader\.js)|--inspect-publish-uid=\S+/g;

export function addRunCommand(program: Command, context: Context): void {
  program
    .command("run")
    .description('run a TypeScript or JavaScript program, which can import from "troupe" without installing it')
    .argument("<file>")
    .argument("[args...]", "the program's arguments; put -- before them")
    .action((file: string, args: string[]) => run(context, file, args));
}

/** The program runs in this very process, so its input, signals and exit code need no forwarding. */
async function run(context: Context, typed: string, args: string[]): Promise<void> {
  const debugWatch = process.env[DEBUG_WATCH_VARIABLE];
  if (debugWatch !== undefined) removeDebuggerHooks();
  const { workspace } = context.client;
  const bundler = new Bundler(workspace);
  const { hash, file } = await bundler.bundle(context.target(typed)).finally(() => bundler.close());
  const mainFile = resolve(workspace.root, file);
  if (context.namespace !== DEFAULT_NAMESPACE) process.env.TROUPE_NAMESPACE = context.namespace;
  process.argv = [process.execPath, mainFile, ...args];
  becomeHost({ kind: "program", home: workspace, debugWatch }, mainFile);

  const unsettled = (): void => {
    console.error(`${file} ended while its top level was waiting for a promise that nothing was left to settle.`);
    process.exitCode = UNSETTLED_EXIT_CODE;
  };
  process.once("beforeExit", unsettled);
  try {
    await import(pathToFileURL(join(workspace.bundleFolder(hash), BUNDLE_FILE)).href);
  } catch (error) {
    trimHostFrames(error);
    if (context.output.isJson) context.output.failure(error);
    else console.error(error);
    process.exit(1);
  }
  process.off("beforeExit", unsettled);
}

/**
 * The editor's debugger puts hooks in the environment, by which it would attach to every child process. The runtime
 * offers it the workers that this program uses, so the hooks are removed before those workers can inherit them.
 */
function removeDebuggerHooks(): void {
  const { env } = process;
  const otherOptions = env.NODE_OPTIONS?.replace(DEBUGGER_OPTIONS, "").trim();
  if (otherOptions) env.NODE_OPTIONS = otherOptions;
  else delete env.NODE_OPTIONS;
  delete env.VSCODE_INSPECTOR_OPTIONS;
  Reflect.deleteProperty(env, DEBUG_WATCH_VARIABLE);
}
