import * as vscode from "vscode";
import { settlesWithin } from "../../runtime/base/deferred";
import { parseArguments } from "../../runtime/base/json-input";
import { looksSecret, Scrubber } from "../../runtime/base/secrets";
import type { Mismatch } from "../../runtime/code/check-arguments";
import type { ParameterList } from "../../runtime/code/members";
import { withoutIcons, withoutLinks } from "../plain-text";
import { dismissed, untilAnswered, type WithMore } from "./prompts/quick-input";

export { dismissed };

/** How long a task may take before it gets a notification with a Cancel button. */
const QUICK_TASK_MS = 2000;

const USE_ANYWAY = { iconPath: new vscode.ThemeIcon("check"), tooltip: "Use Anyway" };

interface Question extends WithMore {
  readonly title: string;
  readonly prompt: string;
  readonly value?: string;
  readonly valueSelection?: [number, number];
  readonly placeHolder?: string;
  /** What is wrong with the text, if anything. It is called at each keystroke. */
  readonly problemOf: (text: string) => string | undefined;
  /**
   * What is most likely wrong with a text that has no problem. The user may know better: a second Enter overrules a
   * doubt, and only a button overrules what is certain.
   */
  readonly mismatchOf?: (text: string) => Mismatch | undefined;
}

export function askText({ title, prompt, problemOf, mismatchOf, more, ...rest }: Question): Promise<string> {
  const box = vscode.window.createInputBox();
  const offered = rest.value ?? "";
  box.value = offered;
  box.valueSelection = rest.valueSelection;
  box.placeholder = rest.placeHolder;
  /** The text at which the user has pressed Enter once, in spite of a doubt. */
  let insisted: string | undefined;

  /** Shows what is wrong, and returns whether nothing is. */
  const validate = (): boolean => {
    const problem = problemOf(box.value);
    const mismatch = problem ? undefined : mismatchOf?.(box.value);
    if (problem) box.validationMessage = withoutLinks(problem);
    else box.validationMessage = mismatch && mismatchMessage(mismatch, insisted === box.value);
    // Setting the buttons redraws them, and a click on one that is being redrawn is lost.
    if (box.buttons.includes(USE_ANYWAY) !== Boolean(mismatch)) {
      box.buttons = mismatch ? [USE_ANYWAY, ...box.buttons] : box.buttons.filter((button) => button !== USE_ANYWAY);
    }
    return !problem && !mismatch;
  };
  box.onDidChangeValue(validate);
  // A message takes the place of the question, so a mismatch of the offered text is shown only at Enter.
  if (offered !== "" && problemOf(offered)) validate();

  return untilAnswered(box, {
    title,
    more,
    describe(withSummary) {
      box.prompt = withoutLinks(withSummary(prompt));
      if (box.value !== offered) box.valueSelection = [box.value.length, box.value.length];
    },
    answer(button) {
      const text = box.value;
      const isOverruled = button === USE_ANYWAY || (insisted === text && !mismatchOf?.(text)?.isCertain);
      insisted = text;
      return validate() || (isOverruled && !problemOf(text)) ? text : undefined;
    },
  });
}

function mismatchMessage({ text, isCertain }: Mismatch, hasInsisted: boolean): vscode.InputBoxValidationMessage {
  const { Error, Warning } = vscode.InputBoxValidationSeverity;
  const byEnter = hasInsisted ? "Press Enter again" : "Press Enter twice";
  const way = isCertain ? "Click ✓ above" : byEnter;
  return { message: withoutLinks(`${text} ${way} to go on anyway.`), severity: isCertain ? Error : Warning };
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
  parameters: ParameterList | undefined,
  { more, current }: ArgumentsQuestion = {},
): Promise<unknown[]> {
  // Arguments that the thing has now are not dropped unseen, even if its source no longer takes any.
  const hasCurrent = current !== undefined && current !== "[]";
  if (parameters?.length === 0 && !parameters.overloads && !hasCurrent) return [];
  // The parser is large, so it is loaded on first use and not while the extension starts.
  const { checkArguments } = await import("../../runtime/code/check-arguments");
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
    mismatchOf(typed) {
      const mismatch = parameters && checkArguments(parameters, parseArguments(typed) as unknown[]);
      return mismatch && { ...mismatch, text: `Arguments of ${signature}: ${mismatch.text}` };
    },
  });
  // The editor keeps its memory in a plain file, so nothing is kept if a parameter or a key looks like a secret's name,
  // or if a URL holds a password.
  const keys = text.match(/"[^"]*"(?=\s*:)/g) ?? [];
  const mayHoldSecret = [...(parameters ?? []), ...keys].some(looksSecret) || new Scrubber().scrub(text) !== text;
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
