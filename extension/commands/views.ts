import type { CommandHandler } from "./command-context";
import { askText } from "./prompts";

export const openDashboard: CommandHandler = ({ dashboard }, row) => {
  dashboard.show(row?.subject.kind === "array" ? row.subject.id : undefined);
};

/** The tree follows each keystroke. Escape restores the filter that the tree had before. */
export const filterTree: CommandHandler = async ({ sidebar }) => {
  const before = sidebar.paging.filter;
  await sidebar.reveal();
  const follow = (text: string): undefined => void sidebar.setFilter(text);
  const question = { title: "Filter", prompt: "Words of a name, target, state or argument", value: before };
  follow(await askText({ ...question, problemOf: follow }).catch(() => before));
};

export const clearFilter: CommandHandler = ({ sidebar }) => sidebar.setFilter("");

export const showMore: CommandHandler = ({ sidebar }, row) => {
  if (row?.subject.kind === "more") sidebar.showMore(row.subject.list);
};

export const revealRow: CommandHandler = async ({ sidebar }, row) => {
  await sidebar.reveal(row?.id);
};
