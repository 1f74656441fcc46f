import * as z from "zod/mini";
import { check } from "./check";

/**
 * A group of options, declared once. From the declaration come the check, the defaults, the JSON Schema of
 * `troupe.json`, and, through `npm run generate`, the public interface in `types.ts` and the table in the docs.
 *
 * @example
 * const greetingOptions = optionSet({
 *   name: "GreetingOptions",
 *   options: { times: option(wholeNumber(1), "How often to greet.", { default: 1 }) },
 * });
 * const { times } = greetingOptions.withDefaults(greetingOptions.check(given, "options of greet()"));
 */
export class OptionSet<Fields extends Options = Options> {
  readonly schema: z.ZodMiniObject<ShapeOf<Fields>, z.core.$strict>;
  readonly defaults: DefaultsOf<Fields>;

  /** `options` are all of the set's options, the inherited ones included. */
  constructor(
    readonly declaration: Declaration,
    readonly options: Fields,
  ) {
    const entries = Object.entries(options);
    const shape = Object.fromEntries(entries.map(([key, { schema }]) => [key, schema]));
    const defaults = Object.fromEntries(entries.map(([key, each]) => [key, each.default]));
    this.schema = z.strictObject(shape as ShapeOf<Fields>);
    if (declaration.rule) this.schema = this.schema.check(declaration.rule as z.core.$ZodCheck<unknown>);
    if (declaration.name) typeNames.set(this.schema, declaration.name);
    this.defaults = withoutUndefined(defaults) as DefaultsOf<Fields>;
  }

  /**
   * Refuses unknown and wrong options, naming each, and returns those that are set. `what` says where they came from,
   * as in "options of read()". It adds no defaults, because the caller may still lay these options over others.
   *
   * Only the argument's own properties count, so `isFast && { maxBatchSize: 64 }` may stand for no options.
   */
  check(given: object | null | undefined, what: string): ValuesOf<Fields> {
    if (given === null || given === undefined) return this.checkReceived(given, what);
    const set = withoutUndefined(given);
    check(this.schema, set, what);
    // Zod's own result has the keys in another order, and their order is part of the hashes in a partial output.
    return set as ValuesOf<Fields>;
  }

  /** Like `check`, for options that have come from another process, which must be an object. */
  checkReceived(given: unknown, what: string): ValuesOf<Fields> {
    return check(this.schema, given, what);
  }

  /** The options, with the default in place of each one that is not set. */
  withDefaults<Given extends Partial<ValuesOf<Fields>>>(given: Given | undefined): Given & DefaultsOf<Fields> {
    return { ...this.defaults, ...withoutUndefined(given ?? {}) } as Given & DefaultsOf<Fields>;
  }

  /** Of a wider group of options, the ones that belong to this set. */
  select(given: ValuesOf<Fields>): ValuesOf<Fields> {
    const own = Object.entries(given).filter(([key]) => Object.hasOwn(this.options, key));
    return Object.fromEntries(own) as ValuesOf<Fields>;
  }

  /** The same set without some options, for another set to extend. */
  omit<Key extends keyof Fields & string>(...keys: Key[]): OptionSet<Omit<Fields, Key>> {
    const kept = Object.entries(this.options).filter(([key]) => !keys.includes(key as Key));
    return this.#derive(`Omit<${this.#name}, ${unionOf(keys)}>`, kept);
  }

  /** The same set with only some options, for another set to extend. */
  pick<Key extends keyof Fields & string>(...keys: Key[]): OptionSet<Pick<Fields, Key>> {
    const kept = Object.entries(this.options).filter(([key]) => keys.includes(key as Key));
    return this.#derive(`Pick<${this.#name}, ${unionOf(keys)}>`, kept);
  }

  /** The same set with nothing required, for another set to extend. */
  partial(): OptionSet<{
    [Key in keyof Fields]: Option<z.ZodMiniOptional<Fields[Key]["schema"]>, Fields[Key]["default"]>;
  }> {
    const optional = Object.entries(this.options).map(([key, each]): [string, Option] => [
      key,
      { ...each, schema: z.optional(each.schema) },
    ]);
    return this.#derive(`Partial<${this.#name}>`, optional);
  }

  get #name(): string {
    return this.declaration.name ?? "object";
  }

  #derive<Derived extends Options>(name: string, options: [string, Option][]): OptionSet<Derived> {
    return new OptionSet({ name, options: {} }, Object.fromEntries(options) as Derived);
  }
}

