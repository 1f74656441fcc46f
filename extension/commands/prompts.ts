import * as vscode from "vscode";
import { settlesWithin } from "../../runtime/base/deferred";
import { parseArguments } from "../../runtime/base/json-input";
import { looksSecret } from "../../runtime/base/secrets";
import { withoutIcons, withoutLinks } from "../plain-text";
import { dismissed, untilAnswered, type WithMore } from "./quick-input";

export { dismissed };

/** How long a task may take before it gets a notification with a Cancel button. */
const QUICK_TASK_MS = 2000;

interface Question extends WithMore {
  readonly title: string;
  readonly prompt: string;
  readonly value?: string;
  readonly valueSelection?: [number, number];
  readonly placeHolder?: string;
  /** What is wrong with the text, if anything. It is called at each keystroke. */
  readonly problemOf: (text: string) => string | undefined;
}

export function askText({ title, prompt, problemOf, more, ...rest }: Question): Promise<string> {
  const box = vscode.window.createInputBox();
  box.value = rest.value ?? "";
  box.valueSelection = rest.valueSelection;
  box.placeholder = rest.placeHolder;
  const validate = (): boolean => {
    const problem = problemOf(box.value);
    box.validationMessage = problem ? withoutLinks(problem) : undefined;
    return !problem;
  };
  box.onDidChangeValue(validate);
  if (box.value !== "") validate();
  return untilAnswered(box, {
    title,
    more,
    describe: (withSummary) => (box.prompt = withoutLinks(withSummary(prompt))),
    answer: () => (validate() ? box.value : undefined),
  });
}

interface ArgumentsQuestion extends WithMore {
  /** The JSON text to offer in place of the last answer. */
  readonly current?: string | undefined;
}

/** Asks for the arguments of `name`, unless it is known to take none. The last answer is offered again. */
export async function askArguments(
  { memory }: { readonly memory: vscode.Memento },
  title: string,
  name: string,
  parameters: readonly string[] | undefined,
  { more, current }: ArgumentsQuestion = {},
): Promise<unknown[]> {
  if (parameters?.length === 0) return [];
  const signature = `${name}(${parameters?.join(", ") ?? "…"})`;
  const memoryKey = `arguments of ${signature}`;
  const value = current ?? memory.get(memoryKey, "[]");
  const text = await askText({
    title,
    prompt: `Arguments of ${signature}, as a JSON array`,
    more,
    value,
    valueSelection: [1, value.length - 1],
    problemOf: (typed) => {
      const parsed = parseArguments(typed);
      return typeof parsed === "string" ? parsed : undefined;
    },
  });
  // The editor keeps its memory in a plain file, so nothing is kept if a parameter or a key looks like a secret's name.
  const keys = text.match(/"[^"]*"(?=\s*:)/g) ?? [];
  const mayHoldSecret = [...(parameters ?? []), ...keys].some(looksSecret);
  if (!mayHoldSecret) await memory.update(memoryKey, text.trim());
  return parseArguments(text) as unknown[];
}

export interface Choice<T> {
  readonly label: string;
  readonly description?: string | undefined;
  /** A second line. */
  readonly detail?: string | undefined;
  readonly value: T;
}

export async function choose<T>(
  title: string,
  placeHolder: string,
  choices: readonly Choice<T>[],
  { more }: WithMore = {},
): Promise<T> {
  const picker = vscode.window.createQuickPick<vscode.QuickPickItem & { readonly value: T }>();
  picker.matchOnDescription = true;
  const items = choices.map(({ label, description = "", detail, value }) => ({
    label: withoutIcons(label),
    description: withoutIcons(description),
    detail: detail && withoutIcons(detail),
    value,
  }));
  const chosen = await untilAnswered(picker, {
    title,
    more,
    describe(withSummary) {
      picker.placeholder = withSummary(placeHolder);
      picker.items = items;
    },
    answer: () => picker.selectedItems[0],
  });
  return chosen.value;
}

/** Returns only if the user presses the button called `action`. */
export async function confirm(question: string, detail: string, action: string): Promise<void> {
  const options = { modal: true, detail: withoutLinks(detail) };
  const pressed = await vscode.window.showWarningMessage(withoutLinks(question), options, action);
  if (pressed !== action) dismissed();
}

/** Shows that work is under way, in the status bar. */
export async function working<T>(title: string, task: () => Promise<T>): Promise<T> {
  return vscode.window.withProgress(
    { location: vscode.ProgressLocation.Window, title: withoutIcons(withoutLinks(title)) },
    task,
  );
}

/** Like `working`, but a task that takes a while gets a notification from which it can be cancelled. */
export async function cancellable<T>(title: string, task: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const controller = new AbortController();
  const outcome = task(controller.signal);
  if (await working(title, () => settlesWithin(outcome, QUICK_TASK_MS))) return outcome;
  const options = { location: vscode.ProgressLocation.Notification, title: withoutLinks(title), cancellable: true };
  return vscode.window.withProgress(options, (_progress, token) => {
    token.onCancellationRequested(() => controller.abort(new vscode.CancellationError()));
    return outcome;
  });
}

/** What runs is what is on disk, so edits are saved first, as they are before the editor's own Run and Debug. */
export async function saveEdits(): Promise<void> {
  await vscode.workspace.saveAll(false);
}
