import { parseExpression } from "@babel/parser";
import type { Node, ObjectPattern, TSType, TSTypeLiteral } from "@babel/types";
import { isStandIn } from "../base/json-input";
import { shortened } from "../base/words";
import type { ParameterList } from "./members";
import { nameOf } from "./source-module";

/** A way in which arguments do not fit the parameters, as those are written. */
export interface Mismatch {
  /** The end of a sentence, with its full stop. It never quotes an argument, which may be a secret. */
  readonly text: string;
  /** False where the source leaves room for doubt, as a parameter without a type does. */
  readonly isCertain: boolean;
}

/** Judges arguments that were typed as JSON. A type that is defined elsewhere is not known here, and fits any value. */
export function checkArguments({ texts, overloads }: ParameterList, args: readonly unknown[]): Mismatch | undefined {
  const lists = overloads.length > 0 ? overloads : [texts];
  const mismatches = lists.map((list) => firstMismatch(list, args));
  if (mismatches.includes(undefined)) return undefined;
  // The user most likely means the overload that has as many parameters as they have given arguments.
  return mismatches[lists.findIndex(({ length }) => length === args.length)] ?? mismatches[0];
}

export interface Parameter {
  readonly name: string;
  readonly type: TSType | undefined;
  /** The syntax of the default value. */
  readonly fallback?: Node;
  readonly isOptional: boolean;
  readonly isRest: boolean;
  readonly isPattern: boolean;
  /** For an object pattern: the keys that it names. */
  readonly keys?: readonly PatternKey[] | undefined;
}

interface PatternKey {
  readonly name: string;
  readonly hasDefault: boolean;
}

/** The types of the platform whose values JSON cannot give. */
const BEYOND_JSON =
  /^(Date|RegExp|URL|Request|AbortSignal|(Readonly)?(Map|Set)|(Array)?Buffer|(Ui|I|Floa)n?t\d+Array)$/;
const KIND_OF_DEFAULT: Readonly<Record<string, string>> = {
  NumericLiteral: "number",
  StringLiteral: "string",
  BooleanLiteral: "boolean",
};

function firstMismatch(list: readonly string[], args: readonly unknown[]): Mismatch | undefined {
  const parameters = list.map(parseParameter);
  for (const [index, parameter] of parameters.entries()) {
    if (parameter.isRest) return typeMismatch(parameter, args.slice(index));
    const mismatch = index < args.length ? typeMismatch(parameter, args[index]) : absence(parameter);
    if (mismatch) return mismatch;
  }
  if (args.length <= parameters.length) return undefined;
  const most = parameters.length === 0 ? "none" : `at most ${parameters.length}`;
  const text = `too many, since it takes ${most} and is given ${args.length}.`;
  return { text, isCertain: parameters.some(({ type }) => type) };
}

function absence({ name, type, isOptional, isPattern }: Parameter): Mismatch | undefined {
  if (isOptional || (type && allowsUndefined(type))) return undefined;
  // In JavaScript any parameter may be meant as optional, but a pattern throws if there is nothing to take apart.
  return { text: `${name} is missing.`, isCertain: type !== undefined || isPattern };
}

function typeMismatch({ name, type, fallback }: Parameter, value: unknown): Mismatch | undefined {
  if (type) {
    const text = misfit(type, value, name);
    return text === undefined ? undefined : { text: `${text}.`, isCertain: true };
  }
  const usual = KIND_OF_DEFAULT[fallback?.type ?? ""];
  if (usual === undefined || typeof value === usual || isStandIn(value)) return undefined;
  return { text: `${name} is ${kindOf(value)}, but its default is a ${usual}.`, isCertain: false };
}

