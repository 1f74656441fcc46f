import { compileFunction } from "node:vm";

export type RowMaker = (values: readonly unknown[]) => Record<string, unknown>;

const MAX_MAKERS = 64;
const makers = new Map<string, RowMaker>();

/**
 * Makes rows with these columns, by way of an object literal. Adding a property to a spread copy of a template would
 * give that row a hidden class of its own in Node 20, which makes all later work on it several times slower.
 */
export function rowMaker(names: readonly string[]): RowMaker {
  // A name is only ever a string literal. In brackets, even "__proto__" is a plain property.
  const keyOf = (name: string): string => (name === "__proto__" ? '["__proto__"]' : JSON.stringify(name));
  const source = `return {${names.map((name, index) => `${keyOf(name)}: values[${index}]`).join()}};`;
  const maker = makers.get(source) ?? (compileFunction(source, ["values"]) as RowMaker);
  if (makers.size === MAX_MAKERS) makers.clear();
  makers.set(source, maker);
  return maker;
}
