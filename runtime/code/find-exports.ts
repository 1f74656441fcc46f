import { parse, type ParserPlugin } from "@babel/parser";
import type { Class, Function as FunctionNode, Node, Statement } from "@babel/types";

/** An export that Troupe could run, as far as its syntax tells. */
export interface FoundExport {
  readonly name: string;
  /** An `object` is any other value that may have a `fetch` method, such as a Hono app. */
  readonly kind: "class" | "function" | "object";
  /** The line of the definition, counted from 1. */
  readonly line: number;
  /** The parameters of the function or of the constructor, as written. */
  readonly parameters: readonly string[];
  readonly methods: readonly FoundMethod[];
  /** Whether it is a class with a `state` property, which is what a durable actor keeps. */
  readonly hasState: boolean;
}

export interface FoundMethod {
  readonly name: string;
  readonly parameters: readonly string[];
}

/** Finds a file's exports by parsing it; nothing in it runs. A file that does not parse throws a `SyntaxError`. */
export function findExports(text: string, fileName: string): FoundExport[] {
  const plugins: ParserPlugin[] = ["decorators", "decoratorAutoAccessors", "explicitResourceManagement"];
  if (/\.[cm]?tsx?$/.test(fileName)) plugins.push("typescript");
  if (!/\.[cm]?ts$/.test(fileName)) plugins.push("jsx");
  const { body } = parse(text, { sourceType: "module", errorRecovery: true, plugins }).program;

  const locals = new Map(body.flatMap(declaredIn));
  return body.flatMap(exportedBy).flatMap(([name, node]) => {
    const definition = definitionOf(node, locals);
    if (!definition) return [];
    return describeExport(name, definition, text) ?? [];
  });
}

/** A name, and the syntax of the value that it is bound to. */
type Binding = [name: string, node: Node];

/** Names can refer to each other in a circle, so only this many are followed. */
const MAX_ALIASES = 8;

/** Looks through `as`, `satisfies` and the file's own names to the syntax that defines a value. */
function definitionOf(node: Node | undefined, locals: ReadonlyMap<string, Node>, aliases = 0): Node | undefined {
  if (node?.type === "TSAsExpression" || node?.type === "TSSatisfiesExpression") {
    return definitionOf(node.expression, locals, aliases);
  }
  if (node?.type !== "Identifier" || aliases >= MAX_ALIASES) return node;
  return definitionOf(locals.get(node.name), locals, aliases + 1);
}

function declaredIn(statement: Node): Binding[] {
  switch (statement.type) {
    case "ExportNamedDeclaration":
    case "ExportDefaultDeclaration":
      return statement.declaration ? declaredIn(statement.declaration) : [];
    case "ClassDeclaration":
    case "FunctionDeclaration":
      return statement.id && !statement.declare ? [[statement.id.name, statement]] : [];
    case "VariableDeclaration":
      return statement.declarations.flatMap(({ id, init }): Binding[] =>
        id.type === "Identifier" && init ? [[id.name, init]] : [],
      );
    default:
      return [];
  }
}

function exportedBy(statement: Statement): Binding[] {
  if (statement.type === "ExportDefaultDeclaration") return [["default", statement.declaration]];
  if (statement.type === "ExpressionStatement") return assignedToExports(statement.expression);
  // A re-export is offered by the file that defines it.
  if (statement.type !== "ExportNamedDeclaration" || statement.source || statement.exportKind === "type") return [];
  const listed = statement.specifiers.flatMap((specifier): Binding[] =>
    specifier.type === "ExportSpecifier" ? [[nameOf(specifier.exported) ?? "", specifier.local]] : [],
  );
  return [...declaredIn(statement), ...listed];
}

/** The exports of CommonJS: `exports.a = …`, `module.exports.a = …` and `module.exports = …`. */
function assignedToExports(expression: Node): Binding[] {
  if (expression.type !== "AssignmentExpression") return [];
  const { left, right } = expression;
  const assigned = nameOf(left) ?? "";
  const name = /^(?:module\.)?exports\.([\w$]+)$/.exec(assigned)?.[1];
  if (name !== undefined) return [[name, right]];
  if (assigned !== "module.exports") return [];
  if (right.type !== "ObjectExpression") return [["default", right]];
  return right.properties.flatMap((property): Binding[] => {
    const key = property.type === "SpreadElement" ? undefined : nameOf(property.key);
    const value = property.type === "ObjectProperty" ? property.value : property;
    return key ? [[key, value]] : [];
  });
}

function nameOf(node: Node): string | undefined {
  if (node.type === "Identifier") return node.name;
  if (node.type === "StringLiteral") return node.value;
  if (node.type === "MemberExpression") return `${nameOf(node.object) ?? "?"}.${nameOf(node.property) ?? "?"}`;
  return undefined;
}

function describeExport(name: string, node: Node, text: string): FoundExport | undefined {
  const found = { name, line: node.loc?.start.line ?? 1, parameters: [], methods: [], hasState: false };
  if (node.type === "ClassDeclaration" || node.type === "ClassExpression") {
    return "abstract" in node && node.abstract ? undefined : { ...found, kind: "class", ...membersOf(node, text) };
  }
  if (isFunction(node)) return { ...found, kind: "function", parameters: parametersOf(node, text) };
  return mayHaveFetch(name, node) ? { ...found, kind: "object" } : undefined;
}

/** What a call or a `new` gives cannot be seen in the syntax, so it counts only under a name that is usual for an app. */
function mayHaveFetch(exportName: string, node: Node): boolean {
  if (node.type === "ObjectExpression") {
    return node.properties.some((property) => "key" in property && nameOf(property.key) === "fetch");
  }
  const isCall = node.type === "NewExpression" || node.type === "CallExpression";
  return isCall && (exportName === "default" || exportName === "app");
}

/** A class that extends another may inherit a constructor and a `state`, from a file that is not read here. */
function membersOf(
  { body, superClass }: Class,
  text: string,
): Pick<FoundExport, "parameters" | "methods" | "hasState"> {
  let parameters = superClass ? ["...args"] : [];
  const methods: FoundMethod[] = [];
  for (const member of body.body) {
    if (member.type !== "ClassMethod" && member.type !== "ClassProperty") continue;
    const definition = member.type === "ClassMethod" ? member : member.value;
    const name = nameOf(member.key);
    if (!definition || !isFunction(definition) || name === undefined || member.static) continue;
    const isAccessor = "kind" in member && (member.kind === "get" || member.kind === "set");
    if (name === "constructor") parameters = parametersOf(definition, text);
    else if (!isAccessor) methods.push({ name, parameters: parametersOf(definition, text) });
  }
  const hasState =
    Boolean(superClass) ||
    body.body.some((member) => member.type === "ClassProperty" && !member.static && nameOf(member.key) === "state");
  return { parameters, methods, hasState };
}

function isFunction(node: Node): node is FunctionNode {
  return /^(Function(Declaration|Expression)|ArrowFunctionExpression|(Object|Class)Method)$/.test(node.type);
}

function parametersOf({ params }: FunctionNode, text: string): string[] {
  return params
    .map((parameter) => (parameter.type === "TSParameterProperty" ? parameter.parameter : parameter))
    .map(({ start, end }) => text.slice(start ?? 0, end ?? 0).replace(/\s+/g, " "))
    .filter((parameter) => !parameter.startsWith("this:"));
}
