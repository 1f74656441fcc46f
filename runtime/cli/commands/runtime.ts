import { existsSync } from "node:fs";
import type { Command } from "commander";
import { copySample, initProject } from "../../code/init-project";
import { troupeError } from "../../contracts/errors/errors";
import type { Status } from "../../contracts/status";
import { Workspace } from "../../storage/workspace";
import { describeSetUp } from "../../views/runtime";
import type { Context } from "../context";
import { loadServer } from "../load-server";
import { statusTables } from "../status-tables";

const STOPPED = { runtime: null, applications: [], actors: [], batchers: [], pipelines: [], jobs: [], clusters: [] };
const STOPPED_TEXT = 'Troupe is not running here. "troupe start" starts it, and brings back what was running.';

export function addRuntimeCommands(program: Command, context: Context): void {
  program
    .command("init")
    .description("give this folder the SDK and its types, with no registry")
    .option("--sample", "add a sample of an actor, a deployment, a batcher and a job")
    .action(({ sample }: { sample?: boolean }) => {
      const { root } = Workspace.at(program.opts<{ workspace?: string }>().workspace ?? ".");
      const written = [...(sample ? copySample(root) : []), ...initProject(root)];
      const next = sample && written.length > 0 ? ' Try "troupe run main.ts".' : "";
      context.output.result({ written }, describeSetUp(written) + next);
    });

  program
    .command("start")
    .description("start the workspace's runtime; other commands do so on demand")
    .option("--foreground", "be the runtime, until it is stopped or interrupted")
    .action((options: { foreground?: boolean }) => start(context, options.foreground === true));

  program
    .command("stop")
    .description("stop the runtime and its workers; the next start brings them back")
    .action(() => stop(context));

  program
    .command("status")
    .description("show what is running")
    .option("--watch", "show it again whenever it changes; with --json, one value a line")
    .action((options: { watch?: boolean }) => status(context, options.watch === true));
}

async function start({ client, output }: Context, foreground: boolean): Promise<void> {
  const { root } = client.workspace;
  if (foreground && !(await loadServer().startRuntime(client.workspace))) {
    throw troupeError("RUNTIME_UNAVAILABLE", `A runtime is already running in ${root}. Run "troupe stop" first.`);
  }
  const { runtime } = await client.control.request("status.get", {});
  for (const warning of runtime.warnings) output.note(warning);
  output.result({ runtime }, `Troupe is running in ${root} as process ${runtime.pid}.`);
}

async function stop({ client, output }: Context): Promise<void> {
  const { control } = client;
  const outcome = await output.whileWaiting(control.stopRuntime(), "Troupe is still stopping.", async () => {
    // A runtime that has announced its stop answers nothing more.
    const status = control.socket?.isStopping ? undefined : await control.socket?.request("status.get", {});
    return status?.runtime.stopping;
  });
  if (!outcome) return output.result({ stopped: false }, "Troupe was not running.");
  const { warnings } = outcome;
  for (const warning of warnings) output.note(`warning: ${warning}`);
  output.result({ stopped: true, ...(warnings.length > 0 && { warnings }) }, "Stopped Troupe.");
}

async function status({ client: { control, workspace }, output }: Context, watch: boolean): Promise<void> {
  const show = (now: Status | undefined): void => {
    if (watch && process.stdout.isTTY && !output.isJson) console.clear();
    output.result(now ?? STOPPED, now ? statusTables(now) : STOPPED_TEXT);
  };
  // Asking for the status must not start a runtime that the user has stopped. But a runtime that left its address file
  // behind has crashed and was meant to be running, so connecting starts it again.
  if (!existsSync(workspace.runtimeFile)) return show(undefined);
  show(await control.status());
  const { socket } = control;
  if (!socket || !watch) return;
  socket.onStatus = show;
  await control.unlessFrozen(socket.request("status.subscribe", {}).then(() => socket.holding(socket.closed)));
  if (!socket.isStopping) {
    throw troupeError("RUNTIME_UNAVAILABLE", `The runtime has crashed. See ${workspace.runtimeLog}.`);
  }
  show(undefined);
}
