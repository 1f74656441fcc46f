import type * as z from "zod/mini";
import englishLocale from "zod/v4/locales/en.js";
import { unknownOption } from "../../base/nearest";
import { troupeError } from "../errors/errors";
import { MAX_OPTION_DEPTH } from "../limits";

/** One fault in checked data. */
export interface OptionProblem {
  /** The keys that lead to the faulty value. */
  readonly path: PropertyKey[];
  /** Part of a sentence, such as `"retries" must be a whole number of at least 0`. */
  readonly text: string;
}

export type Inspection<Data> = { data: Data; problems?: undefined } | { data?: undefined; problems: OptionProblem[] };

/** Checks outside data, and names each offending key when refusing it. `what` says where the data came from. */
export function check<Schema extends z.ZodMiniType>(schema: Schema, value: unknown, what: string): z.output<Schema> {
  const { data, problems } = inspect(schema, value);
  if (!problems) return data;
  // Several checks of one value may share a message.
  const texts = new Set(problems.map(({ text }) => text));
  throw troupeError("INVALID_ARGUMENT", `Invalid ${what}: ${[...texts].join("; ")}.`);
}

/** Like `check`, for a caller that reports the problems in its own way. */
export function inspect<Schema extends z.ZodMiniType>(schema: Schema, value: unknown): Inspection<z.output<Schema>> {
  const result = schema.safeParse(value, { error: generalComplaint });
  if (result.success) return { data: result.data };
  return { problems: result.error.issues.flatMap((issue) => problemsOf(schema, issue)) };
}

/** Refuses options that would overflow the stack of whatever checks or stores them. */
export function checkNesting(options: unknown, depth = 0): void {
  if (typeof options !== "object" || options === null) return;
  if (depth > MAX_OPTION_DEPTH) {
    const problem = `An option refers to itself, or is nested more than ${MAX_OPTION_DEPTH} levels deep.`;
    throw troupeError("INVALID_ARGUMENT", `${problem} Give it plain, flatter data.`);
  }
  for (const value of Object.values(options)) checkNesting(value, depth + 1);
}

/** Lays `overrides` over a class's own options. An option set to `undefined` overrides nothing, and `env` is merged. */
export function overlay<Options extends { env?: Record<string, string> }>(
  defaults: Options,
  overrides: Options,
): Options {
  const given = Object.entries(overrides).filter(([, value]) => (value as unknown) !== undefined);
  const merged: Options = { ...defaults, ...Object.fromEntries(given) };
  return defaults.env && overrides.env ? { ...merged, env: { ...defaults.env, ...overrides.env } } : merged;
}

/**
 * Words for a schema that has no message of its own. Like every such message, they continue a sentence that began with
 * the key. Zod's global locale is left alone, because the user's own copy of Zod shares it.
 */
function generalComplaint(issue: z.core.$ZodRawIssue): string {
  if (issue.code === "invalid_type" && issue.input === undefined) return "is missing";
  const complaint = englishLocale().localeError(issue);
  return `is wrong (${(typeof complaint === "string" ? complaint : complaint?.message) ?? issue.code})`;
}

function problemsOf(schema: z.ZodMiniType, issue: z.core.$ZodIssue): OptionProblem[] {
  const { path } = issue;
  if (issue.code === "unrecognized_keys") {
    return issue.keys.map((key) => ({ path: [...path, key], text: unknownOption(key, keysAt(schema, path)) }));
  }
  const cause = issue.code === "invalid_key" ? issue.issues[0] : undefined;
  const subject = path.length > 0 ? `"${path.join(".")}"` : "the value";
  return [{ path, text: `${subject} ${(cause ?? issue).message}` }];
}

/** The keys of the object schema that `path` leads to. */
function keysAt(schema: z.core.$ZodType, path: readonly PropertyKey[]): string[] {
  const definition = schemaAt(schema, path)?._zod.def;
  return definition?.type === "object" ? Object.keys(definition.shape) : [];
}

/** The schema of the value at `path`, if there is a place for such a value. */
export function schemaAt(
  root: z.core.$ZodType | undefined,
  path: readonly PropertyKey[],
): z.core.$ZodTypes | undefined {
  const schema = root as z.core.$ZodTypes | undefined;
  const definition = schema?._zod.def;
  if (definition?.type === "optional") return schemaAt(definition.innerType, path);
  const [key, ...rest] = path;
  if (key === undefined) return schema;
  switch (definition?.type) {
    case "record":
      return schemaAt(definition.valueType, rest);
    case "array":
      return schemaAt(definition.element, rest);
    case "object":
      return Object.hasOwn(definition.shape, key) ? schemaAt(definition.shape[String(key)], rest) : undefined;
    // This is `z.json()`, whose parts are any JSON again.
    case "lazy":
      return schema;
    default:
      return undefined;
  }
}
