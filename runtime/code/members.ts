import type { Class, Function as FunctionNode, Node, ObjectExpression } from "@babel/types";
import { type Definition, nameOf, type SourceModule } from "./source-module";

export interface ParameterList {
  /** Each parameter as it is written, such as `limit = 10`. */
  readonly texts: readonly string[];
  /** The parameters of each overload. If there are any, a call must fit one of these lists. */
  readonly overloads: readonly (readonly string[])[];
}

export interface FoundMethod {
  readonly name: string;
  readonly parameters: ParameterList;
}

/** What an object, or an instance of a class, has. Inherited members are included. */
export interface Members {
  /** The parameters of the function or of the constructor. */
  readonly parameters: ParameterList;
  readonly methods: readonly FoundMethod[];
  /** The names of the members that are not written as functions, though some may hold one. */
  readonly properties: readonly string[];
  /** Whether it may have further members, which come from code that was not read. */
  readonly mayHaveMore: boolean;
}

const NO_PARAMETERS: ParameterList = { texts: [], overloads: [] };

export const NO_MEMBERS: Members = { parameters: NO_PARAMETERS, methods: [], properties: [], mayHaveMore: false };

const UNKNOWN_MEMBERS: Members = {
  ...NO_MEMBERS,
  parameters: { texts: ["...args"], overloads: [] },
  mayHaveMore: true,
};
/** Classes of well-known packages and of the platform, by whether their instances have `fetch`. */
const APP_CLASS = /(Hono|Elysia)$/;
const PLAIN_CLASS = /^(\w*Error|EventEmitter|EventTarget|Map|Set|Array)$/;
/** Classes can extend each other in a circle, so only this many bases are followed. */
const MAX_BASES = 8;

/** The members of an instance of whatever class `reference` stands for. */
export function instanceMembers(reference: Node, module: SourceModule, bases = 0): Members {
  const definition = module.definitionOf(reference);
  if (isClass(definition.node) && bases < MAX_BASES) return classMembers(definition.node, definition.module, bases);
  const name = nameOf(definition.node) ?? "";
  if (APP_CLASS.test(name)) return { ...UNKNOWN_MEMBERS, properties: ["fetch"] };
  return { ...UNKNOWN_MEMBERS, mayHaveMore: !PLAIN_CLASS.test(name) };
}

/** The members of an object that is written out, or that a `new` or a call gives. */
export function objectMembers({ node, module }: Definition): Members {
  if (node.type === "ObjectExpression") return literalMembers(node, module);
  if (node.type === "NewExpression") return { ...instanceMembers(node.callee, module), parameters: NO_PARAMETERS };
  const unknown = { ...NO_MEMBERS, mayHaveMore: true };
  // The methods of an app return the app, as in `new Hono().get(…).post(…)`.
  let start: Node = node;
  while (start.type === "CallExpression" && start.callee.type === "MemberExpression") start = start.callee.object;
  const created = module.resolve(start);
  const isApp = created.type === "NewExpression" && APP_CLASS.test(nameOf(created.callee) ?? "");
  return isApp ? { ...unknown, properties: ["fetch"] } : unknown;
}

export function hasMember({ methods, properties }: Members, name: string): boolean {
  return properties.includes(name) || methods.some((method) => method.name === name);
}

export function isClass(node: Node): node is Class {
  return node.type === "ClassDeclaration" || node.type === "ClassExpression";
}

export function isFunction(node: Node): node is FunctionNode {
  return /^(Function(Declaration|Expression)|ArrowFunctionExpression|(Object|Class)Method)$/.test(node.type);
}

export function parametersOf(node: Node, { text }: SourceModule, overloads: readonly Node[] = []): ParameterList {
  const listOf = (signature: Node): string[] =>
    ("params" in signature ? (signature.params as Node[]) : [])
      .map((parameter) => (parameter.type === "TSParameterProperty" ? parameter.parameter : parameter))
      .map(({ start, end }) => oneLine(text.slice(start ?? 0, end ?? 0)))
      .filter((parameter) => !/^this\b(?!\$)/.test(parameter));
  return { texts: listOf(node), overloads: overloads.map(listOf) };
}

/** Drops comments, and keeps a line break between the members of a type from joining them. Strings stay as they are. */
function oneLine(source: string): string {
  const stringsAndComments = /("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`)|\/\/.*|\/\*[^]*?\*\//g;
  return source
    .replace(stringsAndComments, "$1")
    .replace(/([\w\]}>"'])\s*\n\s*(?=(readonly )?[\w$]+\??:)/g, "$1; ")
    .replace(/\s+/g, " ");
}

function classMembers({ body: { body }, superClass }: Class, module: SourceModule, bases: number): Members {
  const base = superClass ? instanceMembers(superClass, module, bases + 1) : NO_MEMBERS;
  let { parameters } = base;
  const methods: FoundMethod[] = [];
  const properties: string[] = [];
  for (const member of body) {
    if (member.type !== "ClassMethod" && member.type !== "ClassProperty") continue;
    const name = nameOf(member.key);
    if (name === undefined || member.static) continue;
    const value = member.type === "ClassMethod" ? member : member.value;
    if (!value || !isFunction(value) || isAccessor(member)) {
      properties.push(name);
      continue;
    }
    const overloads = body.filter(
      (other) => other.type === "TSDeclareMethod" && !other.static && nameOf(other.key) === name,
    );
    const own = parametersOf(value, module, overloads);
    if (name === "constructor") {
      parameters = own;
      properties.push(...propertiesSetBy(value));
    } else {
      methods.push({ name, parameters: own });
    }
  }
  const inherited = base.methods.filter(({ name }) => !methods.some((method) => method.name === name));
  return {
    parameters,
    methods: [...methods, ...inherited],
    properties: [...properties, ...base.properties],
    mayHaveMore: base.mayHaveMore,
  };
}

/** A constructor's parameter properties, and what its own statements assign to `this`. */
function propertiesSetBy({ params, body }: FunctionNode): string[] {
  const declared = params.flatMap((each) => {
    if (each.type !== "TSParameterProperty") return [];
    return nameOf(each.parameter.type === "AssignmentPattern" ? each.parameter.left : each.parameter) ?? [];
  });
  const assigned = (body.type === "BlockStatement" ? body.body : []).flatMap((statement) => {
    if (statement.type !== "ExpressionStatement" || statement.expression.type !== "AssignmentExpression") return [];
    return /^this\.([\w$]+)$/.exec(nameOf(statement.expression.left) ?? "")?.[1] ?? [];
  });
  return [...declared, ...assigned];
}

function literalMembers(object: ObjectExpression, module: SourceModule): Members {
  const methods: FoundMethod[] = [];
  const properties: string[] = [];
  for (const member of object.properties) {
    if (member.type === "SpreadElement") continue;
    const name = nameOf(member.key) ?? "";
    const value = member.type === "ObjectProperty" ? module.resolve(member.value) : member;
    if (isFunction(value) && !isAccessor(member)) methods.push({ name, parameters: parametersOf(value, module) });
    else properties.push(name);
  }
  return { ...NO_MEMBERS, methods, properties };
}

function isAccessor(member: Node): boolean {
  return "kind" in member && (member.kind === "get" || member.kind === "set");
}
