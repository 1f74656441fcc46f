import { parse, type ParserPlugin } from "@babel/parser";
import type { Node, Statement } from "@babel/types";

/** Gives the file that `importer` means by `specifier`, or nothing if that is not to be read, as for a package. */
export type ReadImport = (specifier: string, importer: string) => { file: string; text: string } | undefined;

/** A name, and the syntax of the value that it is bound to. */
type Binding = [name: string, node: Node];

/** The syntax that defines a value, and the module in which it is written. */
export interface Definition {
  readonly node: Node;
  readonly module: SourceModule;
}

/** Names can refer to each other in a circle, so only this many are followed. */
const MAX_ALIASES = 8;

/** A parsed file, which knows what its top-level names stand for. Nothing in the file runs. */
export class SourceModule {
  /** The exports that the file defines itself. A re-export belongs to the file that defines it. */
  readonly exports: readonly Binding[];
  readonly body: readonly Statement[];
  readonly #locals: ReadonlyMap<string, Node>;

  /** Throws a `SyntaxError` if the text does not parse. */
  constructor(
    readonly text: string,
    readonly file: string,
    private readonly readImport?: ReadImport,
  ) {
    const plugins: ParserPlugin[] = ["decorators", "decoratorAutoAccessors", "explicitResourceManagement"];
    if (/\.[cm]?tsx?$/.test(file)) plugins.push("typescript");
    if (!/\.[cm]?ts$/.test(file)) plugins.push("jsx");
    this.body = parse(text, { sourceType: "module", errorRecovery: true, plugins }).program.body;
    this.#locals = new Map(this.body.flatMap(declaredIn));
    this.exports = this.body.flatMap(exportedBy);
  }

  /** Looks through `as`, `satisfies` and the file's own names. A name that the file does not define is left as it is. */
  resolve(node: Node, aliases = 0): Node {
    if (node.type === "TSAsExpression" || node.type === "TSSatisfiesExpression") {
      return this.resolve(node.expression, aliases);
    }
    const local = node.type === "Identifier" && aliases < MAX_ALIASES ? this.#locals.get(node.name) : undefined;
    return local ? this.resolve(local, aliases + 1) : node;
  }

  /** Like `resolve`, but also follows an import into its file. */
  definitionOf(reference: Node, imports = 0): Definition {
    const node = this.resolve(reference);
    const name = nameOf(node);
    const here = { node, module: this };
    for (const statement of this.body) {
      if (statement.type !== "ImportDeclaration") continue;
      for (const specifier of statement.specifiers) {
        const imported = importedAs(specifier, name ?? "");
        if (imported) return this.#imported(statement.source.value, imported, imports) ?? here;
      }
    }
    return here;
  }

  /** The signatures that are written before the body of an overloaded function. */
  overloadsOf(node: Node): Node[] {
    if (node.type !== "FunctionDeclaration") return [];
    return this.body
      .map((statement) => ("declaration" in statement && statement.declaration) || statement)
      .filter((declared) => declared.type === "TSDeclareFunction" && declared.id?.name === node.id?.name);
  }

  /** The file that this one means by `specifier`, if that can be read, is wanted for its text, and parses. */
  imported(specifier: string, isWanted: (text: string) => boolean = () => true): SourceModule | undefined {
    const source = this.readImport?.(specifier, this.file);
    if (!source || !isWanted(source.text)) return undefined;
    try {
      return new SourceModule(source.text, source.file, this.readImport);
    } catch (error) {
      // The other file's syntax error is reported for that file.
      if (error instanceof SyntaxError) return undefined;
      throw error;
    }
  }

  #imported(specifier: string, name: string, imports: number): Definition | undefined {
    const module = imports < MAX_ALIASES ? this.imported(specifier) : undefined;
    return module && module.#exported(name, imports + 1);
  }

  #exported(name: string, imports: number): Definition | undefined {
    const own = this.exports.find(([exported]) => exported === name);
    if (own) return this.definitionOf(own[1], imports);
    for (const statement of this.body) {
      if (!("source" in statement) || !statement.source) continue;
      const original = reExportedAs(statement, name);
      const definition = original && this.#imported(statement.source.value, original, imports);
      if (definition) return definition;
    }
    return undefined;
  }
}

export function nameOf(node: Node): string | undefined {
  if (node.type === "Identifier") return node.name;
  if (node.type === "StringLiteral") return node.value;
  if (node.type === "ThisExpression") return "this";
  if (node.type === "MemberExpression") return `${nameOf(node.object) ?? "?"}.${nameOf(node.property) ?? "?"}`;
  return undefined;
}

/** The other file's name for what this file calls `name`, if the specifier is what imports it. */
function importedAs(specifier: Node, name: string): string | undefined {
  switch (specifier.type) {
    case "ImportSpecifier":
      return specifier.local.name === name ? nameOf(specifier.imported) : undefined;
    case "ImportDefaultSpecifier":
      return specifier.local.name === name ? "default" : undefined;
    case "ImportNamespaceSpecifier":
      return name.startsWith(`${specifier.local.name}.`) ? name.slice(specifier.local.name.length + 1) : undefined;
    default:
      return undefined;
  }
}

/** The other file's name for what this file exports as `name`, if the statement may be what exports it. */
function reExportedAs(statement: Statement, name: string): string | undefined {
  if (statement.type === "ExportAllDeclaration") return name;
  if (statement.type !== "ExportNamedDeclaration") return undefined;
  const specifier = statement.specifiers.find(({ exported }) => nameOf(exported) === name);
  return specifier?.type === "ExportSpecifier" ? specifier.local.name : undefined;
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
  if (statement.type === "TSExportAssignment") return [["default", statement.expression]];
  if (statement.type === "VariableDeclaration") {
    return statement.declarations.flatMap(({ init }) => (init ? assignedToExports(init) : []));
  }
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
  if (assigned !== "module.exports") return assignedToExports(right);
  if (right.type !== "ObjectExpression") return [["default", right]];
  return right.properties.flatMap((property): Binding[] => {
    const key = property.type === "SpreadElement" ? undefined : nameOf(property.key);
    const value = property.type === "ObjectProperty" ? property.value : property;
    return key ? [[key, value]] : [];
  });
}
