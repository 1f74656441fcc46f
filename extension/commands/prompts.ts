import * as vscode from "vscode";
import type { Mismatch } from "../../runtime/code/check-arguments";
import { withoutIcons, withoutLinks } from "../plain-text";
import { dismissed, untilAnswered, type WithMoreOptions } from "./prompts/quick-input";
import { parseWholeNumber, wholeNumberAdvice } from "./prompts/whole-number";

export { dismissed };

const USE_ANYWAY = { iconPath: new vscode.ThemeIcon("check"), tooltip: "Use Anyway" };

interface Question extends WithMoreOptions {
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

interface NumberQuestion extends WithMoreOptions {
  readonly title: string;
  readonly prompt: string;
  readonly value: number | undefined;
  readonly most?: number;
}

/** Asks for a whole number of at least 1. */
export async function askWholeNumber({ value, most, ...question }: NumberQuestion): Promise<number> {
  const problemOf = (text: string): string | undefined =>
    parseWholeNumber(text, most) === undefined ? `${wholeNumberAdvice(most)}.` : undefined;
  return Number(await askText({ ...question, value: String(value ?? ""), problemOf }));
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
  { more }: WithMoreOptions = {},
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
