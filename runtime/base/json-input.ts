import { type ParseErrorCode, printParseErrorCode, visit } from "jsonc-parser";

/** In text that a person edits, "[masked]" stands in for a secret, and "[kept Map 2]" for a value beyond JSON. */
export function isStandIn(value: unknown): boolean {
  return typeof value === "string" && /^\[(kept|masked)( .+)?\]$/.test(value);
}

export interface JsonProblem {
  /** Lines and columns count from 1. */
  readonly line: number;
  readonly column: number;
  readonly text: string;
}

export type Parsed<T> = { readonly value: T; readonly problem?: undefined } | { readonly problem: JsonProblem };

/** Parses strict JSON. Node's own errors often do not say where the fault is, so a second parser finds that out. */
export function parseJsonInput(text: string): Parsed<unknown> {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    return { problem: firstSyntaxProblem(text) };
  }
  const problem = /\d{16}/.test(text) ? roundedInteger(text) : undefined;
  return problem ? { problem } : { value };
}

/** The parser builds nothing and is stopped at the first fault, so that a huge text takes no more memory. */
function firstSyntaxProblem(text: string): JsonProblem {
  let problem: JsonProblem = { line: 1, column: 1, text: "invalid character" };
  const onError = (error: ParseErrorCode, offset: number): never => {
    const words = printParseErrorCode(error).replace(/\B[A-Z]/g, " $&");
    problem = problemAt(text, offset, words.toLowerCase());
    throw new SyntaxError(problem.text);
  };
  try {
    visit(text, { onError }, { disallowComments: true });
  } catch (error) {
    // The parser calls itself for each level.
    if (error instanceof RangeError) return { ...problem, text: "too many levels of nesting" };
  }
  return problem;
}

export function problemAt(source: string, offset: number, text: string): JsonProblem {
  const before = source.slice(0, offset).split(/\r\n?|\n/);
  return { line: before.length, column: (before.at(-1)?.length ?? 0) + 1, text };
}

/** Finds an integer that JavaScript cannot hold exactly. A long id written as a number would silently become another id. */
function roundedInteger(text: string): JsonProblem | undefined {
  const stringsAndNumbers = text.matchAll(/"(?:[^"\\]|\\.)*"|[-+.\deE]+/g);
  for (const match of stringsAndNumbers) {
    const token = match[0];
    if (!/^-?\d{16,300}$/.test(token)) continue;
    const isExact = BigInt(token) === BigInt(Number(token)) || token === String(Number(token));
    if (isExact) continue;
    return problemAt(text, match.index, `the number ${token} would be rounded; put it in double quotes`);
  }
  return undefined;
}

/** Reads arguments that a person typed as a JSON array, or says in a sentence what is wrong with them. */
export function parseArguments(text: string): unknown[] | string {
  if (text.trim() === "") return [];
  const parsed = parseJsonInput(text);
  const example = `Write a JSON array with text in double quotes, such as [1, "two", {"three": 3}].`;
  if (parsed.problem) {
    return `This is not valid JSON at column ${parsed.problem.column}: ${parsed.problem.text}. ${example}`;
  }
  return Array.isArray(parsed.value) ? (parsed.value as unknown[]) : `The arguments must be in brackets. ${example}`;
}
