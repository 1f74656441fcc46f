import * as z from "zod/mini";
import { KEPT, parseJsonInput } from "../../../runtime/base/json-input";
import { looksSecret, MASK, Scrubber } from "../../../runtime/base/secrets";
import { inspect } from "../../../runtime/contracts/options/check";
import type { Option } from "../../../runtime/contracts/options/option-set";

// How the value of an option is shown as text, and how it is read from what the user types.

/** `undefined` is the value of an option that has been cleared. */
export type Reading = { readonly value: unknown; readonly problem?: undefined } | { readonly problem: string };

/** The value as the user would type it, with stand-ins for secrets and for what JSON cannot carry. */
export function optionText(option: Option, value: unknown): string {
  if (value === undefined) return "";
  const shown = withStandIns(value);
  return typeof shown === "string" && isText(option) ? shown : JSON.stringify(shown);
}

/** Reads and checks typed text. A stand-in that is still in its place means that part of the `current` value. */
export function readOption(name: string, option: Option, text: string, current: unknown): Reading {
  // An empty answer is checked too, since the option may be required.
  const typed = text.trim() === "" ? { value: undefined } : parse(option, text);
  if (typed.problem !== undefined) return typed;
  const value = withOriginals(typed.value, current, withStandIns(current));
  if (countStandIns(value) > countStandIns(current)) {
    return { problem: `${MASK} and ${KEPT} stand for a value only where they were. Type the whole value there.` };
  }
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
  if (type === "number" || (type === "union" && /^\w+$/.test(text.trim()))) return { value: text.trim() };
  return { problem: `This is not valid JSON at column ${parsed.problem.column}: ${parsed.problem.text}.` };
}

function withStandIns(value: unknown, parents: readonly unknown[] = []): unknown {
  // A password in a URL is a secret under any name.
  if (typeof value === "string") return new Scrubber().scrub(value);
  if (value === null || typeof value === "boolean" || Number.isFinite(value)) return value;
  if (!isContainer(value) || parents.includes(value)) return KEPT;
  return mapParts(value, (part, key) => (looksSecret(key) ? MASK : withStandIns(part, [...parents, value])));
}

/** Takes from `original` each part that the user has left as it was `shown`. */
function withOriginals(typed: unknown, original: unknown, shown: unknown): unknown {
  if (original !== undefined && JSON.stringify(typed) === JSON.stringify(shown)) return original;
  if (!isContainer(typed) || !isContainer(original) || !isContainer(shown)) return typed;
  return mapParts(typed, (part, key) => withOriginals(part, original[key], shown[key]));
}

function countStandIns(value: unknown, parents: readonly unknown[] = []): number {
  if (typeof value === "string") return value === KEPT || value.includes(MASK) ? 1 : 0;
  if (!isContainer(value) || parents.includes(value)) return 0;
  return Object.values(value).reduce((sum: number, part) => sum + countStandIns(part, [...parents, value]), 0);
}

/** An array or a plain object. */
function isContainer(value: unknown): value is Record<string, unknown> {
  if (typeof value !== "object" || value === null) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  return Array.isArray(value) || prototype === Object.prototype || prototype === null;
}

function mapParts(container: Record<string, unknown>, change: (part: unknown, key: string) => unknown): unknown {
  if (Array.isArray(container)) return Array.from(container, (part, index) => change(part, String(index)));
  return Object.fromEntries(Object.entries(container).map(([key, part]) => [key, change(part, key)]));
}
