import { types } from "node:util";
import type { SchemaElement } from "hyparquet-writer";
import { standIn } from "../stand-ins";

/**
 * The type of all the values seen in one column, or in one place within a column. The shape of whole rows is an object
 * whose fields are the columns. A shape is plain JSON, and the journal of a write stores it, so its names must stay.
 */
export type ColumnShape = Leaf | { readonly items: ColumnShape } | { readonly fields: Field[] };

export type Field = [name: string, shape: ColumnShape];

type Leaf = keyof typeof LEAVES;

const STRING = { type: "BYTE_ARRAY", converted_type: "UTF8", logical_type: { type: "STRING" } } as const;
/** The shapes of single values, each with the Parquet type that it is written as. */
const LEAVES = {
  /** No value has been seen yet. */
  null: STRING,
  text: STRING,
  boolean: { type: "BOOLEAN" },
  int32: { type: "INT32" },
  /** Numbers that are whole, and too large for 32 bits. */
  whole: { type: "DOUBLE" },
  float32: { type: "FLOAT" },
  number: { type: "DOUBLE" },
  /** Big integers that fit both `signed` and `unsigned`. */
  bigint: { type: "INT64" },
  /** Big integers of which some need all 64 bits. There is no logical type, as pyarrow refuses the one that the library writes. */
  unsigned: { type: "INT64", converted_type: "UINT_64" },
  /** Big integers of which some are below zero. */
  signed: { type: "INT64" },
  date: {
    type: "INT64",
    converted_type: "TIMESTAMP_MILLIS",
    logical_type: { type: "TIMESTAMP", isAdjustedToUTC: true, unit: "MILLIS" },
  },
  bytes: { type: "BYTE_ARRAY" },
} as const satisfies Record<string, Omit<SchemaElement, "name">>;

/** In each list, a type holds the values of all the types before it. */
const WIDENINGS: Leaf[][] = [
  ["int32", "whole", "number"],
  ["float32", "number"],
  ["int32", "whole", "bigint", "signed"],
  ["bigint", "unsigned"],
];

const MAX_DEPTH = 100;

/** The fields of an object's shape. Any other shape has none. */
export function fieldsOf(shape: ColumnShape): Field[] {
  return hasFields(shape) ? shape.fields : [];
}

/**
 * The shape that holds the values of `shape` and also `value`. Throws if there is none, naming the column by `path`.
 * This runs for every value that is written, so it changes the fields of `shape` in place.
 */
export function widened(shape: ColumnShape, value: unknown, path: string, depth = 0): ColumnShape {
  if (value === null || value === undefined) return shape;
  const leaf = leafOf(value, path);
  if (leaf) return leaf === shape ? shape : merged(shape, leaf, path);
  if (depth > MAX_DEPTH) throw new RangeError("it refers to itself");

  if (value instanceof Float32Array) return merged(shape, { items: "float32" }, path);
  if (value instanceof Float64Array) return merged(shape, { items: "number" }, path);
  if (isList(value)) {
    let { items } = merged(shape, { items: "null" }, path) as { items: ColumnShape };
    for (const item of value) items = widened(items, item, `${path}[]`, depth + 1);
    return { items };
  }

  const objectShape = hasFields(shape) ? shape : merged(shape, { fields: [] }, path);
  const fields = fieldsOf(objectShape);
  entriesOf(value).forEach(([name, item], index) => {
    // Rows mostly have their columns in one order, which saves the search.
    const field = fields[index]?.[0] === name ? fields[index] : findOrAddField(fields, name);
    field[1] = widened(field[1], item, fieldPath(path, name), depth + 1);
  });
  return objectShape;
}

/** The shape that holds the values of both shapes. Throws a `TypeError` if there is none. */
export function merged(earlier: ColumnShape, later: ColumnShape, path: string): ColumnShape {
  if (earlier === "null") return later;
  if (later === "null" || later === earlier) return earlier;
  if (typeof earlier === "string" && typeof later === "string") {
    const wider = widerLeaf(earlier, later);
    if (wider) return wider;
  }
  if (hasItems(earlier) && hasItems(later)) return { items: merged(earlier.items, later.items, `${path}[]`) };
  if (hasFields(earlier) && hasFields(later)) {
    const fields = earlier.fields.map((field): Field => [...field]);
    for (const [name, shape] of later.fields) {
      const field = findOrAddField(fields, name);
      field[1] = merged(field[1], shape, fieldPath(path, name));
    }
    return { fields };
  }
  throw new TypeError(
    `"${path}" holds ${wordFor(later)} here and ${wordFor(earlier)} above, and a Parquet column has one type`,
  );
}

