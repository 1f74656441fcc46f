import { Scrubber } from "../../base/secrets";
import { shortened } from "../../base/words";
import { fieldKey, type FieldPlace, type FieldSource } from "../../contracts/jobs/table";
import { brief } from "../snapshot";
import { textOf } from "./order";

export type Field = [key: string, value: unknown];

/** Spreads a value that has been masked over fields: an object has one for each of its leaves, and a list stays whole. */
export function fieldsOf(source: FieldSource, parameter: string, value: unknown): Field[] {
  const fields: Field[] = [];
  const add = (place: FieldPlace, item: unknown): void => {
    const entries = isRecord(item) ? Object.entries(item) : [];
    for (const [key, inner] of entries) add({ ...place, path: [...place.path, key] }, inner);
    if (entries.length === 0) fields.push([fieldKey(place), item]);
  };
  add({ source, parameter, path: [] }, value);
  return fields;
}

/** A field's value as text of at most `length` characters. An ellipsis stands wherever something is left out. */
export function shortTextOf(value: unknown, length: number): string {
  const isContainer = typeof value === "object" && value !== null && !(value instanceof Date);
  return isContainer ? brief(value, new Scrubber(), length) : shortened(textOf(value), length);
}

/** JSON has no NaN and no infinity, and `null` would say that there is no value. So these become text, at any depth. */
export function withSpelledNumbers(value: unknown): unknown {
  if (typeof value === "number") return Number.isFinite(value) ? value : String(value);
  if (Array.isArray(value) || value instanceof Float32Array || value instanceof Float64Array) {
    return Array.from(value as Iterable<unknown>, withSpelledNumbers);
  }
  if (!isRecord(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, withSpelledNumbers(item)]));
}

function isRecord(value: unknown): value is object {
  return typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype;
}
