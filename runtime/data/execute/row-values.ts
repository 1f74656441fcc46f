import { types } from "node:util";
import { checkedColumns, type Column } from "../batching/blocks";
import { rowMaker } from "../batching/row-maker";
import { asRecord } from "../formats/output-format";

/** Rows as an object of columns. A column of nothing but numbers is a `Float64Array`, and a missing value is `null`. */
export function toColumns(rows: readonly unknown[]): Record<string, Column> {
  const records = rows.map(asRecord);
  const names = new Set<string>();
  for (const record of records) for (const name of Object.keys(record)) names.add(name);
  const columnOf = (name: string): Column => {
    const values = records.map((record) => (Object.hasOwn(record, name) ? (record[name] ?? null) : null));
    return values.every((value) => typeof value === "number") ? Float64Array.from(values) : values;
  };
  return Object.fromEntries([...names].map((name) => [name, columnOf(name)]));
}

export function fromColumns(block: Record<string, unknown>): unknown[] {
  const makeRow = rowMaker(Object.keys(block));
  const columns = checkedColumns(block);
  return Array.from({ length: columns[0]?.length ?? 0 }, (_, index) => makeRow(columns.map((column) => column[index])));
}

const MAX_DEPTH = 8;

/** A copy of the plain data in a value. A function may change its row before it throws, and must not get that row again. */
export function spareCopy(value: unknown, levels = MAX_DEPTH, copies?: Map<object, unknown>): unknown {
  if (typeof value !== "object" || value === null || levels === 0) return value;
  if (copies?.has(value)) return copies.get(value);
  if (Object.getPrototypeOf(value) === Object.prototype) {
    const copy: Record<string, unknown> = { ...value };
    let known = copies;
    for (const key in copy) {
      if (typeof copy[key] !== "object" || copy[key] === null || levels === 1) continue;
      // Only what holds other objects can be part of a cycle, so flat rows need no map.
      known = (known ?? new Map<object, unknown>()).set(value, copy);
      copy[key] = spareCopy(copy[key], levels - 1, known);
    }
    return copy;
  }
  if (Array.isArray(value)) {
    const copy: unknown[] = [];
    const known = (copies ?? new Map<object, unknown>()).set(value, copy);
    for (const item of value) copy.push(spareCopy(item, levels - 1, known));
    return copy;
  }
  if (Buffer.isBuffer(value)) return Buffer.from(value);
  return types.isTypedArray(value) ? value.slice() : types.isDate(value) ? new Date(value) : value;
}

/** A cell is a view of its block's whole text, which a few rows that are kept would otherwise hold in memory. */
export function detachText(row: unknown): void {
  if (typeof row !== "object" || row === null || Object.getPrototypeOf(row) !== Object.prototype) return;
  for (const [key, value] of Object.entries(row)) {
    if (typeof value === "string") Reflect.set(row, key, ` ${value}`.slice(1));
  }
}

const SAMPLES = 16;

/** About how much memory a value takes. Of a long array, only some items are looked at. */
export function approximateBytes(value: unknown, depth = 0): number {
  if (typeof value === "string") return 24 + value.length;
  if (typeof value !== "object" || value === null || depth > MAX_DEPTH / 2) return 16;
  if (ArrayBuffer.isView(value) || types.isAnyArrayBuffer(value)) return 100 + value.byteLength;
  const items: unknown[] = Array.isArray(value)
    ? value
    : types.isMap(value) || types.isSet(value)
      ? [...value]
      : Object.values(value);
  const step = Array.isArray(value) || items.length > 100 ? Math.max(1, items.length / SAMPLES) : 1;
  let bytes = 0;
  for (let index = 0; index < items.length; index += step) {
    bytes += step * approximateBytes(items[Math.floor(index)], depth + 1);
  }
  return 32 + bytes;
}
