import fc from "fast-check";
import type { StorageKey } from "../../../../runtime/contracts/actors/storage";

// The order of keys as the docs state it, written without the encoding.

export function compareKeys(a: StorageKey, b: StorageKey): number {
  const rankOf = (key: StorageKey) => ["number", "string", "object"].indexOf(typeof key);
  if (typeof a !== typeof b) return rankOf(a) - rankOf(b);
  if (typeof a === "number") return a === b ? 0 : a < (b as number) ? -1 : 1;
  const partsOf = (key: any): StorageKey[] => (typeof key === "string" ? [...key].map((c) => c.codePointAt(0)!) : key);
  const left = partsOf(a);
  const right = partsOf(b);
  for (const [index, part] of left.slice(0, right.length).entries()) {
    const order = compareKeys(part, right[index]!);
    if (order !== 0) return order;
  }
  return left.length - right.length;
}

export function hasPrefix(key: any, prefix: any): boolean {
  if (typeof key !== typeof prefix) return false;
  const parts = [...key];
  return [...prefix].every((part, index) => parts[index] === part);
}

export function keysOf(part: fc.Arbitrary<string | number>): fc.Arbitrary<StorageKey> {
  return fc.oneof(part, fc.array(part, { minLength: 1, maxLength: 3 }));
}
