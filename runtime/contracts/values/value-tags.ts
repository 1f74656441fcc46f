/**
 * The first byte of each encoded value. These numbers are part of the stored formats: add to them, but never change one.
 */
export const Tag = {
  undefined: 0,
  null: 1,
  false: 2,
  true: 3,
  natural: 4,
  float: 5,
  bigint: 6,
  string: 7,
  /** An object met earlier in the same message, by its position among the message's objects. */
  seen: 8,
  object: 9,
  array: 10,
  /** An array with holes or named properties. */
  irregularArray: 11,
  map: 12,
  set: 13,
  date: 14,
  regExp: 15,
  boxed: 16,
  error: 17,
  url: 18,
  arrayBuffer: 19,
  view: 20,
  handle: 21,
  urlSearchParams: 22,
} as const;

/** The kinds of view on bytes, by the number that follows `Tag.view`. */
export const VIEW_KINDS = [
  "Buffer",
  "DataView",
  "Uint8Array",
  "Uint8ClampedArray",
  "Int8Array",
  "Uint16Array",
  "Int16Array",
  "Uint32Array",
  "Int32Array",
  "Float32Array",
  "Float64Array",
  "BigUint64Array",
  "BigInt64Array",
  "Float16Array",
] as const;
