import * as vscode from "vscode";
import { withoutIcons } from "../../plain-text";

/**
 * How long an answered prompt stays, unless the next one takes its place. A prompt that closes gives the focus back to
 * what had it before, which then gets the release of Enter. A walkthrough takes that for a press on its step, and a
 * moment later pulls the focus out of the next prompt.
 */
const LINGER_MS = 250;

const MORE_OPTIONS = { iconPath: new vscode.ThemeIcon("gear"), tooltip: "More Options" };

let openPrompts = 0;

/** What the "More Options" button of a prompt, which looks like a gear, leads to. */
export interface MoreOptionsMenu {
  /** A few words on the options that are set. It is empty if there are none. */
  readonly summary: string;
  /** Shows prompts of its own, and resolves when the user has left them. */
  edit(): Promise<void>;
}

export interface WithMoreOptions {
  /** Gives the prompt a gear, "More Options". */
  readonly more?: MoreOptionsMenu | undefined;
}

interface Showing<Answer> extends WithMoreOptions {
  readonly title: string;
  /** Puts the prompt's words in place. It is called again when the user comes back from the gear. */
  readonly describe: (withSummary: (words: string) => string) => void;
  /** Called at Enter, and with any button of the prompt's own. The prompt stays open if there is no answer. */
  readonly answer: (button?: vscode.QuickInputButton) => Answer | undefined;
}

/** Ends a command quietly: the user has dismissed a prompt. */
export function dismissed(): never {
  throw new vscode.CancellationError();
}

/** While this holds, whatever takes the focus takes the keyboard from a user who is typing an answer. */
export function isPromptOpen(): boolean {
  return openPrompts > 0;
}

/** Shows a prompt until the user answers or dismisses it, and then disposes of it. */
export async function untilAnswered<Answer>(
  input: vscode.InputBox | vscode.QuickPick<vscode.QuickPickItem>,
  { title, more, describe, answer }: Showing<Answer>,
): Promise<Answer> {
  input.title = withoutIcons(title);
  // A page or a terminal may take the focus by itself, which would end the command with no word and lose its answers.
  input.ignoreFocusOut = true;
  if (more) input.buttons = [MORE_OPTIONS];
  let state: "asking" | "inMoreOptions" | "over" = "asking";
  const show = (): void => {
    state = "asking";
    describe((words) => (more?.summary ? `${words} · ${more.summary}` : words));
    input.show();
  };

  openPrompts++;
  try {
    return await new Promise<Answer>((resolve, reject) => {
      const respond = (button?: vscode.QuickInputButton): void => {
        if (state !== "asking") return;
        if (button === MORE_OPTIONS) {
          // The gear's own prompts hide this one, which keeps what has been typed into it.
          state = "inMoreOptions";
          more?.edit().then(show, reject);
          return;
        }
        const given = answer(button);
        if (given !== undefined) resolve(given);
      };
      input.onDidAccept(() => respond());
      input.onDidTriggerButton(respond);
      input.onDidHide(() => {
        if (state === "asking") reject(new vscode.CancellationError());
      });
      show();
    });
  } finally {
    state = "over";
    openPrompts--;
    setTimeout(() => input.dispose(), LINGER_MS);
  }
}
