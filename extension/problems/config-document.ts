import { readFile } from "node:fs/promises";
import { basename, dirname } from "node:path";
import * as vscode from "vscode";
import { problemAt } from "../../runtime/base/json-input";
import { decodeText } from "../../runtime/base/text";
import { type DeclaredTarget, declaredTargets } from "../../runtime/code/config-targets";
import { CONFIG_FILE } from "../../runtime/contracts/names";
import { editorUriOf, realPathOf } from "../editor-uri";

/** A `troupe.json` as the user sees it: with its unsaved edits if it is open, and otherwise as it is on disk. */
export class ConfigDocument {
  /** `file` is a real path. A file that cannot be read counts as empty. */
  static async read(file: string): Promise<ConfigDocument> {
    const open = openConfigs().find(({ uri }) => realPathOf(uri.fsPath) === file);
    if (open) return new ConfigDocument(file, open.uri, open.getText(), open.isDirty);
    const text = await readFile(file)
      .then(decodeText)
      .catch(() => "");
    return new ConfigDocument(file, editorUriOf(file), text, false);
  }

  readonly targets: readonly DeclaredTarget[];

  private constructor(
    readonly file: string,
    readonly uri: vscode.Uri,
    private readonly text: string,
    readonly isDirty: boolean,
  ) {
    this.targets = declaredTargets(text);
  }

  /** What the file's targets are relative to. */
  get folder(): string {
    return dirname(this.file);
  }

  rangeOf({ offset, length }: DeclaredTarget): vscode.Range {
    const { line, column } = problemAt(this.text, offset, "");
    const start = new vscode.Position(line - 1, column - 1);
    return new vscode.Range(start, start.translate(0, length));
  }
}

export function openConfigs(): vscode.TextDocument[] {
  return vscode.workspace.textDocuments.filter(({ uri }) => isConfig(uri));
}

export function isConfig({ scheme, fsPath }: vscode.Uri): boolean {
  return scheme === "file" && basename(fsPath) === CONFIG_FILE;
}
