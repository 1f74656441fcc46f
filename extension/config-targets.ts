import { existsSync } from "node:fs";
import { dirname, relative, resolve, sep } from "node:path";
import { getLocation } from "jsonc-parser";
import * as vscode from "vscode";
import { declaredTargets, kindOfTargetAt } from "../runtime/code/config-targets";
import { CONFIG_FILE } from "../runtime/contracts/names";
import { formatTarget, targetIfValid } from "../runtime/contracts/target";
import { serverLabel } from "../runtime/views/servers";
import { actorFit, deployFit, jobFit, rankOf } from "./commands/prompts/export-fit";
import type { ExportIndex, FileExports } from "./export-index";

const CONFIGS: vscode.DocumentSelector = { scheme: "file", pattern: `**/${CONFIG_FILE}` };
const FITS = { actor: actorFit, application: deployFit, schedule: jobFit };
const ITEM_KINDS = {
  class: vscode.CompletionItemKind.Class,
  function: vscode.CompletionItemKind.Function,
  object: vscode.CompletionItemKind.Variable,
  server: vscode.CompletionItemKind.Module,
};

/** Completes each `target` of a `troupe.json`, and leads from a target to its export. Paths are relative to that file. */
export class ConfigTargets implements vscode.CompletionItemProvider, vscode.DefinitionProvider, vscode.Disposable {
  readonly #registrations = vscode.Disposable.from(
    vscode.languages.registerCompletionItemProvider(CONFIGS, this, '"', "/", ":"),
    vscode.languages.registerDefinitionProvider(CONFIGS, this),
  );

  constructor(private readonly exports: ExportIndex) {}

  async provideCompletionItems(
    document: vscode.TextDocument,
    position: vscode.Position,
    token: vscode.CancellationToken,
  ): Promise<vscode.CompletionItem[]> {
    const { path, isAtPropertyKey, previousNode } = getLocation(document.getText(), document.offsetAt(position));
    const kind = isAtPropertyKey ? undefined : kindOfTargetAt(path);
    if (!kind) return [];
    const start = previousNode?.type === "string" ? document.positionAt(previousNode.offset) : undefined;
    const range = start
      ? rangeOfString(document, start, position)
      : document.getWordRangeAtPosition(position, /[\w./]+/);
    if (start && !range) return [];
    const typed = range ? document.getText(range.with({ end: position })).replace(/^"/, "") : "";

    const folder = dirname(document.uri.fsPath);
    const prefix = typed.startsWith("./") ? "./" : "";
    const files = await this.#filesFor(typed, folder, token);
    return files.flatMap(({ file, exports }) => {
      const path = prefix + relative(folder, file).replaceAll(sep, "/");
      return exports.flatMap((found) => {
        const fit = FITS[kind](found);
        if (fit === undefined) return [];
        const target = formatTarget({ file: path, exportName: found.name });
        const item = new vscode.CompletionItem(
          { label: target, description: found.server ? serverLabel(found.server) : (fit.reason ?? "") },
          ITEM_KINDS[found.kind],
        );
        item.insertText = JSON.stringify(target);
        item.filterText = start ? item.insertText : target;
        item.sortText = `${rankOf(fit)} ${target}`;
        const isCalled = found.kind === "class" || found.kind === "function";
        item.detail = isCalled ? `${found.kind} (${found.parameters.texts.join(", ")})` : found.kind;
        item.range = range ?? new vscode.Range(position, position);
        return item;
      });
    });
  }

  async provideDefinition(document: vscode.TextDocument, position: vscode.Position): Promise<vscode.LocationLink[]> {
    const at = document.offsetAt(position);
    const declared = declaredTargets(document.getText()).find(
      ({ offset, length }) => offset <= at && at <= offset + length,
    );
    const target = declared && targetIfValid(declared.text, dirname(document.uri.fsPath));
    if (!declared || !target || !existsSync(target.file)) return [];
    const line = (await this.exports.lineOf(target)) - 1;
    const start = document.positionAt(declared.offset);
    return [
      {
        originSelectionRange: new vscode.Range(start, start.translate(0, declared.length)),
        targetUri: vscode.Uri.file(target.file),
        targetRange: new vscode.Range(line, 0, line, 0),
      },
    ];
  }

  dispose(): void {
    this.#registrations.dispose();
  }

  /** The sources under the folder, or under the one that `../` leads to, and the file that is typed, wherever it lies. */
  async #filesFor(typed: string, folder: string, token: vscode.CancellationToken): Promise<FileExports[]> {
    const upwards = /^(\.\.\/)*/.exec(typed)?.[0] ?? "";
    const files = await this.exports.all(resolve(folder, upwards), token);
    const named = resolve(folder, typed.replace(/:[^:/]*$/, ""));
    return files.some(({ file }) => file === named) ? files : [...files, await this.exports.of(named)];
  }
}

/**
 * The string that begins at `start`, with its quotes, if the cursor is in it. A string that is not closed yet ends at the
 * cursor, so that a completion does not swallow the rest of the line.
 */
function rangeOfString(
  document: vscode.TextDocument,
  start: vscode.Position,
  cursor: vscode.Position,
): vscode.Range | undefined {
  if (start.line !== cursor.line) return undefined;
  const rest = document.lineAt(start).text.slice(start.character);
  const closed = /^"[^"]*"(?=\s*($|[,}/]))/.exec(rest)?.[0];
  if (closed === undefined) return new vscode.Range(start, cursor);
  const end = start.translate(0, closed.length);
  return cursor.isBefore(end) ? new vscode.Range(start, end) : undefined;
}
