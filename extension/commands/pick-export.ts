import * as vscode from "vscode";
import type { FoundExport } from "../../runtime/code/find-exports";
import { troupeError } from "../../runtime/contracts/errors/errors";
import { displayPath, formatLocation } from "../../runtime/contracts/errors/stack";
import { formatTarget, parseTarget, targetName, type TargetRef } from "../../runtime/contracts/target";
import type { FileExports } from "../export-index";
import { withoutIcons } from "../plain-text";
import type { CommandContext } from "./command-context";
import { untilAnswered, type WithMore } from "./quick-input";

export interface PickedExport {
  /** In the form that the SDK takes: `path/file.ts:Export`. */
  readonly target: string;
  readonly name: string;
  /** What parsing found out about the export. A target that was typed in may not have been found. */
  readonly found: FoundExport | undefined;
}

export interface ExportQuery extends WithMore {
  readonly title: string;
  /** Completes the prompt "Pick …", as "an exported class" does. */
  readonly wanted: string;
  /** Orders the exports of a file, lowest first. An export without a rank is not offered. */
  readonly rank: (found: FoundExport) => number | undefined;
}

interface ExportItem extends vscode.QuickPickItem {
  /** Throws for the item of a file that does not compile. */
  readonly pick: () => TargetRef;
}

const ICONS = { class: "symbol-class", function: "symbol-method", object: "symbol-object" } as const;

export function canRun({ kind, methods }: FoundExport): boolean {
  return kind === "function" || (kind === "class" && methods.some(({ name }) => name === "run"));
}

/** A function counts only if it looks as if it takes a request. */
export function canDeploy({ kind, name, parameters }: FoundExport): boolean {
  return kind !== "function" || name === "fetch" || /^req|: Request\b/.test(parameters[0] ?? "");
}

/** Lets the user pick one of the workspace's exports, unless `known` names one already. */
export async function pickExport(context: CommandContext, query: ExportQuery, known?: string): Promise<PickedExport> {
  const { root } = context.monitor.client.workspace;
  const ref = known === undefined ? await showPicker(context, query, root) : parseTarget(known, root);
  return describeTarget(context, ref);
}

export async function describeTarget({ exports }: CommandContext, ref: TargetRef): Promise<PickedExport> {
  const parsed = await exports.of(ref.file);
  const found = parsed.exports.find(({ name }) => name === ref.exportName);
  return { target: formatTarget(ref), name: targetName(ref), found };
}

/** The open file's exports show at once, and the others as soon as they have been found. */
async function showPicker({ exports }: CommandContext, query: ExportQuery, root: string): Promise<TargetRef> {
  const picker = vscode.window.createQuickPick<ExportItem>();
  const search = new vscode.CancellationTokenSource();
  const activeFile = exports.activeFile();
  let items = activeFile ? itemsOf(await exports.of(activeFile), query, root) : [];
  let typed: ExportItem[] = [];

  Object.assign(picker, { matchOnDescription: true, keepScrollPosition: true, busy: true });
  picker.onDidChangeValue((text) => {
    const isTarget = /\.([cm]?[jt]s|[jt]sx):[\w$]+$/.test(text);
    if (!isTarget && typed.length === 0) return;
    typed = isTarget
      ? [{ label: withoutIcons(text), description: "as typed", alwaysShow: true, pick: () => parseTarget(text, root) }]
      : [];
    picker.items = [...typed, ...items];
  });

  void exports.all(root, search.token).then((files) => {
    if (search.token.isCancellationRequested) return;
    const active = picker.activeItems;
    const otherFiles = files.filter(({ file }) => file !== activeFile);
    items = [...items, ...otherFiles.flatMap((file) => itemsOf(file, query, root))];
    picker.items = [...typed, ...items];
    // Setting the items moves the highlight, which the user may have placed already.
    if (active.length > 0 && picker.value === "") picker.activeItems = active;
    if (items.length === 0) {
      picker.placeholder = `Found nothing to pick. Write ${query.wanted} in a .ts file, or type path/file.ts:Export`;
    }
    picker.busy = false;
  });

  try {
    const item = await untilAnswered(picker, {
      title: query.title,
      more: query.more,
      describe(withSummary) {
        picker.placeholder = withSummary(`Pick ${query.wanted}, or type path/file.ts:Export`);
        picker.items = [...typed, ...items];
      },
      answer: () => picker.selectedItems[0],
    });
    return item.pick();
  } finally {
    search.cancel();
  }
}

function itemsOf({ file, exports, syntaxError }: FileExports, { rank }: ExportQuery, root: string): ExportItem[] {
  const path = withoutIcons(displayPath(file, root));
  if (syntaxError) {
    // Leaving the file out would leave the user wondering where their class is.
    const { message, location } = syntaxError;
    const pick = (): never => {
      throw troupeError("COMPILE_FAILED", `The code does not compile. ${formatLocation(location, root)}: ${message}`, {
        location,
      });
    };
    return [{ label: `$(error) ${path}`, description: `syntax error on line ${location.line}`, pick }];
  }
  return exports
    .filter((found) => rank(found) !== undefined)
    .sort((a, b) => (rank(a) ?? 0) - (rank(b) ?? 0))
    .map(({ name, kind, line }) => ({
      label: `$(${ICONS[kind]}) ${name}`,
      description: `${path}:${line}`,
      pick: () => ({ file, exportName: name }),
    }));
}
