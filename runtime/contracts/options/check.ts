import * as z from "zod";
import { unknownOption } from "../../base/nearest";
import { troupeError } from "../errors/errors";
import { MAX_OPTION_DEPTH } from "../limits";

/** Refuses options that would overflow the stack of whatever checks or stores them. */
export function checkNesting(options: unknown, depth = 0): void {
  if (typeof options !== "object" || options === null) return;
  if (depth > MAX_OPTION_DEPTH) {
    const problem = `An option refers to itself, or is nested more than ${MAX_OPTION_DEPTH} levels deep.`;
    throw troupeError("INVALID_ARGUMENT", `${problem} Give it plain, flatter data.`);
  }
  for (const value of Object.values(options)) checkNesting(value, depth + 1);
}

/** Checks outside data, and names the offending key when refusing it. `what` says where the data came from. */
export function check<Schema extends z.ZodObject>(schema: Schema, value: unknown, what: string): z.output<Schema> {
  checkNesting(value);
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  throw troupeError(
    "INVALID_ARGUMENT",
    `Invalid ${what}: ${problemsOf(schema, result.error)
      .map(({ text }) => text)
      .join("; ")}.`,
  );
}

/** Each fault as part of a sentence, with the path of the key that it concerns. */
export function problemsOf(schema: z.ZodObject, { issues }: z.ZodError): { path: PropertyKey[]; text: string }[] {
  return issues.flatMap((issue) => {
    const { path } = issue;
    if (issue.code === "unrecognized_keys") {
      return issue.keys.map((key) => ({ path: [...path, key], text: unknownOption(key, keysAt(schema, path)) }));
    }
    const message = issue.code === "invalid_key" ? (issue.issues[0]?.message ?? issue.message) : issue.message;
    const subject = path.length > 0 ? `"${path.join(".")}"` : "the value";
    if (message.endsWith("received undefined")) return { path, text: `${subject} is missing` };
    return { path, text: message.startsWith("must") ? `${subject} ${message}` : `${subject} is wrong (${message})` };
  });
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

/** The keys of the object schema that `path` leads to. */
function keysAt(schema: z.core.$ZodType | undefined, path: readonly PropertyKey[]): string[] {
  if (schema instanceof z.ZodOptional) return keysAt(schema.unwrap(), path);
  if (schema instanceof z.ZodRecord) return keysAt(schema.valueType, path.slice(1));
  if (schema instanceof z.ZodArray) return keysAt(schema.element, path.slice(1));
  if (!(schema instanceof z.ZodObject)) return [];
  const shape = schema.shape as Record<PropertyKey, z.ZodType | undefined>;
  return path[0] === undefined ? Object.keys(shape) : keysAt(shape[path[0]], path.slice(1));
}
