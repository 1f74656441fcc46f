import * as vscode from "vscode";
import { hasCode } from "../../runtime/contracts/errors/errors";
import type { Actions } from "../notifier";
import { rowAction } from "../row-action";
import type { RuntimeMonitor } from "../runtime-monitor";
import type { Row } from "../tree/row";
import { RUNTIME_ROW } from "../tree/rows";
import * as actors from "./actors";
import * as batchers from "./batchers";
import * as clusters from "./clusters";
import type { CommandContext, CommandHandler } from "./command-context";
import * as data from "./data";
import * as debugging from "./debugging";
import * as deployments from "./deployments";
import * as failures from "./failures";
import * as jobs from "./jobs";
import * as project from "./project";
import * as requests from "./requests";
import * as runtime from "./runtime";
import * as schedules from "./schedules";
import * as viewTitle from "./view-title";
import * as views from "./views";

/** Each export of these modules is the command `troupe.<its name>`. */
const HANDLERS: Record<string, CommandHandler> = {
  ...actors,
  ...batchers,
  ...clusters,
  ...data,
  ...debugging,
  ...deployments,
  ...failures,
  ...jobs,
  ...project,
  ...requests,
  ...runtime,
  ...schedules,
  ...viewTitle,
  ...views,
};

export function registerCommands(shared: Omit<CommandContext, "monitor" | "file">): vscode.Disposable {
  const run = async (handler: CommandHandler, argument: unknown): Promise<void> => {
    const row = isRow(argument) ? argument : undefined;
    // A row of another folder, as from a CodeLens, makes that folder the current one.
    const owner = shared.folders.all.find(({ root }) => root === row?.root);
    if (owner && owner !== shared.folders.current) shared.folders.select(owner);
    const { current } = shared.folders;
    const context: CommandContext = {
      ...shared,
      file: argument instanceof vscode.Uri ? argument : undefined,
      get monitor() {
        return current ?? shared.folders.require();
      },
    };
    try {
      await handler(context, row);
    } catch (error) {
      if (error instanceof vscode.CancellationError) return;
      context.notifier.failure(error, remediesFor(error, current));
    }
  };
  return vscode.Disposable.from(
    ...Object.entries(HANDLERS).map(([name, handler]) =>
      vscode.commands.registerCommand(`troupe.${name}`, (argument: unknown) => run(handler, argument)),
    ),
  );
}

function remediesFor(error: unknown, monitor: RuntimeMonitor | undefined): Actions {
  if (!vscode.workspace.isTrusted) {
    return { "Manage Trust": () => vscode.commands.executeCommand("workbench.trust.manage") };
  }
  const isRuntimeOld = monitor && hasCode(error, "VERSION_MISMATCH");
  return isRuntimeOld ? { "Restart Runtime": rowAction(monitor, "troupe.restartRuntime", RUNTIME_ROW) } : {};
}

/** Menus pass other things too, such as the open file's URI. */
function isRow(argument: unknown): argument is Row {
  return typeof argument === "object" && argument !== null && "subject" in argument;
}
