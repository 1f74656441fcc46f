import { compileFunction } from "node:vm";

export type RowMaker = (values: readonly unknown[]) => Record<string, unknown>;

const MAX_MAKERS = 64;
/** Compiled functions by their source. */
const makers = new Map<string, RowMaker>();

/**
 * Gives a function that makes a row with these columns from a list of values. The function is a compiled object literal.
 * Rows that are copies of a template would be several times slower to work on: in Node 20, adding a property to a spread
 * copy gives that row a hidden class of its own.
 */
export function rowMaker(names: readonly string[]): RowMaker {
  // Names come from users' files, so they enter the code only as string literals. A key "__proto__" would set the
  // row's prototype, unless it stands in brackets.
  const keyOf = (name: string): string => (name === "__proto__" ? '["__proto__"]' : JSON.stringify(name));
  const properties = names.map((name, index) => `${keyOf(name)}: values[${index}]`);
  const source = `return {${properties.join()}};`;
  const maker = makers.get(source) ?? (compileFunction(source, ["values"]) as RowMaker);
  if (makers.size === MAX_MAKERS) makers.clear();
  makers.set(source, maker);
  return maker;
}
