import { inspect } from "node:util";
import * as vscode from "vscode";
import type { ActorInfo } from "../runtime/contracts/actors/status";
import type { Inspection } from "../runtime/contracts/system-methods";
import { actorFacts } from "../runtime/views/actors";

const SCHEME = "troupe";

/** Shows what is inside an actor, or a response, as a read-only document. Showing the same thing again refreshes it. */
export class InspectorDocuments implements vscode.TextDocumentContentProvider, vscode.Disposable {
  readonly #changed = new vscode.EventEmitter<vscode.Uri>();
  readonly onDidChange = this.#changed.event;
  readonly #texts = new Map<string, string>();
  readonly #subscriptions = [
    this.#changed,
    vscode.workspace.registerTextDocumentContentProvider(SCHEME, this),
    vscode.workspace.onDidCloseTextDocument(({ uri }) => uri.scheme === SCHEME && this.#texts.delete(uri.toString())),
  ];

  async show(actor: ActorInfo, key: string | undefined, inside: Inspection | undefined): Promise<void> {
    const title = `${actor.name ?? actor.id}${key === undefined ? "" : ` (${key})`}`;
    const facts = [
      title,
      `as of ${new Date().toLocaleTimeString()}`,
      "",
      ...actorFacts(actor, inside).map((fact) => fact.join(": ")),
    ];
    const state = inside && inspect(inside.state, { depth: 20, maxArrayLength: 10_000, maxStringLength: 100_000 });
    await this.showText(title, actor.id, [facts.join("\n"), ...(state ? [`state = ${state}`] : [])].join("\n\n"));
  }

  /** `key` tells documents of the same title apart. */
  async showText(title: string, key: string, text: string): Promise<void> {
    const uri = vscode.Uri.from({ scheme: SCHEME, path: `/${title.replace(/[\\/]/g, "_")}`, query: key });
    this.#texts.set(uri.toString(), `${text}\n`);
    this.#changed.fire(uri);
    await vscode.window.showTextDocument(uri, { preview: true });
  }

  provideTextDocumentContent(uri: vscode.Uri): string {
    return this.#texts.get(uri.toString()) ?? "Run the command again to see this anew.\n";
  }

  dispose(): void {
    for (const subscription of this.#subscriptions) subscription.dispose();
  }
}
