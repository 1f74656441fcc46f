import { existsSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import * as vscode from "vscode";
import { configNameOf, configPathOf } from "../../../runtime/code/config-file";
import { configRequest } from "../../../runtime/code/config-request";
import { hasCode, troupeError } from "../../../runtime/contracts/errors/errors";
import { CONFIG_FILE } from "../../../runtime/contracts/names";
import { untilDeployed } from "../../../runtime/sdk/tools/until-deployed";
import { declaresNothing, describeApplied } from "../../../runtime/views/deploys";
import { editorUriOf, realPathOf } from "../../editor-uri";
import type { Folders } from "../../folders";
import type { Actions } from "../../notifier";
import { rowAction } from "../../row-action";
import type { RuntimeMonitor } from "../../runtime-monitor";
import { RUNTIME_ROW } from "../../tree/rows";
import { usersLocationOf } from "../../users-location";
import type { CommandContext, CommandHandler } from "../command-context";
import { working } from "../prompts/progress";
import { saveEdits } from "../prompts/save-edits";

/** Deploys the file whose button was pressed, or else the open `troupe.json`, or else that of the current folder. */
export const deployConfig: CommandHandler = async (context) => {
  const { folders } = context;
  const uri = context.file ?? openConfigFile();
  await saveEdits();
  const monitor = uri ? ownerOf(uri, folders) : context.monitor;
  await deployConfigOf(monitor, context);
};

async function deployConfigOf(monitor: RuntimeMonitor, context: CommandContext): Promise<void> {
  const { folders, notifier, problems, sidebar } = context;
  const { client, root } = monitor;
  const fileName = folders.all.length > 1 ? join(basename(root), configNameOf(root)) : configNameOf(root);
  // These are kept for a failure too, since what the file no longer declares has been removed by then.
  let notes: readonly string[] = [];

  folders.select(monitor);
  try {
    const { applied, cautions } = await problems.track(monitor, { kind: "config" }, async () => {
      const applied = await working(`Reading ${fileName}`, () =>
        client.control.request("config.apply", configRequest(root)),
      );
      notes = applied.notes;
      await sidebar.reveal();
      return { applied, ...(await working("Deploying", () => untilDeployed(client, applied))) };
    });
    const message = [describeApplied(applied, fileName), ...notes, ...cautions].join(" ");
    notifier[cautions.length > 0 ? "warn" : "info"](message, declaresNothing(applied) ? openAction(monitor) : {});
  } catch (error) {
    if (notes.length > 0) notifier.info(notes.join(" "));
    notifier.failure(error, actionsAfter(error, monitor));
  }
}

/** The notifier itself adds the place of an error that has one. */
function actionsAfter(error: unknown, monitor: RuntimeMonitor): Actions {
  const uri = configUriOf(monitor);
  const runHere = (command: `troupe.${string}`): (() => unknown) => rowAction(monitor, command, RUNTIME_ROW);
  if (!existsSync(uri.fsPath)) {
    return { [`Create ${CONFIG_FILE}`]: runHere("troupe.initProject"), "Deploy an Export": runHere("troupe.deploy") };
  }
  const deployAgain = { "Deploy Again": () => vscode.commands.executeCommand("troupe.deployConfig", uri) };
  if (hasCode(error, "DEPLOY_FAILED")) return { "Show Status": runHere("troupe.showStatus"), ...deployAgain };
  return usersLocationOf(error, vscode.env.appRoot) ? deployAgain : { ...openAction(monitor), ...deployAgain };
}

function openAction(monitor: RuntimeMonitor): Actions {
  return { [`Open ${configNameOf(monitor.root)}`]: () => vscode.window.showTextDocument(configUriOf(monitor)) };
}

export function configUriOf({ root }: RuntimeMonitor): vscode.Uri {
  return editorUriOf(configPathOf(root));
}

/** This asks for the tab, since `activeTextEditor` lags behind a file that is still opening, and may be the Output panel. */
function openConfigFile(): vscode.Uri | undefined {
  const input = vscode.window.tabGroups.activeTabGroup.activeTab?.input;
  return input instanceof vscode.TabInputText && basename(input.uri.fsPath) === CONFIG_FILE ? input.uri : undefined;
}

/** The folder whose runtime `troupe deploy` would use if it were run beside the file. */
function ownerOf(uri: vscode.Uri, folders: Folders): RuntimeMonitor {
  // In a window that is not trusted, this throws the reason.
  if (folders.all.length === 0) folders.require();
  if (uri.scheme !== "file" || !existsSync(uri.fsPath)) {
    const message = `This ${CONFIG_FILE} is not a file on disk. Save it in the project's folder, and deploy that file.`;
    throw troupeError("FILE_NOT_FOUND", message);
  }
  const folder = dirname(uri.fsPath);
  const monitor = folders.of(vscode.Uri.file(folder));
  if (monitor?.root === realPathOf(folder)) return monitor;
  const advice = `Add ${folder} to the window, or run "troupe deploy" there.`;
  throw troupeError(
    "INVALID_ARGUMENT",
    `${uri.fsPath} is in none of this window's folders, so nothing was deployed. ${advice}`,
  );
}
