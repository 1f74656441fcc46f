import * as z from "zod/mini";
import { parseJsonInput } from "../../../runtime/base/json-input";
import { inspect } from "../../../runtime/contracts/options/check";
import type { Option } from "../../../runtime/contracts/options/option-set";
import { type Reading, StandIns } from "./stand-ins";

// How the value of an option is shown as text, and how it is read from what the user types.

/** The value as the user would type it, with stand-ins for secrets and for what JSON cannot carry. */
export function optionText(option: Option, value: unknown): string {
  if (value === undefined) return "";
  const shown = new StandIns().show(value);
  return typeof shown === "string" && isText(option) ? shown : JSON.stringify(shown);
}

/**
 * Reads and checks the text that the user has made of the `current` value's. The value of an option that has been
 * cleared is `undefined`.
 */
export function readOption(name: string, option: Option, text: string, current: unknown): Reading {
  // An empty answer is checked too, since the option may be required.
  const typed = text.trim() === "" ? { value: undefined } : parse(option, text);
  if (typed.problem !== undefined) return typed;
  const standIns = new StandIns();
  const isUnchanged = JSON.stringify(standIns.show(current)) === JSON.stringify(typed.value);
  const restored = isUnchanged ? { value: current } : standIns.restore(typed.value);
  if (restored.problem !== undefined) return restored;
  const { value } = restored;
  const { problems } = inspect(z.object({ [name]: option.schema }), { [name]: value });
  const [first] = problems ?? [];
  return first ? { problem: `${first.text.charAt(0).toUpperCase()}${first.text.slice(1)}.` } : { value };
}

/** Every value of an option that has only a few, as a boolean has. */
export function choicesOf(option: Option): readonly unknown[] | undefined {
  const definition = definitionOf(option);
  if (definition.type === "boolean") return [true, false];
  return definition.type === "enum" ? Object.values(definition.entries) : undefined;
}

/** A sentence on how to type the option's value. */
export function typingHint(option: Option): string {
  const definition = definitionOf(option);
  if (definition.type === "object") {
    return `Type a JSON object with any of ${Object.keys(definition.shape).join(", ")}.`;
  }
  if (definition.type === "record") return 'Type a JSON object, such as {"name": …}.';
  if (definition.type === "string") return "Type it without quotes.";
  return definition.type === "number" ? "Type a number." : "Type it as JSON.";
}

function definitionOf({ schema }: Option): z.core.$ZodTypes["_zod"]["def"] {
  let definition = (schema as unknown as z.core.$ZodTypes)._zod.def;
  while (definition.type === "optional") definition = (definition.innerType as z.core.$ZodTypes)._zod.def;
  return definition;
}

function isText(option: Option): boolean {
  const { type } = definitionOf(option);
  return type === "string" || type === "enum";
}

function parse(option: Option, text: string): Reading {
  if (isText(option)) return { value: text };
  const parsed = parseJsonInput(text);
  if (!parsed.problem) return { value: parsed.value };
  // The option's own check says best what is wrong with a word, and it may accept one, as `numReplicas` does `auto`.
  const { type } = definitionOf(option);
  const takesWord = (type === "union" || type === "custom") && /^\w[\w-]*$/.test(text.trim());
  if (type === "number" || takesWord) return { value: text.trim() };
  return { problem: `This is not valid JSON at column ${parsed.problem.column}: ${parsed.problem.text}.` };
}
