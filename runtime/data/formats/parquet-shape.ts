import { types } from "node:util";
import type { SchemaElement } from "hyparquet-writer";
import { standIn } from "./stand-ins";

/** The type of all the values seen in one place. It is plain JSON, as it is stored with each block of a write. */
export type Shape = Leaf | { readonly items: Shape } | { readonly fields: [name: string, shape: Shape][] };

type Leaf = keyof typeof LEAVES;

const STRING = { type: "BYTE_ARRAY", converted_type: "UTF8", logical_type: { type: "STRING" } } as const;
const LEAVES = {
  null: STRING,
  text: STRING,
  boolean: { type: "BOOLEAN" },
  int32: { type: "INT32" },
  /** Numbers that are whole, and too large for 32 bits. */
  whole: { type: "DOUBLE" },
  float32: { type: "FLOAT" },
  number: { type: "DOUBLE" },
  bigint: { type: "INT64" },
  /** Big integers of which some need all 64 bits. The library writes the newer, logical type so that pyarrow refuses it. */
  unsigned: {
    type: "INT64",
    converted_type: "UINT_64",
  },
  /** Big integers of which some are below zero. */
  signed: { type: "INT64" },
  date: {
    type: "INT64",
    converted_type: "TIMESTAMP_MILLIS",
    logical_type: { type: "TIMESTAMP", isAdjustedToUTC: true, unit: "MILLIS" },
  },
  bytes: { type: "BYTE_ARRAY" },
} as const satisfies Record<string, Omit<SchemaElement, "name">>;

/** In each list, a type holds the values of all that come before it. */
const WIDENINGS: Leaf[][] = [
  ["int32", "whole", "number"],
  ["float32", "number"],
  ["int32", "whole", "bigint", "signed"],
  ["bigint", "unsigned"],
];

/** The shape that holds both `shape` and `value`. It may change `shape`, and throws if there is none. */
export function widened(shape: Shape, value: unknown, path: string, depth = 0): Shape {
  if (value === null || value === undefined) return shape;
  const leaf = leafOf(value, path);
  if (leaf) return leaf === shape ? shape : merged(shape, leaf, path);
  if (depth > 100) throw new RangeError("it refers to itself");
  if (isList(value)) {
    let { items } = merged(
      shape,
      { items: value instanceof Float32Array ? "float32" : value instanceof Float64Array ? "number" : "null" },
      path,
    ) as { items: Shape };
    if (!(value instanceof Float32Array || value instanceof Float64Array)) {
      for (const item of value) items = widened(items, item, `${path}[]`, depth + 1);
    }
    return { items };
  }
  const { fields } = (typeof shape === "object" && "fields" in shape ? shape : merged(shape, { fields: [] }, path)) as {
    fields: [string, Shape][];
  };
  entriesOf(value).forEach(([name, item], index) => {
    const field = fields[index]?.[0] === name ? fields[index] : fieldNamed(fields, name);
    field[1] = widened(field[1], item, path ? `${path}.${name}` : name, depth + 1);
  });
  return typeof shape === "object" ? shape : { fields };
}

export function merged(a: Shape, b: Shape, path: string): Shape {
  if (a === "null" || b === "null" || a === b) return a === "null" ? b : a;
  if (typeof a === "string" && typeof b === "string") {
    const wider = WIDENINGS.find((list) => list.includes(a) && list.includes(b))?.findLast(
      (leaf) => leaf === a || leaf === b,
    );
    if (wider) return wider;
    if ([a, b].every((leaf) => ["int32", "whole", "float32"].includes(leaf))) return "number";
  } else if (typeof a === "object" && typeof b === "object") {
    if ("items" in a && "items" in b) return { items: merged(a.items, b.items, `${path}[]`) };
    if ("fields" in a && "fields" in b) {
      const fields = a.fields.map(([name, shape]): [string, Shape] => [name, shape]);
      for (const [name, shape] of b.fields) {
        const field = fieldNamed(fields, name);
        field[1] = merged(field[1], shape, path ? `${path}.${name}` : name);
      }
      return { fields };
    }
  }
  throw new TypeError(`"${path}" holds ${wordFor(b)} here and ${wordFor(a)} above, and a Parquet column has one type`);
}

/** Everything is optional, as in a file that pyarrow writes. */
export function schemaOf(name: string, shape: Shape): SchemaElement[] {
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
  if (shape.fields.length === 0) return schemaOf(name, "null");
  return [{ ...element, num_children: shape.fields.length }, ...shape.fields.flatMap((field) => schemaOf(...field))];
}

/** The value as the writer takes it for a column of this shape. */
export function conformed(value: unknown, shape: Shape): unknown {
  if (value === null || value === undefined || (types.isDate(value) && Number.isNaN(value.getTime()))) return null;
  if (typeof shape === "string") {
    return typeof value === "number" && LEAVES[shape].type === "INT64" ? BigInt(value) : standIn(value);
  }
  if ("items" in shape) return Array.from(value as Iterable<unknown>, (item) => conformed(item, shape.items));
  const values = new Map(entriesOf(value));
  return shape.fields.length === 0
    ? null
    : Object.fromEntries(shape.fields.map(([name, inner]) => [name, conformed(values.get(name), inner)]));
}

function leafOf(given: unknown, path: string): Leaf | undefined {
  const value = standIn(given);
  if (typeof value === "string") return "text";
  if (typeof value === "number") {
    return Object.is(value | 0, value) ? "int32" : Number.isSafeInteger(value) ? "whole" : "number";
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
  return types.isDate(value) ? "date" : types.isUint8Array(value) ? "bytes" : undefined;
}

function isList(value: unknown): value is Iterable<unknown> {
  return Array.isArray(value) || types.isTypedArray(value) || types.isSet(value);
}

function entriesOf(value: object): [string, unknown][] {
  return types.isMap(value) ? [...value].map(([key, item]) => [String(key), item]) : Object.entries(value);
}

function fieldNamed(fields: [string, Shape][], name: string): [string, Shape] {
  return fields.find(([other]) => other === name) ?? (fields[fields.length] = [name, "null"]);
}

function wordFor(shape: Shape): string {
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
