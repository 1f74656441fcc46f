import * as vscode from "vscode";
import { firstLine, shortened } from "../../runtime/base/words";
import type { SourceLocation } from "../../runtime/contracts/errors/errors";
import { formatLocation } from "../../runtime/contracts/errors/stack";
import type { FailureReport, ReportedFrame } from "../../runtime/contracts/jobs/report";
import { reportText } from "../../runtime/views/report";
import { linkTo } from "../notifier";
import type { Row } from "../tree/row";

const SCHEME = "troupe-report";

const LENS_COMMANDS = {
  "$(debug-alt) Debug This Failure": "troupe.debugFailure",
  Rerun: "troupe.rerunJob",
  "Show Logs": "troupe.showLogs",
};

interface OpenReport {
  readonly text: string;
  readonly row: Row;
  /** The frames, innermost first, by their locations as the text writes them. A frame's `file` has the source as it ran. */
  readonly frames: ReadonlyMap<string, ReportedFrame>;
  readonly message: string;
}

/** Shows a failure report beside the source, with the failing line marked for as long as the report is open. */
export class ReportViewer
  implements vscode.TextDocumentContentProvider, vscode.DocumentLinkProvider, vscode.CodeLensProvider, vscode.Disposable
{
  readonly #shown = new Map<string, OpenReport>();
  readonly #mark = vscode.window.createTextEditorDecorationType({
    isWholeLine: true,
    backgroundColor: new vscode.ThemeColor("diffEditor.removedLineBackground"),
    overviewRulerColor: new vscode.ThemeColor("editorError.foreground"),
    after: { color: new vscode.ThemeColor("editorError.foreground"), margin: "0 0 0 2em" },
  });
  readonly #subscriptions = [
    this.#mark,
    vscode.workspace.registerTextDocumentContentProvider(SCHEME, this),
    vscode.languages.registerDocumentLinkProvider({ scheme: SCHEME }, this),
    vscode.languages.registerCodeLensProvider({ scheme: SCHEME }, this),
    vscode.window.onDidChangeVisibleTextEditors(() => this.#markFailingLine()),
    vscode.workspace.onDidCloseTextDocument(({ uri }) => {
      if (uri.scheme === SCHEME) this.#shown.delete(uri.toString());
    }),
  ];

  /** `pathOf` gives the file that holds a source as it was when the job was submitted. */
  async show(report: FailureReport, row: Row, root: string, pathOf: (file: string) => string): Promise<void> {
    const all = [report, ...report.causes].flatMap(({ frames }) => frames);
    const frames = new Map(all.map((frame) => [formatLocation(frame, root), { ...frame, file: pathOf(frame.file) }]));
    const isEdited = all.some(({ file }) => pathOf(file) !== file);
    const note = isEdited
      ? "\nThe source has been edited since. The frames lead to a copy of it as it was submitted.\n"
      : "";
    const uri = vscode.Uri.from({ scheme: SCHEME, path: `/${report.id} report.log`, query: root });
    this.#shown.set(uri.toString(), {
      text: `${reportText(report, root, { withSource: false })}\n${note}`,
      row,
      frames,
      message: `${report.error.name}: ${report.error.message}`,
    });

    const [top] = frames.values();
    if (top) {
      await vscode.window.showTextDocument(vscode.Uri.file(top.file), {
        viewColumn: vscode.ViewColumn.One,
        selection: rangeOf(top),
        preserveFocus: true,
      });
    }
    await vscode.window.showTextDocument(uri, {
      viewColumn: top ? vscode.ViewColumn.Two : undefined,
      preserveFocus: true,
    });
    this.#markFailingLine();
  }

  provideTextDocumentContent(uri: vscode.Uri): string {
    return this.#shown.get(uri.toString())?.text ?? "Click the job in the Troupe view to see its report again.\n";
  }

  provideDocumentLinks(document: vscode.TextDocument): vscode.DocumentLink[] {
    const report = this.#shown.get(document.uri.toString());
    if (!report) return [];
    return report.text.split("\n").flatMap((line, index) => {
      if (!line.startsWith("at ")) return [];
      const found = [...report.frames].find(([location]) => line.endsWith(`(${location})`));
      if (!found) return [];
      const [location, frame] = found;
      const end = line.length - 1;
      return new vscode.DocumentLink(new vscode.Range(index, end - location.length, index, end), linkTo(frame));
    });
  }

  provideCodeLenses({ uri }: vscode.TextDocument): vscode.CodeLens[] {
    const row = this.#shown.get(uri.toString())?.row;
    if (!row) return [];
    return Object.entries(LENS_COMMANDS).map(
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
      const marks = visible.flatMap(({ frames, message }) => {
        const [top] = frames.values();
        if (top?.file !== editor.document.uri.fsPath) return [];
        return { range: rangeOf(top), renderOptions: { after: { contentText: shortened(firstLine(message), 120) } } };
      });
      editor.setDecorations(this.#mark, marks);
    }
  }
}

function rangeOf({ line, column }: SourceLocation): vscode.Range {
  return new vscode.Range(line - 1, column - 1, line - 1, column - 1);
}
