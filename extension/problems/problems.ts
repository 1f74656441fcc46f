import * as vscode from "vscode";
import { messageOf } from "../../runtime/base/thrown";
import { locationOf } from "../../runtime/contracts/errors/stack";
import type { RuntimeMonitor } from "../runtime-monitor";

/** What a command tries to deploy. */
export type Attempted =
  | { readonly kind: "config" }
  | { readonly kind: "application"; readonly name: string }
  | { readonly kind: "actor"; readonly name: string; readonly namespace?: string | undefined };

/** Troupe's entries in the Problems panel. */
export class Problems implements vscode.Disposable {
  readonly #diagnostics = vscode.languages.createDiagnosticCollection("Troupe");
  readonly #refusals = new Map<string, unknown>();

  /** Runs `attempt` and passes its outcome on. A refusal is shown in the panel, and a success clears the last one. */
  async track<T>(monitor: RuntimeMonitor, attempted: Attempted, attempt: () => Promise<T>): Promise<T> {
    const key = JSON.stringify([monitor.root, attempted]);
    try {
      const result = await attempt();
      this.#refusals.delete(key);
      return result;
    } catch (error) {
      this.#refusals.set(key, error);
      throw error;
    } finally {
      this.#show();
    }
  }

  dispose(): void {
    this.#diagnostics.dispose();
  }

  #show(): void {
    const entries = [...this.#refusals.values()].flatMap((error): [vscode.Uri, vscode.Diagnostic[]][] => {
      const location = locationOf(error);
      if (!location) return [];
      const position = new vscode.Position(location.line - 1, location.column - 1);
      const diagnostic = new vscode.Diagnostic(new vscode.Range(position, position), messageOf(error));
      return [[vscode.Uri.file(location.file), [diagnostic]]];
    });
    this.#diagnostics.clear();
    this.#diagnostics.set(entries);
  }
}
