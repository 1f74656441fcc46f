import * as vscode from "vscode";
import type { Row } from "../tree/row";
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
      const trust = { "Manage Trust": () => vscode.commands.executeCommand("workbench.trust.manage") };
      context.notifier.failure(error, vscode.workspace.isTrusted ? {} : trust);
    }
  };
  return vscode.Disposable.from(
    ...Object.entries(HANDLERS).map(([name, handler]) =>
      vscode.commands.registerCommand(`troupe.${name}`, (argument: unknown) => run(handler, argument)),
    ),
  );
}

/** Menus pass other things too, such as the open file's URI. */
function isRow(argument: unknown): argument is Row {
  return typeof argument === "object" && argument !== null && "subject" in argument;
}
