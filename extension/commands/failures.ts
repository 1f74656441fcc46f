import { existsSync } from "node:fs";
import * as vscode from "vscode";
import { hasFailed } from "../../runtime/contracts/jobs/status";
import { rowId } from "../../runtime/views/row-ids";
import { editorUriOf } from "../editor-uri";
import type { Failure } from "../failures/failure";
import { reportOf } from "../failures/failure-report";
import { findRow } from "../tree/find-row";
import type { Row } from "../tree/row";
import type { CommandContext, CommandHandler } from "./command-context";
import { sourceOf } from "./source-of";

/** What a click on a row does: it opens the row's failure if there is one, and otherwise what the row stands for. */
export const openRow: CommandHandler = async (context, row) => {
  if (!row) return;
  const { monitor, failures, reports } = context;
  const { subject } = row;
  if (subject.kind === "job" && hasFailed(subject.job.state)) return run("troupe.showReport", row);
  if (subject.kind === "failedRow") {
    const cause = subject.pipeline.failures[subject.index];
    const title = `The row at ${row.label} failed`;
    if (cause) await reports.open(reportOf({ title, cause, location: cause.location }, row, monitor.root));
    return failures.markRowSeen(monitor, rowId.pipeline(subject.pipeline.id));
  }
  const list = failures.of(monitor);
  // A failed request has a row of its own, so its deployment leads to it only while it is new.
  // The same goes for a schedule whose later runs have gone well.
  const hasRecovered = subject.kind === "schedule" && !subject.schedule.failedRun && !subject.schedule.impairment;
  const candidates = list
    .on(row.id)
    .filter((each) => list.isNew(each) || (!hasRecovered && (!each.isOfRequest || subject.kind === "failedRequest")));
  const failure = list.mostUrgent(candidates);
  await (failure ? openFailure(context, failure) : openSubject(context, row));
};

export const markSeen: CommandHandler = ({ monitor, failures }, row) => {
  if (row) failures.markRowSeen(monitor, row.id);
};

export const markAllSeen: CommandHandler = ({ folders, failures }) => {
  for (const monitor of folders.all) failures.markSeen(monitor, failures.of(monitor).all);
};

async function openFailure(context: CommandContext, failure: Failure): Promise<void> {
  const { monitor, failures, reports } = context;
  const { status } = monitor;
  // A failed request loses its row when the runtime restarts.
  const row = failure.rows.map((id) => status && findRow(status, id)).findLast(Boolean);
  if (!row) return;
  const { subject } = row;
  if (subject.kind === "job") await run("troupe.showReport", row);
  else if (failure.isOfBatches) await run("troupe.showFailedBatches", row);
  else await reports.open(reportOf(failure, row, monitor.root));
  failures.markSeen(monitor, [failure]);
}

/** The focus stays in the tree, as it does in the editor's own views. */
async function openSubject(context: CommandContext, row: Row): Promise<void> {
  const { subject, label, details, id } = row;
  if (subject.kind === "batcher") return run("troupe.peekBatcher", row);
  const source = await sourceOf(context, row);
  if (!source) return context.inspector.showText(label, id, [label, "", ...details].join("\n"));
  if (!existsSync(source.file)) {
    return context.notifier.warn(`${label} comes from ${source.file}, which has been moved or deleted.`);
  }
  const position = new vscode.Position(source.line - 1, source.column - 1);
  const options = { selection: new vscode.Range(position, position), preserveFocus: true };
  await vscode.commands.executeCommand("vscode.open", editorUriOf(source.file), options);
}

async function run(command: string, row: Row): Promise<void> {
  await vscode.commands.executeCommand(command, row);
}
