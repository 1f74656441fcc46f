import * as vscode from "vscode";
import { withoutIcons } from "../plain-text";

/** What the gear of a prompt leads to. */
export interface Gear {
  /** A few words on the options that are set. It is empty if there are none. */
  readonly summary: string;
  /** Shows prompts of its own, and resolves when the user has left them. */
  edit(): Promise<void>;
}

export interface WithMore {
  /** Gives the prompt a gear, "More Options". */
  readonly more?: Gear | undefined;
}

interface Showing<Answer> extends WithMore {
  readonly title: string;
  /** Puts the prompt's words in place. It is called again when the user comes back from the gear. */
  readonly describe: (withSummary: (words: string) => string) => void;
  /** Called at Enter. The prompt stays open if there is no answer. */
  readonly answer: () => Answer | undefined;
}

/** Ends a command quietly: the user has dismissed a prompt. */
export function dismissed(): never {
  throw new vscode.CancellationError();
}

/** Shows a prompt until the user answers or dismisses it, and then disposes of it. Every prompt is shown through this. */
export async function untilAnswered<Answer>(
  input: vscode.InputBox | vscode.QuickPick<vscode.QuickPickItem>,
  { title, more, describe, answer }: Showing<Answer>,
): Promise<Answer> {
  input.title = withoutIcons(title);
  // A page or a terminal may take the focus by itself, which would end the command with no word and lose its answers.
  input.ignoreFocusOut = true;
  if (more) input.buttons = [{ iconPath: new vscode.ThemeIcon("gear"), tooltip: "More Options" }];
  const show = (): void => {
    describe((words) => (more?.summary ? `${words} · ${more.summary}` : words));
    input.show();
  };

  try {
    return await new Promise<Answer>((resolve, reject) => {
      // The gear's own prompts hide this one, which keeps what has been typed into it.
      let isInGear = false;
      input.onDidAccept(() => {
        const given = answer();
        if (given !== undefined) resolve(given);
      });
      input.onDidHide(() => {
        if (!isInGear) reject(new vscode.CancellationError());
      });
      input.onDidTriggerButton(() => {
        if (isInGear) return;
        isInGear = true;
        more?.edit().then(() => {
          isInGear = false;
          show();
        }, reject);
      });
      show();
    });
  } finally {
    input.dispose();
  }
}
