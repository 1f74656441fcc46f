// What `troupe.json` declares may hold placeholders. A record in memory has their values, like any other record, and beside
// those `unresolved`: the keys of its declaration that hold a placeholder, as the file wrote them. Nothing else in a
// record is ever resolved. `store/placeholder-values.ts` takes the values out as records are written, and puts in those
// of the runtime's environment as they are read.
import { isDeepStrictEqual } from "node:util";
import * as z from "zod/mini";
import { RUNTIME_VARIABLES_ADVICE } from "../code/config-file";
import { troupeError } from "../contracts/errors/errors";
import type { Inspection } from "../contracts/options/check";
import { option, type OptionSet, optionSet } from "../contracts/options/option-set";
import { escapePlaceholders, holdsPlaceholder, inspectResolved, stringsIn } from "../contracts/placeholders";
import { decodeArguments } from "../contracts/values/decode-arguments";
import { encodeArguments } from "../contracts/values/encode-arguments";

export type Unresolved = Readonly<Record<string, unknown>>;

/** The options of a deployment, an actor or a batcher, without those of its class. */
export interface Given<Options> {
  readonly given: Options;
  readonly unresolved?: Unresolved | undefined;
}

export interface GivenWithArguments<Options> extends Given<Options> {
  /** The constructor's arguments, encoded, in base 64. */
  readonly args: string;
}

/** New values for some keys of a declaration. */
export type Values<Options> = Partial<Options> & { readonly args?: unknown[] };

type AnyOptionSet = Pick<OptionSet, "declaration" | "options">;

/**
 * These say which code has been frozen and whose state is kept, so they change only with a deploy. So does `ingress`, which
 * is not listed because it is a key of the application, and no record keeps those but `route`.
 */
const KEYS_FIXED_BY_DEPLOY = ["target", "version", "files", "namespace"];
/** These take the user's own data, and so may hold secrets. */
const DATA_KEYS = ["args", "env", "userConfig"];

