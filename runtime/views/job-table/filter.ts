import type { Case } from "../../contracts/jobs/table";
import { type Column, describeUnknownColumn, findColumn, valueIn } from "./columns";
import { type Comparable, comparableOf, compare, textOf } from "./order";

type RowTest = (row: Case) => boolean;

/** The test that a filter stands for, or a sentence on what is wrong with the filter. */
export type ParsedFilter = { readonly matches: RowTest } | { readonly problem: string };

const TOKEN = /"[^"]*"|'[^']*'|[<>=!]*[<>=]|(?:[^\s,<>=!]|!(?!=))+/g;
const OPERATOR = /^[<>=!]*[<>=]$/;
const EXAMPLE = 'Write words to look for, or comparisons such as "loss < 0.3", with <, <=, >, >=, = or !=.';

const OPERATORS: Readonly<Record<string, (value: Comparable, wanted: Comparable) => boolean>> = {
  "<": (value, wanted) => haveOrder(value, wanted) && compare(value, wanted) < 0,
  "<=": (value, wanted) => haveOrder(value, wanted) && compare(value, wanted) <= 0,
  ">": (value, wanted) => haveOrder(value, wanted) && compare(value, wanted) > 0,
  ">=": (value, wanted) => haveOrder(value, wanted) && compare(value, wanted) >= 0,
  "=": areEqual,
  "==": areEqual,
  "!=": (value, wanted) => !areEqual(value, wanted),
};

/**
 * A filter is a list of terms, all of which a row must meet. A term is a comparison, such as `loss < 0.3`, or a word that
 * some cell must contain. Spaces, commas or "and" stand between terms, and quotes keep a name or a text together.
 */
export function parseFilter(text: string, columns: readonly Column[]): ParsedFilter {
  const tokens: string[] = text.match(TOKEN) ?? [];
  const tests: RowTest[] = [];
  for (let word = tokens.shift(); word !== undefined; word = tokens.shift()) {
    if (OPERATOR.test(word)) return { problem: `"${word}" needs a column before it. ${EXAMPLE}` };
    if (OPERATOR.test(tokens[0] ?? "")) {
      const comparison = parseComparison(columns, word, tokens.shift() ?? "", tokens.shift());
      if ("problem" in comparison) return comparison;
      tests.push(comparison.matches);
    } else if (/^(or|\|\|)$/i.test(word)) {
      return {
        problem: `A filter has no "${word}": a row must meet all of its terms. To look for the word, quote it.`,
      };
    } else if (!/^(and|&&)$/i.test(word)) {
      const wanted = unquoted(word).toLowerCase();
      tests.push((row) => searchedTexts(row).some((each) => each.toLowerCase().includes(wanted)));
    }
  }
  return { matches: (row) => tests.every((test) => test(row)) };
}

function parseComparison(
  columns: readonly Column[],
  name: string,
  operator: string,
  operand: string | undefined,
): ParsedFilter {
  const column = findColumn(columns, unquoted(name));
  if (!column) return { problem: describeUnknownColumn(columns, unquoted(name)) };
  const holds = OPERATORS[operator];
  if (!holds) return { problem: `There is no comparison "${operator}". ${EXAMPLE}` };
  if (operand === undefined || OPERATOR.test(operand)) {
    return { problem: `"${name} ${operator}" needs a value after it. ${EXAMPLE}` };
  }
  const wanted = comparableOf(operand === "null" ? null : unquoted(operand));
  return { matches: (row) => holds(comparableOf(valueIn(row, column)), wanted) };
}

function haveOrder(a: Comparable, b: Comparable): boolean {
  return a.kind === b.kind && (a.kind === "number" || a.kind === "text");
}

/** Case is ignored, so that `state = failed` finds `FAILED`. */
function areEqual(a: Comparable, b: Comparable): boolean {
  if (a.kind === "text" && b.kind === "text") return a.text.toLowerCase() === b.text.toLowerCase();
  return a.kind === b.kind && compare(a, b) === 0;
}

function searchedTexts({ id, state, error, fields }: Case): string[] {
  return [id, state, error, ...Object.values(fields).map(textOf)];
}

function unquoted(token: string): string {
  return /^(["']).*\1$/s.test(token) ? token.slice(1, -1) : token;
}
