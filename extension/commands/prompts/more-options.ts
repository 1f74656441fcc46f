import * as vscode from "vscode";
import type { Option } from "../../../runtime/contracts/options/option-set";
import { askText, type Choice, choose } from "../prompts";
import { choicesOf, optionText, readOption, typingHint } from "./option-text";
import type { MoreOptionsMenu } from "./quick-input";

/** What is needed of an `OptionSet`. Its `check` is here only to give the values their type. */
interface EditableSet<Values> {
  readonly options: Readonly<Record<string, Option>>;
  check(given: object, what: string): Values;
}

/**
 * The options that a command has no prompt for. Each prompt that is given this as `more` shows a gear, from which the
 * user can edit any of them. An option that the user does not edit keeps the very value that it started with.
 *
 * @example
 * const more = new MoreOptions("Register Actor", actorOptions.omit("name"));
 * const name = await askText({ title, prompt, problemOf, more });
 * await registerActor(client, target, { ...more.values, name });
 */
export class MoreOptions<Values extends object = Record<string, unknown>> implements MoreOptionsMenu {
  readonly #title: string;
  #options: Readonly<Record<string, Option>>;
  #start: Readonly<Record<string, unknown>> = {};
  readonly #edits: Record<string, unknown> = {};

  constructor(title: string, set: EditableSet<Values>) {
    this.#title = `${title}: More Options`;
    this.#options = set.options;
  }

  /**
   * Gives the values that the thing has now. The edits that the user has made already stay. An edit of an object, such
   * as `env`, is laid over the object, since the user cannot have meant to remove keys that were never shown.
   */
  startFrom(values: object | undefined): void {
    this.#start = { ...values };
    for (const [name, edit] of Object.entries(this.#edits)) {
      const start = this.#start[name];
      if (isRecord(start) && isRecord(edit)) this.#edits[name] = { ...start, ...edit };
    }
  }

  /** From now on the option keeps its value, and is no longer offered. */
  settle(name: keyof Values): void {
    this.#options = Object.fromEntries(Object.entries(this.#options).filter(([other]) => other !== name));
  }

  /** The starting values with the user's edits laid over them. An option that the user has cleared is absent. */
  get values(): Partial<Values> {
    const entries = Object.entries({ ...this.#start, ...this.#edits });
    return Object.fromEntries(entries.filter(([, value]) => value !== undefined)) as Partial<Values>;
  }

  /** Only the user's edits. An option that the user has cleared is `undefined`. */
  get edits(): Partial<Values> {
    return { ...this.#edits } as Partial<Values>;
  }

  get summary(): string {
    const names = Object.keys(this.#options);
    const edited = names.filter((name) => name in this.#edits);
    const groups = {
      sets: edited.filter((name) => this.#edits[name] !== undefined),
      clears: edited.filter((name) => this.#edits[name] === undefined),
      keeps: names.filter((name) => !edited.includes(name) && this.#start[name] !== undefined),
    };
    return Object.entries(groups)
      .filter(([, group]) => group.length > 0)
      .map(([verb, group]) => `${verb} ${group.join(", ")}`)
      .join("; ");
  }

  async edit(): Promise<void> {
    // Escape goes back one step: from a value to the list, and from the list to the command's own prompt.
    for (;;) {
      const picked = await unlessDismissed(choose(this.#title, "Pick an option to change", this.#choices()));
      if (!picked) return;
      await unlessDismissed(this.#editOption(...picked));
    }
  }

  #valueOf(name: string): unknown {
    return name in this.#edits ? this.#edits[name] : this.#start[name];
  }

  #choices(): Choice<[string, Option] | undefined>[] {
    const choices = Object.entries(this.#options).map((value) => {
      const [name, option] = value;
      const description = optionText(option, this.#valueOf(name));
      return { label: name, description, detail: plainDescription(option), value };
    });
    return [
      { label: "Done", detail: "Go back to the question.", value: undefined },
      ...choices.filter(({ description }) => description !== ""),
      ...choices.filter(({ description }) => description === ""),
    ];
  }

  async #editOption(name: string, option: Option): Promise<void> {
    const current = this.#valueOf(name);
    const text = await askOption(`${this.#title}: ${name}`, name, option, current);
    const reading = readOption(name, option, text, current);
    if (reading.problem === undefined && reading.value !== current) this.#edits[name] = reading.value;
  }
}

function askOption(title: string, name: string, option: Option, current: unknown): Promise<string> {
  const problemOf = (text: string): string | undefined => readOption(name, option, text, current).problem;
  const value = optionText(option, current);
  const texts = choicesOf(option)?.map((choice) => optionText(option, choice));
  if (!texts) {
    const prompt = `${plainDescription(option)} ${typingHint(option)} An empty answer clears it.`;
    return askText({ title, prompt, value, problemOf });
  }
  const choices = [...texts, ""]
    .filter((text) => problemOf(text) === undefined)
    .map((text) => ({ label: text || "Not set", description: text === value ? "current" : "", value: text }));
  return choose(title, plainDescription(option), choices);
}

function isRecord(value: unknown): value is object {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** A description is written in Markdown, which a prompt does not draw. */
function plainDescription({ description }: Option): string {
  return description.replaceAll("`", "");
}

async function unlessDismissed<T>(answer: Promise<T>): Promise<T | undefined> {
  try {
    return await answer;
  } catch (error) {
    if (error instanceof vscode.CancellationError) return undefined;
    throw error;
  }
}
