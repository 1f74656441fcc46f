import * as vscode from "vscode";
import type { CommandHandler } from "./tools";

export const openDashboard: CommandHandler = ({ dashboard }, row) =>
  Promise.resolve(dashboard.show(row?.subject.kind === "array" ? row.subject.id : undefined));

/** The tree follows each keystroke. Escape brings the filter back that it had. */
export const filterTree: CommandHandler = async ({ sidebar }) => {
  const before = sidebar.paging.filter;
  await sidebar.reveal();
  const typed = await vscode.window.showInputBox({
    title: "Filter",
    prompt: "Words of a name, target, state or argument",
    value: before,
    validateInput: (text) => void sidebar.setFilter(text),
  });
  sidebar.setFilter(typed ?? before);
};

export const clearFilter: CommandHandler = ({ sidebar }) => Promise.resolve(sidebar.setFilter(""));

export const showMore: CommandHandler = ({ sidebar }, row) =>
  Promise.resolve(row?.subject.kind === "more" ? sidebar.showMore(row.subject.list) : undefined);

export const revealRow: CommandHandler = async ({ sidebar }, row) => {
  await sidebar.reveal(row?.id);
};
