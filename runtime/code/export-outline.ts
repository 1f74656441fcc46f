import type { Node, Statement } from "@babel/types";
import { isFunction } from "./members";
import { nameOf, type SourceModule } from "./source-module";

/**
 * A name that a file exports. Its kind is `unknown` wherever only running the code would tell. The kind
 * `program` is no export: it says that the file has no default export, but may start a server, which its path then names.
 */
export interface OutlinedExport {
  readonly name: string;
  readonly kind: "class" | "function" | "object" | "primitive" | "type" | "unknown" | "program";
  /** Counted from 1. */
  readonly line: number;
}

/**
 * Every name that a file exports, whether or not Troupe could run it. Gives `undefined` for a file whose syntax does not
 * show all of its exports, so that a name which is missing from the list is certainly missing from the file.
 */
export function outlineExports(module: SourceModule): OutlinedExport[] | undefined {
  const { body: statements, text } = module;
  const hasExports = statements.some(({ type }) => type.startsWith("Export"));
  const mayBeCommonJs = !hasExports && /\b(module|exports)\b/.test(text);
  if (mayBeCommonJs || statements.some(exportsUnseenNames)) return undefined;

  const replaceable = new Set(statements.flatMap(firstValuesOfVariables));
  // A function with methods on its prototype counts as a class.
  const mayHaveMethods = /\bprototype\b|\binherits\b/.test(text);
  const outline = (name: string, node: Node): OutlinedExport => {
    const definition = module.resolve(node);
    const kind = replaceable.has(definition) ? "unknown" : kindOf(definition);
    const line = definition.loc?.start.line ?? 1;
    return { name, kind: kind === "function" && mayHaveMethods ? "unknown" : kind, line };
  };
  const all = statements.flatMap(exportedNodes).map(([name, node]) => outline(name, node));
  const mayStart = !all.some(({ name }) => name === "default") && mayStartServer(module, hasExports);
  if (mayStart) all.push({ name: "default", kind: "program", line: 1 });
  // A type and a value may share a name.
  return all.filter(
    ({ name, kind }) => kind !== "type" || !all.some((each) => each.name === name && each.kind !== kind),
  );
}

/** Whether the file does anything more as it loads than define what it exports. */
function mayStartServer({ body, text }: SourceModule, hasExports: boolean): boolean {
  const acts = (statement: Statement): boolean => {
    if (statement.type === "ImportDeclaration") return statement.specifiers.length === 0 || !hasExports;
    if (statement.type === "VariableDeclaration") return !hasExports;
    return statement.type.endsWith("Statement");
  };
  return body.some(acts) || /\b(listen|serve)\(|Server\(/.test(text);
}

/** As `export * from`, `export =`, `export import` and `export const { a } = …` do. */
function exportsUnseenNames(statement: Statement): boolean {
  if (statement.type === "ExportAllDeclaration") return statement.exportKind !== "type";
  if (statement.type === "TSExportAssignment") return true;
  if (statement.type === "TSImportEqualsDeclaration") return statement.isExport;
  const declaration = statement.type === "ExportNamedDeclaration" ? statement.declaration : undefined;
  return declaration?.type === "VariableDeclaration" && declaration.declarations.some(({ id }) => !nameOf(id));
}

/** What a `let` or a `var` begins with says nothing about what it holds later. */
function firstValuesOfVariables(statement: Statement): Node[] {
  const declaration = statement.type === "ExportNamedDeclaration" ? statement.declaration : statement;
  if (declaration?.type !== "VariableDeclaration" || declaration.kind === "const") return [];
  return declaration.declarations.flatMap(({ init }) => init ?? []);
}

function exportedNodes(statement: Statement): [name: string, node: Node][] {
  if (statement.type === "ExportDefaultDeclaration") return [["default", statement.declaration]];
  if (statement.type !== "ExportNamedDeclaration") return [];
  const { declaration, specifiers, source } = statement;
  if (declaration?.type === "VariableDeclaration") {
    return declaration.declarations.map(({ id }) => [nameOf(id) ?? "", id]);
  }
  if (declaration && "id" in declaration && declaration.id) return [[nameOf(declaration.id) ?? "", declaration]];
  return specifiers.map((specifier) => [
    nameOf(specifier.exported) ?? "",
    specifier.type === "ExportSpecifier" && !source ? specifier.local : specifier,
  ]);
}

function kindOf(node: Node): OutlinedExport["kind"] {
  if (isFunction(node)) return "function";
  switch (node.type) {
    case "ClassDeclaration":
    case "ClassExpression":
      return "class";
    case "ObjectExpression":
      return "object";
    case "TSInterfaceDeclaration":
    case "TSTypeAliasDeclaration":
      return "type";
    default:
      return /^(String|Numeric|BigInt|Boolean|Null|Template)Literal$/.test(node.type) ? "primitive" : "unknown";
  }
}