export function optionSet<Own extends Options, const Bases extends readonly Base[] = []>(
  declaration: Declaration<Own, Bases>,
): OptionSet<Merged<InheritedFrom<Bases>, Own>> {
  const inherited = (declaration.extends ?? []).flatMap((base) => Object.entries(base.options));
  const options = { ...Object.fromEntries(inherited), ...declaration.options };
  return new OptionSet(declaration, options as Merged<InheritedFrom<Bases>, Own>);
}

/** An option that may be left out. */
export function option<Schema extends z.ZodMiniType>(
  schema: Schema,
  description: string,
  fallback: { readonly default: z.output<Schema>; readonly note?: string },
): Option<z.ZodMiniOptional<Schema>, z.output<Schema>>;
export function option<Schema extends z.ZodMiniType>(
  schema: Schema,
  description: string,
  fallback?: { readonly note: string },
): Option<z.ZodMiniOptional<Schema>, undefined>;
export function option(schema: z.ZodMiniType, description: string, fallback: Fallback = {}): Option {
  const optional = z.optional(schema);
  const text = `${description} ${describeDefault(fallback)}`.trim();
  descriptions.add(optional, { description: text });
  return { schema: optional, description: text, default: fallback.default };
}

/** An option that must be given. */
export function required<Schema extends z.ZodMiniType>(schema: Schema, description: string): Option<Schema, undefined> {
  const described = schema.clone();
  descriptions.add(described, { description });
  return { schema: described, description, default: undefined };
}

/** Says how `types.ts` is to write the type of a schema, where that does not follow from the schema itself. */
export function typed<Schema extends z.ZodMiniType>(typeName: string, schema: Schema): Schema {
  typeNames.set(schema, typeName);
  return schema;
}

/** What the JSON Schema says of each option. Zod's global registry is shared with the user's own copy of Zod. */
export const descriptions = z.registry<{ description: string }>();

export const typeNames = new WeakMap<z.core.$ZodType, string>();

export interface Declaration<Own extends Options = Options, Bases = readonly Base[]> {
  /** The name of the set's interface in `types.ts`. A set without a name has no interface. */
  readonly name?: string;
  readonly description?: string;
  readonly extends?: Bases;
  readonly options: Own;
  /** A check that concerns several options together, as `z.superRefine` makes it. It is not inherited. */
  readonly rule?: z.core.$ZodCheck;
}

export interface Option<Schema extends z.ZodMiniType = z.ZodMiniType, Default = unknown> {
  readonly schema: Schema;
  /** Whole sentences, the last of which gives the default. */
  readonly description: string;
  readonly default: Default;
}

/** What a set needs to know of a set that it extends. */
type Base = Pick<OptionSet, "declaration" | "options">;

/** What holds when an option is left out. */
interface Fallback {
  readonly default?: unknown;
  /** Words that follow the default, or that stand in for a default which has to be worked out. */
  readonly note?: string;
}

type Options = Readonly<Record<string, Option>>;
type ShapeOf<Fields extends Options> = { -readonly [Key in keyof Fields]: Fields[Key]["schema"] };
type ValuesOf<Fields extends Options> = z.output<z.ZodMiniObject<ShapeOf<Fields>, z.core.$strict>>;
type DefaultsOf<Fields extends Options> = {
  -readonly [Key in keyof Fields as undefined extends Fields[Key]["default"] ? never : Key]: Fields[Key]["default"];
};
type Merged<Earlier, Later> = Omit<Earlier, keyof Later> & Later;
type InheritedFrom<Bases> = Bases extends readonly [{ options: infer First extends Options }, ...infer Rest]
  ? Merged<First, InheritedFrom<Rest>>
  : unknown;

function describeDefault({ default: value, note }: Fallback): string {
  const parts = [value === undefined ? undefined : formatDefault(value), note].filter((part) => part !== undefined);
  return parts.length === 0 ? "" : `Default: ${parts.join(", ")}.`;
}

function formatDefault(value: unknown): string {
  if (typeof value === "string") return `\`"${value}"\``;
  // Four digits may be a port, which takes no separator. `toLocaleString` would load ICU, at a cost of 15 ms to each start.
  const isLong = typeof value === "number" && value >= 10_000;
  return isLong ? String(value).replace(/\B(?=(\d{3})+$)/g, ",") : String(value);
}

function unionOf(keys: readonly string[]): string {
  return keys.map((key) => `"${key}"`).join(" | ");
}

function withoutUndefined(object: object): object {
  return Object.fromEntries(Object.entries(object).filter(([, value]) => value !== undefined));
}
