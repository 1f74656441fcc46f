// The placeholders of `troupe.json`: `${env:NAME}` and `${env:NAME:default}` in a string, with `$${env:` as the escape.
import type * as z from "zod/mini";
import type { Variables } from "../base/secrets";
import { inspect, type Inspection, type OptionProblem, schemaAt } from "./options/check";

const OPENING = "${env:";
const NAME = String.raw`[^\s:=$\{\}]+`;
/** A default ends at the first closing brace, and holds no other placeholder. */
const DEFAULT = String.raw`(?:(?!\$\{env:)[^\}])*`;
/** An escape, a placeholder, or else the opening of a malformed placeholder. */
const TOKEN = new RegExp(String.raw`\$\$\{env:|\$\{env:(?:(${NAME})(?::(${DEFAULT}))?\})?`, "g");
const DECIMAL = /^-?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

/** The source of a regular expression that finds one placeholder. */
export const PLACEHOLDER_PATTERN = String.raw`\$\{env:${NAME}(?::${DEFAULT})?\}`;
const WHOLE_PLACEHOLDER = new RegExp(`^${PLACEHOLDER_PATTERN}$`);

/** A string that holds a placeholder or an escape, at a place where the schema takes a single value. */
interface Template {
  readonly path: PropertyKey[];
  readonly text: string;
  readonly schema: z.core.$ZodType;
}

/** Whether any string in the value has to be resolved. One that holds only an escape has to be, too. */
export function holdsPlaceholder(value: unknown): boolean {
  return stringsIn(value).some((text) => text.includes(OPENING));
}

export function stringsIn(value: unknown): string[] {
  if (typeof value === "string") return [value];
  return typeof value === "object" && value !== null ? Object.values(value).flatMap(stringsIn) : [];
}

/** The text that resolves to `text`. */
export function escapePlaceholders(text: string): string {
  return text.replaceAll(OPENING, () => `$${OPENING}`);
}

/** Of the variables, those that the value's placeholders read. */
export function valuesOfVariables(value: unknown, variables: Variables): Record<string, string> {
  const entries = variablesIn(value).map((name) => [name, valueOf(name, variables)]);
  return Object.fromEntries(entries.filter(([, found]) => found !== undefined)) as Record<string, string>;
}

/** The problems that a value has in any environment. Whatever a placeholder stands for is taken to be right. */
export function problemsAsWritten(schema: z.ZodMiniType, written: unknown): OptionProblem[] {
  const templates = templatesIn(schema, written);
  const malformed = templates.filter(isMalformed).map(({ path }) => {
    const advice = "Write ${env:NAME} or ${env:NAME:default}, or $${env: for the text itself";
    return { path, text: `"${path.join(".")}" has a malformed placeholder. ${advice}` };
  });
  const { problems = [] } = inspect(schema, written);
  return [...malformed, ...problems.filter((problem) => !templateAt(problem.path, templates))];
}

/**
 * Resolves the placeholders in `written`, lays the result over `literal`, and checks the whole. A problem names the
 * variable and never its value, which may be a secret.
 */
export function inspectResolved<Schema extends z.ZodMiniType>(
  schema: Schema,
  written: object,
  variables: Variables,
  literal: object = {},
): Inspection<z.output<Schema>> {
  const templates = templatesIn(schema, written);
  const unset = templates.flatMap(({ path, text }) =>
    unsetVariables(text, variables).map((name) => ({
      path,
      text: `"${path.join(".")}" needs the variable ${name}, which is not set`,
    })),
  );
  if (unset.length > 0) return { problems: unset };

  const resolved = mapTemplates(schema, written, [], (template) => resolve(template, variables)) as object;
  const result = inspect(schema, { ...literal, ...resolved });
  if (!result.problems) return result;
  const problems = result.problems.map(({ path, text }) => {
    const names = variablesIn(templateAt(path, templates)?.text);
    return { path, text: names.length > 0 ? `${text}. Its value comes from ${names.join(" and ")}` : text };
  });
  return { problems };
}

function variablesIn(value: unknown): string[] {
  const tokens = stringsIn(value).flatMap((text) => [...text.matchAll(TOKEN)]);
  return [...new Set(tokens.flatMap(([, name]) => name ?? []))];
}

function templatesIn(schema: z.core.$ZodType, written: unknown): Template[] {
  const templates: Template[] = [];
  mapTemplates(schema, written, [], (template) => templates.push(template));
  return templates;
}

/** A copy of the value with each template replaced. What the schema has no place for is left for its check to refuse. */
function mapTemplates(
  root: z.core.$ZodType,
  value: unknown,
  path: PropertyKey[],
  replace: (template: Template) => unknown,
): unknown {
  const mapChild = (child: unknown, key: PropertyKey): unknown => mapTemplates(root, child, [...path, key], replace);
  if (Array.isArray(value)) return value.map(mapChild);
  if (typeof value === "object" && value !== null) {
    return Object.fromEntries(Object.entries(value).map(([key, child]) => [key, mapChild(child, key)]));
  }
  if (typeof value !== "string" || !value.includes(OPENING)) return value;
  const schema = schemaAt(root, path);
  const takesOneValue = schema && !["object", "record", "array"].includes(schema._zod.def.type);
  return takesOneValue ? replace({ path, text: value, schema }) : value;
}

function templateAt(path: readonly PropertyKey[], templates: readonly Template[]): Template | undefined {
  return templates.find((template) => JSON.stringify(template.path) === JSON.stringify(path));
}

function isMalformed({ text }: Template): boolean {
  return [...text.matchAll(TOKEN)].some(([token]) => token === OPENING);
}

function unsetVariables(text: string, variables: Variables): string[] {
  const required = [...text.matchAll(TOKEN)].flatMap(([, name, fallback]) => (fallback === undefined && name) || []);
  return [...new Set(required)].filter((name) => valueOf(name, variables) === undefined);
}

/** A variable's value is not searched for further placeholders. */
function resolve({ text, schema }: Template, variables: Variables): unknown {
  const resolved = text.replace(TOKEN, (_, name?: string, fallback?: string) =>
    name === undefined ? OPENING : (valueOf(name, variables) ?? fallback ?? ""),
  );
  if (!WHOLE_PLACEHOLDER.test(text)) return resolved;
  const word = resolved.trim();
  if (takes(schema, "number") && DECIMAL.test(word)) return Number(word);
  if (takes(schema, "boolean") && (word === "true" || word === "false")) return word === "true";
  return resolved;
}

/** An environment inherits properties such as `constructor`, which are no variables. */
function valueOf(name: string, variables: Variables): string | undefined {
  return Object.hasOwn(variables, name) ? variables[name] : undefined;
}

/** Whether the schema asks for this type. One that takes any JSON does not, so a placeholder stays text there. */
function takes(schema: z.core.$ZodType, type: "number" | "boolean"): boolean {
  const definition = (schema as z.core.$ZodTypes)._zod.def;
  if (definition.type === "union") return definition.options.some((option) => takes(option, type));
  return definition.type === type;
}
