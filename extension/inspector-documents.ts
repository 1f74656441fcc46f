import { inspect } from "node:util";
import * as vscode from "vscode";
import { actorFacts } from "../runtime/protocol/format";
import type { ActorInfo } from "../runtime/protocol/status";
import type { Inspection } from "../runtime/protocol/system-methods";

const SCHEME = "troupe-actor";

/** Shows what is inside an actor as a read-only document. Showing the same actor again refreshes it. */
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
    const uri = vscode.Uri.from({ scheme: SCHEME, path: `/${title.replace(/[\\/]/g, "_")}`, query: actor.id });
    const facts = [
      title,
      `as of ${new Date().toLocaleTimeString()}`,
      "",
      ...actorFacts(actor, inside).map((fact) => fact.join(": ")),
    ];
    const state = inside && inspect(inside.state, { depth: 20, maxArrayLength: 10_000, maxStringLength: 100_000 });
    this.#texts.set(uri.toString(), [facts.join("\n"), ...(state ? [`state = ${state}`] : [])].join("\n\n") + "\n");
    this.#changed.fire(uri);
    await vscode.window.showTextDocument(uri, { preview: true });
  }

  provideTextDocumentContent(uri: vscode.Uri): string {
    return this.#texts.get(uri.toString()) ?? 'Run "Troupe: Inspect Actor" to look again.\n';
  }

  dispose(): void {
    for (const subscription of this.#subscriptions) subscription.dispose();
  }
}
