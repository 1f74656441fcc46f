import { inspect } from "node:util";
import * as vscode from "vscode";

const SCHEME = "troupe";

interface ShowOptions {
  /** The actions to offer above lines of the text. */
  readonly lenses?: vscode.CodeLens[];
  /** Leaves the focus where it is, as a click on a row of the tree should. */
  readonly preserveFocus?: boolean;
  /** Opens the document next to the current one, which a preview would otherwise replace. */
  readonly isBeside?: boolean;
}

/** Shows what is inside an actor, or a response, as a read-only document. Showing the same thing again refreshes it. */
export class InspectorDocuments
  implements vscode.TextDocumentContentProvider, vscode.CodeLensProvider, vscode.Disposable
{
  readonly #changed = new vscode.EventEmitter<vscode.Uri>();
  readonly onDidChange = this.#changed.event;
  readonly #lensesChanged = new vscode.EventEmitter<void>();
  readonly onDidChangeCodeLenses = this.#lensesChanged.event;
  readonly #texts = new Map<string, string>();
  readonly #lenses = new Map<string, vscode.CodeLens[]>();
  readonly #subscriptions = [
    this.#changed,
    this.#lensesChanged,
    vscode.languages.registerCodeLensProvider({ scheme: SCHEME }, this),
    vscode.workspace.registerTextDocumentContentProvider(SCHEME, this),
    vscode.workspace.onDidCloseTextDocument(({ uri }) => {
      this.#texts.delete(uri.toString());
      this.#lenses.delete(uri.toString());
    }),
  ];

  /** `key` tells documents of the same title apart. */
  async showText(
    title: string,
    key: string,
    text: string,
    { lenses = [], preserveFocus, isBeside }: ShowOptions = {},
  ): Promise<void> {
    const uri = vscode.Uri.from({ scheme: SCHEME, path: `/${title.replace(/[\\/]/g, "_")}`, query: key });
    this.#texts.set(uri.toString(), `${text}\n`);
    this.#lenses.set(uri.toString(), lenses);
    this.#changed.fire(uri);
    this.#lensesChanged.fire();
    const viewColumn = isBeside ? vscode.ViewColumn.Beside : undefined;
    await vscode.window.showTextDocument(uri, { preview: true, preserveFocus, viewColumn });
  }

  provideTextDocumentContent(uri: vscode.Uri): string {
    return this.#texts.get(uri.toString()) ?? "Run the command again to see this anew.\n";
  }

  provideCodeLenses({ uri }: vscode.TextDocument): vscode.CodeLens[] {
    return this.#lenses.get(uri.toString()) ?? [];
  }

  dispose(): void {
    for (const subscription of this.#subscriptions) subscription.dispose();
  }
}

/** A user's value, in as much detail as a document has room for. */
export function valueText(value: unknown): string {
  return inspect(value, { depth: 20, maxArrayLength: 10_000, maxStringLength: 100_000 });
}