/** The `unresolved` of a record, from its declaration as `troupe.json` has it. */
export function unresolvedOf(written: object = {}): Unresolved | undefined {
  const entries = Object.entries(written).filter(
    ([key, value]) => !KEYS_FIXED_BY_DEPLOY.includes(key) && holdsPlaceholder(value),
  );
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

/** The user's own data as the file wrote it. It takes the place of the values wherever a record is stored or shown. */
export function writtenDataOf<Options>({ unresolved = {} }: Given<Options>): Values<Options> {
  return Object.fromEntries(Object.entries(unresolved).filter(([key]) => DATA_KEYS.includes(key))) as Values<Options>;
}

/** The values that the runtime's environment gives, or nothing if it does not give all of them. See `variablesError`. */
export function valuesOf<Options extends object>(
  set: AnyOptionSet,
  record: Given<Options>,
): Values<Options> | undefined {
  const { unresolved } = record;
  const data = unresolved && inspectRecord(set, record).data;
  return data && (Object.fromEntries(Object.keys(unresolved).map((key) => [key, data[key]])) as Values<Options>);
}

/** Why nothing may be started from the record, if a variable is missing or wrong in the runtime's environment. */
export function variablesError(set: AnyOptionSet, record: Given<object>): Error | undefined {
  const problems = record.unresolved && inspectRecord(set, record).problems;
  if (!problems) return undefined;
  const sentences = new Set(problems.map(({ text }) => `${text}.`));
  return troupeError("INVALID_CONFIG", [...sentences, RUNTIME_VARIABLES_ADVICE].join(" "));
}

/**
 * Gives `edited` the placeholders of `before` in whatever the edit has left alone, and their values. Text that the edit
 * has brought is never taken for a placeholder. Throws if a variable is missing or wrong.
 */
export function keepingPlaceholders<Options extends object>(
  set: AnyOptionSet,
  before: GivenWithArguments<Options> | undefined,
  edited: GivenWithArguments<Options>,
): GivenWithArguments<Options> {
  if (!before?.unresolved) return edited;
  const oldValues = declarationOf(before);
  const newValues = declarationOf(edited);
  const rewritten = Object.entries(before.unresolved).map(([key, written]): [string, unknown] => [
    key,
    rewrite(newValues[key], oldValues[key], written, new Set(stringsIn(written))),
  ]);
  const record = { given: edited.given, unresolved: unresolvedOf(Object.fromEntries(rewritten)) };
  const error = variablesError(set, record);
  if (error) throw error;
  const { args, ...options } = valuesOf(set, record) ?? {};
  const given = { ...edited.given, ...options };
  return { args: args ? encodeArguments(args) : edited.args, given, unresolved: record.unresolved };
}

/**
 * The `unresolved` that `earlier` gets by taking the placeholders of `later`, wherever its own data has plain text in the
 * same place. Nothing if there is no such place, or if the result could not be resolved.
 */
export function takingPlaceholders(
  set: AnyOptionSet,
  earlier: GivenWithArguments<object>,
  later: Given<object>,
): Unresolved | undefined {
  const taken: Record<string, unknown> = {};
  for (const [key, laterWritten] of Object.entries(writtenDataOf(later))) {
    const written = earlier.unresolved?.[key] ?? rewrite(declarationOf(earlier)[key], undefined, undefined, new Set());
    const merged = takePlaceholders(written, laterWritten);
    if (!isDeepStrictEqual(merged, written)) taken[key] = merged;
  }
  if (Object.keys(taken).length === 0) return undefined;
  const unresolved = { ...earlier.unresolved, ...taken };
  return variablesError(set, { given: earlier.given, unresolved }) ? undefined : unresolved;
}

function inspectRecord(set: AnyOptionSet, { given, unresolved = {} }: Given<object>): Inspection<Unresolved> {
  const args = option(z.array(z.json()), "");
  const { schema } = optionSet({ extends: [set], options: { args }, rule: set.declaration.rule });
  // An option that only another release knows plays no part.
  const known = Object.entries(given).filter(([key]) => Object.hasOwn(set.options, key));
  return inspectResolved(schema, unresolved, process.env, Object.fromEntries(known));
}

function declarationOf({ given, args }: GivenWithArguments<object>): Unresolved {
  return { ...given, args: decodeArguments(args, undefined) };
}

/**
 * An edited value as `troupe.json` would write it. A part is unchanged if it has its old value, or if it is one of the
 * texts of the file that the user was `shown`, wherever that has moved.
 */
function rewrite(edited: unknown, old: unknown, written: unknown, shown: ReadonlySet<string>): unknown {
  if (isDeepStrictEqual(edited, old)) return written;
  if (typeof edited === "string") return shown.has(edited) ? edited : escapePlaceholders(edited);
  return mapChildren(edited, (child, key) => rewrite(child, childOf(old, key), childOf(written, key), shown));
}

function takePlaceholders(written: unknown, later: unknown): unknown {
  if (typeof written !== "string") {
    return mapChildren(written, (child, key) => takePlaceholders(child, childOf(later, key)));
  }
  return typeof later === "string" && holdsPlaceholder(later) && !holdsPlaceholder(written) ? later : written;
}

/** Anything but an array or a plain object is given back as it is. */
function mapChildren(parent: unknown, change: (child: unknown, key: string | number) => unknown): unknown {
  if (Array.isArray(parent)) return parent.map(change);
  if (!isPlainObject(parent)) return parent;
  return Object.fromEntries(Object.entries(parent).map(([key, child]) => [key, change(child, key)]));
}

/** Zod has this check too, but using `z.core` as a value would bundle all of Zod, which is 600 KB more to load. */
function isPlainObject(value: unknown): value is object {
  if (typeof value !== "object" || value === null) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === Object.prototype || prototype === null;
}

function childOf(parent: unknown, key: string | number): unknown {
  return typeof parent === "object" && parent !== null ? Reflect.get(parent, key) : undefined;
}
