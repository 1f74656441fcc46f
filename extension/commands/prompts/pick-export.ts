import { existsSync } from "node:fs";
import { basename, resolve } from "node:path";
import * as vscode from "vscode";
import type { FoundExport } from "../../../runtime/code/find-exports";
import { SOURCE_FILE } from "../../../runtime/code/source-file";
import { troupeError } from "../../../runtime/contracts/errors/errors";
import { displayPath, formatLocation } from "../../../runtime/contracts/errors/stack";
import { formatTarget, parseTarget, targetName, type TargetRef } from "../../../runtime/contracts/target";
import { joinNotes } from "../../../runtime/views/notes";
import { serverLabel } from "../../../runtime/views/servers";
import { exportNamed, type FileExports } from "../../export-index";
import { withoutIcons } from "../../plain-text";
import type { CommandContext } from "../command-context";
import { BEST, byFit, type Candidate, type Fit, fitsWell, unlikely } from "./export-fit";
import { untilAnswered, type WithMoreOptions } from "./quick-input";

export { actorFit, canDeploy, canRun, deployFit, jobFit, stageFit } from "./export-fit";

export interface PickedExport {
  /** In the form that the SDK takes: `path/file.ts:Export`. */
  readonly target: string;
  readonly name: string;
  /** What parsing found out about the export. A target that was typed in may not have been found. */
  readonly found: FoundExport | undefined;
}

export interface ExportQuery extends WithMoreOptions {
  readonly title: string;
  /** Completes the prompt "Pick …", as "an exported class" does. */
  readonly wanted: string;
  /** Orders the exports. An export without a fit is not offered. */
  readonly fitOf: (found: FoundExport) => Fit | undefined;
}

interface ExportItem extends vscode.QuickPickItem, Candidate {
  /** Not set for a target that was typed in. */
  readonly file?: string;
  /** Throws for the item of a file that does not compile. */
  readonly pick: () => TargetRef;
}

const ICONS = { class: "symbol-class", function: "symbol-method", object: "symbol-object", server: "server" } as const;

/** Lets the user pick one of the workspace's exports, unless `known` names one already. */
export async function pickExport(context: CommandContext, query: ExportQuery, known?: string): Promise<PickedExport> {
  const { root } = context.monitor.client.workspace;
  const ref = known === undefined ? await showPicker(context, query, root) : parseTarget(known, root);
  return describeTarget(context, ref);
}

export async function describeTarget({ exports }: CommandContext, ref: TargetRef): Promise<PickedExport> {
  const parsed = await exports.of(ref.file);
  const found = exportNamed(parsed.exports, ref.exportName);
  return { target: formatTarget(ref), name: targetName(ref), found };
}

/** The open file's exports that fit show at once, and all others as soon as they have been found. */
async function showPicker({ exports }: CommandContext, query: ExportQuery, root: string): Promise<TargetRef> {
  const picker = vscode.window.createQuickPick<ExportItem>();
  const search = new vscode.CancellationTokenSource();
  const activeFile = exports.activeFile();
  const inOpenFile = activeFile ? itemsOf(await exports.of(activeFile), query, root, true) : [];
  let items = inOpenFile.filter(fitsWell).sort(byFit);
  let typed: ExportItem[] = [];
  let advice = `Pick ${query.wanted}`;
  let withSummary = (words: string): string => words;

  const update = (): void => {
    const active = picker.activeItems;
    picker.placeholder = withSummary(`${advice}, or type path/file.ts:Export`);
    picker.items = [...typed, ...items];
    if (picker.value !== "") return;
    // Setting the items highlights the first. The user may have placed the highlight already, and a poor fit gets none.
    const placed = active.filter((item) => items.includes(item));
    picker.activeItems = placed.length > 0 ? placed : items.filter(fitsWell).slice(0, 1);
  };
  Object.assign(picker, { matchOnDescription: true, keepScrollPosition: true, busy: true });
  picker.onDidChangeValue((text) => {
    // A path alone is a target too, but while the file has exports in the list, it is more likely typed to find those.
    const file = resolve(root, text);
    const isUnlistedFile = SOURCE_FILE.test(text) && existsSync(file) && !items.some((item) => item.file === file);
    const isTarget = isUnlistedFile || /\.([cm]?[jt]s|[jt]sx):[\w$]+$/.test(text);
    if (!isTarget && typed.length === 0) return;
    typed = isTarget ? [typedItem(text, root)] : [];
    update();
  });

  void exports.all(root, search.token).then((files) => {
    if (search.token.isCancellationRequested) return;
    const otherFiles = files.filter(({ file }) => file !== activeFile);
    items = [...inOpenFile, ...otherFiles.flatMap((file) => itemsOf(file, query, root, false))].sort(byFit);
    if (items.length === 0) advice = `Found nothing to pick. Write ${query.wanted} in a .ts file`;
    else if (!items.some(fitsWell)) advice = `None of these fits well. Pick one anyway, write ${query.wanted}`;
    update();
    picker.busy = false;
  });

  try {
    const item = await untilAnswered(picker, {
      title: query.title,
      more: query.more,
      describe(addSummary) {
        withSummary = addSummary;
        update();
      },
      answer: () => picker.selectedItems[0],
    });
    return item.pick();
  } finally {
    search.cancel();
  }
}

function typedItem(text: string, root: string): ExportItem {
  const pick = (): TargetRef => parseTarget(text, root);
  return { label: withoutIcons(text), description: "as typed", alwaysShow: true, fit: BEST, isInOpenFile: false, pick };
}

function itemsOf(
  { file, exports, syntaxError }: FileExports,
  { fitOf }: ExportQuery,
  root: string,
  isInOpenFile: boolean,
): ExportItem[] {
  const path = withoutIcons(displayPath(file, root));
  if (syntaxError) {
    // Leaving the file out would leave the user wondering where their class is.
    const { message, location } = syntaxError;
    const pick = (): never => {
      throw troupeError("COMPILE_FAILED", `The code does not compile. ${formatLocation(location, root)}: ${message}`, {
        location,
      });
    };
    const reason = `syntax error on line ${location.line}`;
    return [{ label: `$(error) ${path}`, description: reason, fit: unlikely(reason), isInOpenFile, file, pick }];
  }
  return exports.flatMap((found) => {
    const fit = fitOf(found);
    if (fit === undefined) return [];
    const { server, name } = found;
    const place = `${path}:${found.line}`;
    return {
      label: `$(${ICONS[found.kind]}) ${server && name === "default" ? withoutIcons(basename(file)) : name}`,
      description: server ? joinNotes([serverLabel(server), place]) : place,
      detail: fit.reason && `It ${fit.reason}.`,
      fit,
      isInOpenFile,
      file,
      pick: () => ({ file, exportName: found.name }),
    };
  });
}
