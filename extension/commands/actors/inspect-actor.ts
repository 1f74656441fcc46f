import * as vscode from "vscode";
import { shortened } from "../../../runtime/base/words";
import type { ActorInfo } from "../../../runtime/contracts/actors/status";
import type { StorageKey, StorageListOptions } from "../../../runtime/contracts/actors/storage";
import type { Inspection } from "../../../runtime/contracts/system-methods";
import * as byName from "../../../runtime/sdk/tools/actors";
import { actorFacts } from "../../../runtime/views/actors";
import { describePage, entryLine, keyText, parsePrefix } from "../../../runtime/views/entries";
import { rowId } from "../../../runtime/views/row-ids";
import { valueText } from "../../inspector-documents";
import { bareRow, type Row } from "../../tree/row";
import type { CommandContext, CommandHandler } from "../command-context";
import { askText } from "../prompts";
import { working } from "../prompts/progress";
import { offeringRestart } from "./actor-outcome";
import { pickActor, pickMember } from "./pick-actor";

/** Which member and which of its entries the document shows. */
interface View {
  readonly key: string | undefined;
  readonly page: StorageListOptions;
  /** The pages through which the user has come to this one. */
  readonly earlierPages: readonly StorageListOptions[];
}

/** What a lens of the document passes to the command. */
interface InspectRequest extends Row {
  readonly view?: View;
  readonly asksForPrefix?: true;
  /** Opens the value of this entry, in a document of its own. */
  readonly entryKey?: StorageKey;
}

const TITLE = "Inspect Actor";
const MAX_LINE_LENGTH = 120;

export const inspectActor: CommandHandler = async (context, request: InspectRequest | undefined) => {
  const actor = await pickActor(context, request, { title: TITLE });
  if (actor.state !== "ALIVE") return show(context, actor, firstPage(undefined, {}), undefined);
  await offeringRestart(context, actor, async () => {
    let view = request?.view ?? firstPage(await pickMember(context, actor, TITLE, "The family itself"), {});
    if (request?.entryKey !== undefined) return openEntry(context, actor, view.key, request.entryKey);
    if (request?.asksForPrefix) view = firstPage(view.key, { ...view.page, prefix: await askPrefix(view.page) });
    // Only a family's members have a state and a mailbox to inspect.
    const isInstance = !actor.members || view.key !== undefined;
    await show(context, actor, view, isInstance ? await read(context, actor, view.key, view.page) : undefined);
  });
};

function firstPage(key: string | undefined, { prefix, reverse }: StorageListOptions): View {
  return { key, page: { prefix, reverse }, earlierPages: [] };
}

function read(
  context: CommandContext,
  actor: ActorInfo,
  key: string | undefined,
  page: StorageListOptions,
): Promise<Inspection> {
  return working("Inspecting", () => byName.inspectActor(context.monitor.client, actor, key, page));
}

async function show(
  context: CommandContext,
  actor: ActorInfo,
  view: View,
  inspection: Inspection | undefined,
): Promise<void> {
  const title = titleOf(actor, view.key);
  const facts = actorFacts(actor, inspection).map((fact) => fact.join(": "));
  const top = [title, `as of ${new Date().toLocaleTimeString()}`, "", ...facts];
  if (inspection) top.push("", `state = ${valueText(inspection.state)}`);
  const lines = top.join("\n").split("\n");

  const lenses: vscode.CodeLens[] = [];
  const row = { ...bareRow(rowId.actor(actor.id), { kind: "actor", actor }), root: context.monitor.root };
  /** Puts a lens above the line that is added next. */
  const addLens = (text: string, request: Partial<InspectRequest>): void => {
    const command = { title: text, command: "troupe.inspectActor", arguments: [{ ...row, view, ...request }] };
    lenses.push(new vscode.CodeLens(new vscode.Range(lines.length, 0, lines.length, 0), command));
  };
  if (inspection?.entries) {
    const { entries, nextPage } = inspection;
    lines.push("");
    for (const [text, request] of pageActions(view, nextPage)) addLens(text, request);
    lines.push(`storage: ${describePage(entries.length, view.page, nextPage !== undefined)}`);
    for (const entry of entries) {
      const line = entryLine(entry);
      if (line.length > MAX_LINE_LENGTH) addLens("Open Value", { entryKey: entry.key });
      lines.push(shortened(line, MAX_LINE_LENGTH));
    }
  }
  await context.inspector.showText(title, actor.id, lines.join("\n"), { lenses });
}

function pageActions(view: View, nextPage: StorageListOptions | undefined): Map<string, Partial<InspectRequest>> {
  const { key, page, earlierPages } = view;
  const actions = new Map<string, Partial<InspectRequest>>();
  actions.set("Refresh", {});
  actions.set("Filter by Prefix…", { asksForPrefix: true });
  actions.set(page.reverse ? "Show from the Start" : "Show from the End", {
    view: firstPage(key, { ...page, reverse: !page.reverse }),
  });
  if (nextPage) actions.set("Next Page", { view: { key, page: nextPage, earlierPages: [...earlierPages, page] } });
  const previous = earlierPages.at(-1);
  if (previous) {
    actions.set("Previous Page", { view: { key, page: previous, earlierPages: earlierPages.slice(0, -1) } });
  }
  return actions;
}

async function askPrefix({ prefix }: StorageListOptions): Promise<StorageListOptions["prefix"]> {
  const text = await askText({
    title: TITLE,
    prompt: 'What the keys begin with, as user: or ["message"]. Leave it empty for all entries',
    value: prefix === undefined ? "" : keyText(prefix),
    problemOf: (typed) =>
      typed.startsWith("[") && !Array.isArray(parsePrefix(typed))
        ? 'Write an array as JSON, such as ["message", 7].'
        : undefined,
  });
  return text === "" ? undefined : parsePrefix(text);
}

async function openEntry(
  context: CommandContext,
  actor: ActorInfo,
  key: string | undefined,
  entryKey: StorageKey,
): Promise<void> {
  const { entries = [] } = await read(context, actor, key, { start: entryKey, limit: 1 });
  const name = keyText(entryKey);
  const entry = entries.find((each) => keyText(each.key) === name);
  if (!entry) return context.notifier.info(`The entry ${name} has been deleted since.`);
  const title = `${titleOf(actor, key)} ${shortened(name, 40)}`;
  await context.inspector.showText(title, actor.id, `${name} = ${valueText(entry.value)}`, { isBeside: true });
}

function titleOf(actor: ActorInfo, key: string | undefined): string {
  const name = actor.name ?? actor.id;
  return key === undefined ? name : `${name} (${key})`;
}
