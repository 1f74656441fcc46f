import { basename } from "node:path";
import { inspect } from "node:util";
import * as vscode from "vscode";
import { messageOf } from "../runtime/base/thrown";
import { shortened } from "../runtime/base/words";
import { type SourceLocation, TroupeError } from "../runtime/contracts/errors/errors";
import { editorUriOf } from "./editor-uri";
import { withoutLinks } from "./plain-text";
import { SettingError } from "./setting-error";
import { usersLocationOf } from "./users-location";

const MAX_MESSAGE_LENGTH = 600;
const MAX_VALUE_LENGTH = 200;

/** A notification's buttons, by title. */
export type Actions = Record<string, () => unknown>;

/** Tells the user what came of a command. Everything that it shows is also in the output channel, in full. */
export class Notifier {
  constructor(private readonly log: vscode.LogOutputChannel) {}

  info(message: string, actions: Actions = {}): void {
    this.log.info(message);
    this.#show(vscode.window.showInformationMessage, message, actions);
  }

  warn(message: string, actions: Actions = {}): void {
    this.log.warn(message);
    this.#show(vscode.window.showWarningMessage, message, actions);
  }

  /** Shows something that user code returned. */
  value(subject: string, value: unknown, actions: Actions = {}): void {
    this.log.info(`${subject} returned ${inspect(value, { depth: 10, maxArrayLength: 1000 })}`);
    const brief = inspect(value, { breakLength: Infinity, compact: true, depth: 4 });
    const more: Actions = brief.length > MAX_VALUE_LENGTH ? { "Show All": () => this.log.show(true) } : {};
    const message = `${subject} returned ${shortened(brief, MAX_VALUE_LENGTH)}`;
    this.#show(vscode.window.showInformationMessage, message, { ...more, ...actions });
  }

  /** Says nothing if the user has only dismissed a prompt. */
  failure(error: unknown, actions: Actions = {}): void {
    if (error instanceof vscode.CancellationError) return;
    const isOurs = error instanceof TroupeError;
    const message = isOurs || !(error instanceof Error) ? messageOf(error) : `${error.name}: ${error.message}`;
    const thrown = isOurs ? error.cause : error;
    this.log.error(thrown instanceof Error ? `${message}\n${thrown.stack ?? ""}` : message);

    const location = usersLocationOf(error, vscode.env.appRoot);
    const offered: Actions = {};
    if (location) offered[`Open ${basename(location.file)}:${location.line}`] = () => openLocation(location);
    if (error instanceof SettingError) {
      offered["Open Setting"] = () => vscode.commands.executeCommand("workbench.action.openSettings", error.setting);
    }
    this.#show(vscode.window.showErrorMessage, message, {
      ...offered,
      "Show Log": () => this.log.show(true),
      ...actions,
    });
  }

  #show(
    show: (message: string, ...titles: string[]) => Thenable<string | undefined>,
    message: string,
    actions: Actions,
  ): void {
    const chosen = show(withoutLinks(shortened(message, MAX_MESSAGE_LENGTH)), ...Object.keys(actions));
    Promise.resolve(chosen)
      .then((title) => title && actions[title]?.())
      .catch((error: unknown) => this.failure(error));
  }
}

export async function openLocation({ file, line, column }: SourceLocation): Promise<void> {
  const position = new vscode.Position(Math.max(0, line - 1), Math.max(0, column - 1));
  await vscode.window.showTextDocument(editorUriOf(file), { selection: new vscode.Range(position, position) });
}

export function linkTo({ file, line, column }: SourceLocation): vscode.Uri {
  return editorUriOf(file).with({ fragment: `${line},${column}` });
}
