import { existsSync } from "node:fs";
import * as vscode from "vscode";
import { parseTarget } from "../../runtime/contracts/target";
import { judge } from "../../runtime/views/health";
import { joinNotes } from "../../runtime/views/notes";
import { openLocation } from "../notifier";
import type { Row } from "../tree/row";
import { topRows } from "../tree/rows";
import type { CommandHandler } from "./command-context";
import { describeTarget } from "./pick-export";
import { choose, working } from "./prompts";

export const startRuntime: CommandHandler = ({ monitor }) => monitor.start();

export const stopRuntime: CommandHandler = ({ monitor }) => working("Stopping Troupe", () => monitor.stop());

export const restartRuntime: CommandHandler = async (context, row) => {
  await stopRuntime(context, row);
  await context.monitor.start();
};

/** What a click on the status bar item does. */
export const showStatus: CommandHandler = async ({ folders, sidebar, logs, notifier }) => {
  const { state } = folders;
  if (state.kind === "disconnected") {
    const restart = { "Restart Runtime": () => vscode.commands.executeCommand("troupe.restartRuntime") };
    // A frozen runtime cannot be asked to stop, or for its log. The reason says how to end it.
    notifier.warn(state.reason, state.isFrozen ? {} : restart);
    if (state.isFrozen) return;
    return logs.show(folders.require().client, "runtime");
  }
  const verdict = state.kind === "connected" ? judge(state.status) : undefined;
  const problem = verdict?.problems[0] ?? verdict?.cautions[0];
  const row = await sidebar.reveal(problem?.row);
  if (!problem || verdict?.state === "UPDATING") return;
  // A sidebar is too narrow for the whole of a message.
  if (!row) {
    notifier.warn(problem.message, { "Show Logs": () => logs.show(folders.require().client, "runtime") });
    return;
  }
  notifier.warn(problem.message, {
    "Go to Source": () => vscode.commands.executeCommand("troupe.goToSource", row),
    "Show Logs": () => vscode.commands.executeCommand("troupe.showLogs", row),
  });
};

export const showLogs: CommandHandler = async ({ monitor, logs }, row) => {
  const { client, status } = monitor;
  if (row?.logName) return logs.show(client, row.logName, row.subject.kind === "job" ? row.logName : row.label);
  const things = (status ? topRows(status) : []).filter(({ logName }) => logName);
  const choices = things.map((thing) => ({
    label: thing.label,
    description: joinNotes([thing.subject.kind, thing.description]),
    value: thing,
  }));
  const runtime = { label: "Runtime", description: "the runtime's own log", value: undefined };
  const chosen = await choose<Row | undefined>("Show Logs", "Pick whose log to follow", [...choices, runtime]);
  await logs.show(client, chosen?.logName ?? "runtime", chosen?.label ?? "the runtime");
};

/** Opens the place where the row's thing failed or, if there is none, where it is defined. */
export const goToSource: CommandHandler = async (context, row) => {
  if (row?.location && existsSync(row.location.file)) return openLocation(row.location);
  if (!row?.target) return;
  const ref = parseTarget(row.target, context.monitor.client.workspace.root);
  const { found } = await describeTarget(context, ref);
  await openLocation({ file: ref.file, line: found?.line ?? 1, column: 1 });
};
