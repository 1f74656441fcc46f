import { existsSync } from "node:fs";
import * as vscode from "vscode";
import { firstLine, shortened } from "../../runtime/base/words";
import type { SourceLocation } from "../../runtime/contracts/errors/errors";
import { editorUriOf } from "../editor-uri";
import { linkTo } from "../notifier";
import type { Row } from "../tree/row";

const SCHEME = "troupe-report";

/** A document on one failure. */
export interface Report {
  /** The path of the document, which gives it its title and its language. */
  readonly path: string;
  readonly text: string;
  /** The row of what failed, with its folder. */
  readonly row: Row;
  /** The commands that are offered above the text, by their titles. They get the row. */
  readonly actions: Readonly<Record<string, string>>;
  /** The places in the source, by the words with which the text names them. */
  readonly links: ReadonlyMap<string, SourceLocation>;
  /** The line that failed, and what to write beside it. */
  readonly mark: { readonly location: SourceLocation; readonly message: string } | undefined;
}

/** Shows a failure report beside the source, with the failing line marked for as long as the report is open. */
export class ReportViewer
  implements vscode.TextDocumentContentProvider, vscode.DocumentLinkProvider, vscode.CodeLensProvider, vscode.Disposable
{
  readonly #shown = new Map<string, Report>();
  readonly #changed = new vscode.EventEmitter<vscode.Uri>();
  readonly onDidChange = this.#changed.event;
  readonly #mark = vscode.window.createTextEditorDecorationType({
    isWholeLine: true,
    backgroundColor: new vscode.ThemeColor("diffEditor.removedLineBackground"),
    overviewRulerColor: new vscode.ThemeColor("editorError.foreground"),
    after: { color: new vscode.ThemeColor("editorError.foreground"), margin: "0 0 0 2em" },
  });
  readonly #subscriptions = [
    this.#mark,
    this.#changed,
    vscode.workspace.registerTextDocumentContentProvider(SCHEME, this),
    vscode.languages.registerDocumentLinkProvider({ scheme: SCHEME }, this),
    vscode.languages.registerCodeLensProvider({ scheme: SCHEME }, this),
    vscode.window.onDidChangeVisibleTextEditors(() => this.#markFailingLine()),
    vscode.workspace.onDidCloseTextDocument(({ uri }) => {
      if (uri.scheme === SCHEME) this.#shown.delete(uri.toString());
    }),
  ];

  /** Opening the same thing's report again refreshes it. */
  async open(report: Report): Promise<void> {
    const { path, row, mark } = report;
    const uri = vscode.Uri.from({ scheme: SCHEME, path, query: `${row.root ?? ""} ${row.id}` });
    this.#shown.set(uri.toString(), report);
    this.#changed.fire(uri);
    const hasSource = mark !== undefined && existsSync(mark.location.file);
    if (hasSource) {
      const options = { viewColumn: vscode.ViewColumn.One, selection: rangeOf(mark.location), preserveFocus: true };
      // Unlike `showTextDocument`, this also takes a file that is binary or very large, as a pipeline's input may be.
      await vscode.commands.executeCommand("vscode.open", editorUriOf(mark.location.file), options);
    }
    await vscode.window.showTextDocument(uri, {
      viewColumn: hasSource ? vscode.ViewColumn.Two : undefined,
      preserveFocus: true,
    });
    this.#markFailingLine();
  }

  /** Replaces each open report with what `change` makes of it. */
  revise(change: (report: Report) => Report): void {
    for (const [uri, report] of this.#shown) {
      const revised = change(report);
      if (revised === report) continue;
      this.#shown.set(uri, revised);
      this.#changed.fire(vscode.Uri.parse(uri));
      this.#markFailingLine();
    }
  }

  provideTextDocumentContent(uri: vscode.Uri): string {
    return this.#shown.get(uri.toString())?.text ?? "Click the row in the Troupe view to see its report again.\n";
  }

  provideDocumentLinks(document: vscode.TextDocument): vscode.DocumentLink[] {
    const report = this.#shown.get(document.uri.toString());
    if (!report) return [];
    return report.text.split("\n").flatMap((line, index) => {
      // The longest, since "a.ts:1:1" is also part of "data.ts:1:10".
      const [found] = [...report.links]
        .filter(([words]) => line.includes(words))
        .sort(([a], [b]) => b.length - a.length);
      if (!found) return [];
      const [words, location] = found;
      const start = line.lastIndexOf(words);
      return new vscode.DocumentLink(new vscode.Range(index, start, index, start + words.length), linkTo(location));
    });
  }

  provideCodeLenses({ uri }: vscode.TextDocument): vscode.CodeLens[] {
    const report = this.#shown.get(uri.toString());
    if (!report) return [];
    const { row, actions } = report;
    return Object.entries(actions).map(
      ([title, command]) => new vscode.CodeLens(new vscode.Range(0, 0, 0, 0), { title, command, arguments: [row] }),
    );
  }

  dispose(): void {
    for (const subscription of this.#subscriptions) subscription.dispose();
  }

  #markFailingLine(): void {
    const editors = vscode.window.visibleTextEditors;
    const visible = editors.flatMap(({ document }) => this.#shown.get(document.uri.toString()) ?? []);
    for (const editor of editors) {
      const marks = visible.flatMap(({ mark }) => {
        if (!mark || editorUriOf(mark.location.file).fsPath !== editor.document.uri.fsPath) return [];
        const contentText = shortened(firstLine(mark.message), 120);
        return { range: rangeOf(mark.location), renderOptions: { after: { contentText } } };
      });
      editor.setDecorations(this.#mark, marks);
    }
  }
}

/** The start of the line, since the editor would scroll sideways to a column. */
function rangeOf({ line }: SourceLocation): vscode.Range {
  return new vscode.Range(line - 1, 0, line - 1, 0);
}
