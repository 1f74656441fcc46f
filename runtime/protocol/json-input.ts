import { type ParseError, parseTree, printParseErrorCode } from "jsonc-parser";

export interface JsonProblem {
  /** From 1. */
  readonly line: number;
  readonly column: number;
  readonly text: string;
}

export type Parsed<T> = { readonly value: T; readonly problem?: undefined } | { readonly problem: JsonProblem };

/** Parses strict JSON. Node's own errors often do not say where the fault is, so a second parser finds that out. */
export function parseJsonInput(text: string): Parsed<unknown> {
  try {
    return { value: JSON.parse(text) };
  } catch {
    const errors: ParseError[] = [];
    parseTree(text, errors, { disallowComments: true });
    const [first] = errors;
    const before = text.slice(0, first?.offset ?? 0).split(/\r\n?|\n/);
    const words = first ? printParseErrorCode(first.error).replace(/\B[A-Z]/g, " $&") : "invalid character";
    return { problem: { line: before.length, column: (before.at(-1)?.length ?? 0) + 1, text: words.toLowerCase() } };
  }
}

/** Reads arguments that a person typed as a JSON array, or says in a sentence what is wrong with them. */
export function parseArguments(text: string): unknown[] | string {
  if (text.trim() === "") return [];
  const parsed = parseJsonInput(text);
  const example = `Write a JSON array with text in double quotes, such as [1, "two", {"three": 3}].`;
  if (parsed.problem)
    return `This is not valid JSON: ${parsed.problem.text} at column ${parsed.problem.column}. ${example}`;
  return Array.isArray(parsed.value) ? (parsed.value as unknown[]) : `The arguments must be in brackets. ${example}`;
}