/** Says how a value does not fit a type, in words that begin with `path`, the value's name. */
function misfit(type: TSType, value: unknown, path: string): string | undefined {
  // What a stand-in stands for is not known here.
  if (isStandIn(value)) return undefined;
  const unless = (fits: boolean, wanted: string): string | undefined =>
    fits ? undefined : `${path} must be ${wanted}, not ${kindOf(value)}`;
  const beyondJson = (name: string): string => `${path} must be a ${name}, which JSON cannot give`;
  const elementsMisfit = (element: TSType | undefined): string | undefined => {
    if (!Array.isArray(value)) return unless(false, "an array");
    return element && value.map((each, index) => misfit(element, each, `${path}[${index}]`)).find(Boolean);
  };
  switch (type.type) {
    case "TSNumberKeyword":
      return unless(typeof value === "number", "a number");
    case "TSStringKeyword":
      return unless(typeof value === "string", "a string");
    case "TSBooleanKeyword":
      return unless(typeof value === "boolean", "true or false");
    case "TSNullKeyword":
    case "TSUndefinedKeyword":
      return unless(value === null, "null");
    case "TSBigIntKeyword":
      return beyondJson("bigint");
    case "TSFunctionType":
      return beyondJson("function");
    case "TSLiteralType":
      if (!("value" in type.literal) || type.literal.value === value) return undefined;
      return `${path} must be ${JSON.stringify(type.literal.value)}`;
    case "TSParenthesizedType":
    case "TSTypeOperator":
      return "operator" in type && type.operator !== "readonly" ? undefined : misfit(type.typeAnnotation, value, path);
    case "TSUnionType":
      return unionMisfit(type.types, value, path);
    case "TSArrayType":
      return elementsMisfit(type.elementType);
    case "TSTupleType":
      return elementsMisfit(undefined);
    case "TSTypeLiteral":
      if (type.members.length === 0) return undefined;
      return unless(typeof value === "object" && value !== null, "an object") ?? propertyMisfit(type, value, path);
    case "TSTypeReference": {
      const name = nameOf(type.typeName) ?? "";
      if (name === "Array" || name === "ReadonlyArray") return elementsMisfit(type.typeParameters?.params[0]);
      if (name === "Record") return unless(typeof value === "object" && value !== null, "an object");
      return BEYOND_JSON.test(name) ? beyondJson(name) : undefined;
    }
    default:
      return undefined;
  }
}

function unionMisfit(types: readonly TSType[], value: unknown, path: string): string | undefined {
  const misfits = types.map((each) => misfit(each, value, path));
  if (misfits.includes(undefined)) return undefined;
  const literals = types.flatMap((each) =>
    each.type === "TSLiteralType" && "value" in each.literal ? JSON.stringify(each.literal.value) : [],
  );
  if (literals.length === types.length) return `${path} must be one of ${literals.join(", ")}`;
  const isNullable = types.filter(({ type }) => !/^TS(Null|Undefined)Keyword$/.test(type)).length === 1;
  return isNullable ? misfits[0] : `${path} fits none of its types`;
}

function propertyMisfit({ members }: TSTypeLiteral, object: unknown, path: string): string | undefined {
  for (const member of members) {
    if (member.type !== "TSPropertySignature" || member.computed || !member.typeAnnotation) continue;
    const key = nameOf(member.key);
    if (key === undefined) continue;
    const type = member.typeAnnotation.typeAnnotation;
    const value = (object as Record<string, unknown>)[key];
    const isRequired = !member.optional && !allowsUndefined(type);
    if (value === undefined && isRequired) return `${path} is missing "${key}"`;
    const text = value === undefined ? undefined : misfit(type, value, `${path}.${key}`);
    if (text) return text;
  }
  return undefined;
}

function allowsUndefined(type: TSType): boolean {
  if (type.type === "TSUnionType") return type.types.some(allowsUndefined);
  return type.type === "TSUndefinedKeyword" || type.type === "TSVoidKeyword";
}

function kindOf(value: unknown): string {
  if (value === null) return "null";
  if (Array.isArray(value)) return "an array";
  return typeof value === "object" ? "an object" : `a ${typeof value}`;
}

/** A parameter that does not parse by itself is taken as one that anything fits. */
export function parseParameter(text: string): Parameter {
  const source = `(${text}) => {}`;
  let node: Node | undefined;
  try {
    const arrow = parseExpression(source, { plugins: ["typescript"], errorRecovery: true });
    if (arrow.type === "ArrowFunctionExpression") node = arrow.params[0];
  } catch {
    node = undefined;
  }
  const isRest = text.startsWith("...");
  if (!node) return { name: text, type: undefined, isOptional: true, isRest, isPattern: false };

  const target = node.type === "AssignmentPattern" ? node.left : node;
  const annotation = "typeAnnotation" in target ? target.typeAnnotation : undefined;
  const written = source.slice(target.start ?? 0, annotation?.start ?? target.end ?? 0);
  return {
    name: shortened(written.replace(/^\.\.\.|\?$/g, ""), 40),
    type: annotation?.type === "TSTypeAnnotation" ? annotation.typeAnnotation : undefined,
    fallback: node.type === "AssignmentPattern" ? node.right : undefined,
    isOptional: node.type === "AssignmentPattern" || ("optional" in target && target.optional === true),
    isRest,
    isPattern: target.type === "ObjectPattern" || target.type === "ArrayPattern",
    keys: target.type === "ObjectPattern" ? keysOf(target) : undefined,
  };
}

function keysOf({ properties }: ObjectPattern): PatternKey[] {
  return properties.flatMap((property) => {
    if (property.type !== "ObjectProperty" || property.computed) return [];
    const name = nameOf(property.key);
    return name === undefined ? [] : { name, hasDefault: property.value.type === "AssignmentPattern" };
  });
}
