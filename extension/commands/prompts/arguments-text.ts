import { parseArguments } from "../../../runtime/base/json-input";
import { looksSecret, Scrubber } from "../../../runtime/base/secrets";
import { MAX_SHOWN_LENGTH, type Reading, type StandIns } from "./stand-ins";

// How arguments are shown as text, and how they are read from what the user types. The `parameters` are as written in
// the source. There are none if the source does not parse.

/** A JSON array. */
export function argumentsText(args: readonly unknown[], parameters: readonly string[], standIns: StandIns): string {
  const texts = Array.from(args, (value, index) => {
    const name = nameAt(index, parameters);
    const text = JSON.stringify(isUnnamedText(value, name) ? standIns.mask(value) : standIns.show(value, name));
    return text.length > MAX_SHOWN_LENGTH ? JSON.stringify(standIns.keep("long value", value)) : text;
  });
  return `[${texts.join(", ")}]`;
}

/** `standIns` are those of the text that the user was offered, if that came from `argumentsText`. */
export function readArguments(text: string, standIns?: StandIns): Reading<unknown[]> {
  const typed = parseArguments(text);
  if (typeof typed === "string") return { problem: typed };
  return standIns ? (standIns.restore(typed) as Reading<unknown[]>) : { value: typed };
}

/** Goes by the names of the parameters and of the keys, and looks for a password in a URL. */
export function mayHoldSecret(text: string, parameters: readonly string[]): boolean {
  const keys = text.match(/"[^"]*"(?=\s*:)/g) ?? [];
  if ([...parameters, ...keys].some(looksSecret) || new Scrubber().scrub(text) !== text) return true;
  const typed = parseArguments(text);
  return Array.isArray(typed) && typed.some((value, index) => isUnnamedText(value, nameAt(index, parameters)));
}

/** Nothing tells whether such a text is a secret, so it is taken for one. */
function isUnnamedText(value: unknown, name: string | undefined): boolean {
  return name === undefined && (typeof value === "string" || (Array.isArray(value) && value.some(isText)));
}

function isText(value: unknown): boolean {
  return typeof value === "string";
}

function nameAt(index: number, parameters: readonly string[]): string | undefined {
  const parameter = parameters[index] ?? parameters.find((text) => text.startsWith("..."));
  // This is all that is known of a constructor which is inherited from a package.
  return parameter === "...args" ? undefined : parameter?.split(/[:=]/)[0];
}
