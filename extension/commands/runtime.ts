import * as vscode from "vscode";
import { unlessAborted } from "../../runtime/base/unless-aborted";
import { judge } from "../../runtime/views/health";
import { joinNotes } from "../../runtime/views/notes";
import { type Actions, openLocation } from "../notifier";
import { rowAction } from "../row-action";
import type { RuntimeMonitor } from "../runtime-monitor";
import { findRow } from "../tree/find-row";
import type { Row } from "../tree/row";
import { RUNTIME_ROW, topRows } from "../tree/rows";
import type { CommandHandler } from "./command-context";
import { choose } from "./prompts";
import { cancellable } from "./prompts/progress";
import { sourceOf } from "./source-of";

export const startRuntime: CommandHandler = ({ monitor }) => monitor.start();

/** Cancelling ends only the wait, and with it a restart. A stop that has begun goes on. */
export const stopRuntime: CommandHandler = ({ monitor }) =>
  cancellable(
    "Waiting for Troupe to stop",
    (signal) => unlessAborted(monitor.stop(), signal),
    () => monitor.status?.runtime.stopping ?? "",
  );

export const restartRuntime: CommandHandler = async (context, row) => {
  // A wrong `troupe.nodePath` must not leave the user with no runtime at all.
  await context.monitor.findNode();
  await stopRuntime(context, row);
  await context.monitor.start();
};

/** What a click on the status bar item does: it leads to whatever most needs the user. */
export const showStatus: CommandHandler = async ({ folders, failures, sidebar, logs, notifier }) => {
  const [other] = failures.othersInTrouble();
  if (other && folders.current && failures.openCountOf(folders.current) === 0) folders.select(other);
  const { state, current } = folders;
  if (!current) {
    await sidebar.reveal();
    return;
  }
  if (state.kind === "disconnected") {
    const restart = { "Restart Runtime": rowAction(current, "troupe.restartRuntime", RUNTIME_ROW) };
    // A frozen runtime cannot be asked to stop, or for its log. The reason says how to end it.
    notifier.warn(state.reason, state.isFrozen ? {} : restart);
    if (state.isFrozen) return;
    return logs.show(current.client, "runtime");
  }
  const list = failures.of(current);
  const failure = list.mostUrgent(list.open);
  if (state.kind === "connected" && failure) {
    const [id] = failure.rows;
    await sidebar.reveal(id);
    await vscode.commands.executeCommand("troupe.openRow", findRow(state.status, id));
    return;
  }
  const verdict = state.kind === "connected" ? judge(state.status) : undefined;
  const [caution] = verdict?.cautions.filter(({ isFailure }) => !isFailure) ?? [];
  const [update] = verdict?.problems ?? [];
  const row = await sidebar.reveal((update ?? caution)?.row);
  // A sidebar is too narrow for the whole of a message.
  if (caution && !update) notifier.warn(caution.message, remediesFor(current, row ?? RUNTIME_ROW));
};

export const showLogs: CommandHandler = async ({ monitor, logs }, row) => {
  const { client, status } = monitor;
  if (row?.logName) return logs.show(client, row.logName, logTitleOf(row, row.logName));
  const things = (status ? topRows(status) : []).filter(({ logName }) => logName);
  const choices = things.map((thing) => ({
    label: thing.label,
    description: joinNotes([thing.subject.kind, thing.description]),
    value: { name: thing.logName, title: thing.label },
  }));
  const runtime = {
    label: "Runtime",
    description: "the runtime's own log",
    value: { name: "runtime", title: "the runtime" },
  };
  const everything = { label: "Everything", description: "all logs, each line with its source", value: {} };
  const prompt = status
    ? "Pick whose log to follow"
    : "Start the runtime for the logs of actors, applications and jobs";
  const offered = [...choices, runtime, ...(status ? [everything] : [])];
  const chosen = await choose<{ name?: string; title?: string }>("Show Logs", prompt, offered);
  await logs.show(client, chosen.name, chosen.title);
};

export const goToSource: CommandHandler = async (context, row) => {
  const source = row && (await sourceOf(context, row));
  if (source) await openLocation(source);
  else context.notifier.info("Troupe does not know where that comes from.");
};

/** The label of a job or a failure does not say whose log it is. */
function logTitleOf({ subject, label }: Row, logName: string): string {
  return ["job", "step", "attempt", "schedule", "failedRequest", "failedRow"].includes(subject.kind) ? logName : label;
}

function remediesFor(monitor: RuntimeMonitor, row: Row): Actions {
  const run = (command: `troupe.${string}`): (() => unknown) => rowAction(monitor, command, row);
  const { subject } = row;
  return {
    ...(subject.kind === "actor" && subject.actor.isOutdated && { Reload: run("troupe.reloadActor") }),
    ...(subject.kind === "deployment" && subject.deployment.isOutdated && { Redeploy: run("troupe.redeploy") }),
    "Show Logs": run("troupe.showLogs"),
  };
}