function widerLeaf(a: Leaf, b: Leaf): Leaf | undefined {
  const widening = WIDENINGS.find((leaves) => leaves.includes(a) && leaves.includes(b));
  if (widening) return widening.findLast((leaf) => leaf === a || leaf === b);
  // A whole number and a 32-bit float do not hold each other, but a double holds both.
  return [a, b].every((leaf) => ["int32", "whole", "float32"].includes(leaf)) ? "number" : undefined;
}

/** The Parquet schema of one column. Every element is optional, as in a file that pyarrow writes. */
export function schemaOf(name: string, shape: ColumnShape): SchemaElement[] {
  const element = { name, repetition_type: "OPTIONAL" } as const;
  if (typeof shape === "string") return [{ ...element, ...LEAVES[shape] }];
  if ("items" in shape) {
    const list = { converted_type: "LIST", logical_type: { type: "LIST" }, num_children: 1 } as const;
    return [
      { ...element, ...list },
      { name: "list", repetition_type: "REPEATED", num_children: 1 },
      ...schemaOf("element", shape.items),
    ];
  }
  // Parquet has no group without fields.
  if (shape.fields.length === 0) return schemaOf(name, "null");
  return [{ ...element, num_children: shape.fields.length }, ...shape.fields.flatMap((field) => schemaOf(...field))];
}

/** The value as the library takes it for a column of this shape. */
export function conformed(value: unknown, shape: ColumnShape): unknown {
  if (value === null || value === undefined || (types.isDate(value) && Number.isNaN(value.getTime()))) return null;
  if (typeof shape === "string") {
    return typeof value === "number" && LEAVES[shape].type === "INT64" ? BigInt(value) : standIn(value);
  }
  if ("items" in shape) return Array.from(value as Iterable<unknown>, (item) => conformed(item, shape.items));
  if (shape.fields.length === 0) return null;
  const values = new Map(entriesOf(value));
  return Object.fromEntries(shape.fields.map(([name, inner]) => [name, conformed(values.get(name), inner)]));
}

/** The shape of a single value, or `undefined` for a list or an object. */
function leafOf(given: unknown, path: string): Leaf | undefined {
  const value = standIn(given);
  if (typeof value === "string") return "text";
  if (typeof value === "number") {
    if (Object.is(value | 0, value)) return "int32";
    return Number.isSafeInteger(value) ? "whole" : "number";
  }
  if (typeof value === "boolean") return "boolean";
  if (typeof value === "bigint") {
    if (BigInt.asIntN(64, value) === value) return value < 0n ? "signed" : "bigint";
    if (BigInt.asUintN(64, value) === value) return "unsigned";
    throw new RangeError(`"${path}" holds an integer of more than 64 bits`);
  }
  if (typeof value !== "object" || value instanceof Promise) {
    throw new TypeError(`"${path}" holds a ${value instanceof Promise ? "promise" : typeof value}`);
  }
  if (types.isDate(value)) return "date";
  return types.isUint8Array(value) ? "bytes" : undefined;
}

function hasItems(shape: ColumnShape): shape is { readonly items: ColumnShape } {
  return typeof shape === "object" && "items" in shape;
}

function hasFields(shape: ColumnShape): shape is { readonly fields: Field[] } {
  return typeof shape === "object" && "fields" in shape;
}

function isList(value: unknown): value is Iterable<unknown> {
  return Array.isArray(value) || types.isTypedArray(value) || types.isSet(value);
}

function entriesOf(value: object): [string, unknown][] {
  return types.isMap(value) ? [...value].map(([key, item]) => [String(key), item]) : Object.entries(value);
}

function findOrAddField(fields: Field[], name: string): Field {
  const found = fields.find(([other]) => other === name);
  if (found) return found;
  const added: Field = [name, "null"];
  fields.push(added);
  return added;
}

function fieldPath(path: string, name: string): string {
  return path ? `${path}.${name}` : name;
}

function wordFor(shape: ColumnShape): string {
  if (typeof shape === "object") return "items" in shape ? "a list" : "an object";
  const words: Partial<Record<Leaf, string>> = {
    text: "text",
    bytes: "bytes",
    boolean: "a boolean",
    date: "a date",
    bigint: "a bigint",
    signed: "a negative bigint",
    unsigned: "a bigint of 64 bits",
  };
  return words[shape] ?? "a number";
}
