import { types } from "node:util";
import { checkedColumns, type Column } from "../batching/blocks";
import { rowMaker } from "../batching/row-maker";
import { asRecord } from "../formats/format-writer";

const MAX_COPY_DEPTH = 8;
const MAX_MEASURE_DEPTH = 4;
/** How many items of a long collection are measured. */
const SAMPLES = 16;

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

/**
 * Copies the plain data in a value, to a depth of `levels`. A function may change its row before it throws, so a retry
 * and the failure log need a copy from before the call. `copies` has the objects copied so far, which ends cycles.
 */
export function spareCopy(value: unknown, levels = MAX_COPY_DEPTH, copies?: Map<object, unknown>): unknown {
  if (typeof value !== "object" || value === null || levels === 0) return value;
  if (copies?.has(value)) return copies.get(value);
  if (Object.getPrototypeOf(value) === Object.prototype) {
    const copy: Record<string, unknown> = { ...value };
    let known = copies;
    for (const key in copy) {
      if (typeof copy[key] !== "object" || copy[key] === null || levels === 1) continue;
      // Only what holds other objects can be part of a cycle, so flat rows need no map.
      known ??= new Map<object, unknown>();
      known.set(value, copy);
      copy[key] = spareCopy(copy[key], levels - 1, known);
    }
    return copy;
  }
  if (Array.isArray(value)) {
    const copy: unknown[] = [];
    const known = copies ?? new Map<object, unknown>();
    known.set(value, copy);
    for (const item of value) copy.push(spareCopy(item, levels - 1, known));
    return copy;
  }
  if (Buffer.isBuffer(value)) return Buffer.from(value);
  if (types.isTypedArray(value)) return value.slice();
  return types.isDate(value) ? new Date(value) : value;
}

/**
 * Gives a row's strings memory of their own. In V8 a cell is a view of its block's whole text, so a few rows that are
 * kept would hold all of that text in memory. Joining a string to another and slicing the result copies its characters.
 */
export function detachText(row: unknown): void {
  if (typeof row !== "object" || row === null || Object.getPrototypeOf(row) !== Object.prototype) return;
  for (const [key, value] of Object.entries(row)) {
    if (typeof value === "string") Reflect.set(row, key, ` ${value}`.slice(1));
  }
}

/** About how much memory a value takes. Of a long array, only some items are looked at. */
export function approximateBytes(value: unknown, depth = 0): number {
  if (typeof value === "string") return 24 + value.length;
  if (typeof value !== "object" || value === null || depth > MAX_MEASURE_DEPTH) return 16;
  if (ArrayBuffer.isView(value) || types.isAnyArrayBuffer(value)) return 100 + value.byteLength;
  const items = itemsOf(value);
  const stride = Array.isArray(value) || items.length > 100 ? Math.max(1, items.length / SAMPLES) : 1;
  let bytes = 0;
  for (let index = 0; index < items.length; index += stride) {
    bytes += stride * approximateBytes(items[Math.floor(index)], depth + 1);
  }
  return 32 + bytes;
}

function itemsOf(value: object): unknown[] {
  if (Array.isArray(value)) return value;
  return types.isMap(value) || types.isSet(value) ? [...value] : Object.values(value);
}
