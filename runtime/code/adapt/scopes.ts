import type { Node } from "@babel/types";
import { dottedName, type Visit } from "./syntax";

/** The nodes that hold a `var`, and those that hold any other declaration. */
const VAR_SCOPE = /^(Program|StaticBlock|TSModuleBlock)$|Function(Declaration|Expression)$|Method$/;
const BLOCK_SCOPE = /^(Program|StaticBlock|TSModuleBlock|(Block|Switch|For|ForIn|ForOf)Statement)$/;

/**
 * Tells what each name in one file refers to. Nothing may be rewritten for its name alone, since `module` or `require`
 * can be a variable of the user's.
 *
 * `@babel/traverse` knows this too, but takes longer to load than a project takes to build, and the check for implicit
 * globals would need it for nearly every CommonJS file.
 */
export class Scopes {
  readonly #declarations = new Map<Node, Map<string, Visit>>();
  readonly #identifiers = new Map<Node, Visit>();

  constructor(visits: readonly Visit[]) {
    for (const visit of visits) {
      if (visit.node.type === "Identifier") this.#identifiers.set(visit.node, visit);
      else this.#declareNamesOf(visit);
    }
  }

  /** What declares an identifier: a declarator, an import's specifier, a class, or a function or clause that takes it. */
  declarationOf(node: Node): Visit | undefined {
    if (node.type !== "Identifier") return undefined;
    for (let scope = this.#identifiers.get(node); scope; scope = scope.parent) {
      const declaration = this.#declarations.get(scope.node)?.get(node.name);
      if (declaration) return declaration;
    }
    return undefined;
  }

  /** Whether this is the `name` that Node provides, as against a variable of the file's own. */
  isGlobal(node: Node, name: string): boolean {
    return node.type === "Identifier" && node.name === name && !this.declarationOf(node);
  }

  /** The expression with which a variable is declared. */
  initialValueOf(node: Node): Node | undefined {
    const declaration = this.declarationOf(node)?.node;
    if (declaration?.type !== "VariableDeclarator" || declaration.id.type !== "Identifier") return undefined;
    return declaration.init ?? undefined;
  }

  /** Whether the file declares this class itself, and not as a kind of another. */
  isOwnClass(node: Node): boolean {
    const declaration = this.initialValueOf(node) ?? this.declarationOf(node)?.node;
    if (declaration?.type === "ClassDeclaration" || declaration?.type === "ClassExpression") {
      return !declaration.superClass;
    }
    return declaration?.type === "FunctionDeclaration" && declaration.id?.name === dottedName(node);
  }

  #declareNamesOf(visit: Visit): void {
    const { node, parent } = visit;
    // TypeScript's `declare` only describes what is there already.
    if ("declare" in node && node.declare) return;
    if ("params" in node) this.#declare(node.params, node, visit);
    switch (node.type) {
      case "VariableDeclarator":
        if (parent?.node.type !== "VariableDeclaration" || parent.node.declare) break;
        this.#declare([node.id], scopeAround(visit, parent.node.kind === "var" ? VAR_SCOPE : BLOCK_SCOPE), visit);
        break;
      case "FunctionDeclaration":
      case "ClassDeclaration":
      case "TSEnumDeclaration":
      case "TSModuleDeclaration":
      case "TSImportEqualsDeclaration":
        this.#declare([node.id], scopeAround(visit, BLOCK_SCOPE), visit);
        break;
      case "FunctionExpression":
      case "ClassExpression":
        this.#declare([node.id], node, visit);
        break;
      case "CatchClause":
        this.#declare([node.param], node, visit);
        break;
      case "ImportSpecifier":
      case "ImportDefaultSpecifier":
      case "ImportNamespaceSpecifier":
        this.#declare([node.local], scopeAround(visit, BLOCK_SCOPE), visit);
        break;
      default:
    }
  }

  #declare(patterns: readonly (Node | null | undefined)[], scope: Node, declaration: Visit): void {
    const declarations = this.#declarations.get(scope) ?? new Map<string, Visit>();
    this.#declarations.set(scope, declarations);
    for (const target of patterns.flatMap(targetsIn)) {
      if (target.type === "Identifier") declarations.set(target.name, declaration);
    }
  }
}

/** The variables and properties that a pattern assigns to. */
function targetsIn(pattern: Node | null | undefined): Node[] {
  switch (pattern?.type) {
    case "Identifier":
    case "MemberExpression":
      return [pattern];
    case "ObjectPattern":
      return pattern.properties.flatMap(targetsIn);
    case "ArrayPattern":
      return pattern.elements.flatMap(targetsIn);
    case "ObjectProperty":
      return targetsIn(pattern.value);
    case "AssignmentPattern":
      return targetsIn(pattern.left);
    case "RestElement":
      return targetsIn(pattern.argument);
    case "TSParameterProperty":
      return targetsIn(pattern.parameter);
    default:
      return [];
  }
}

/** The variables and properties that an assignment, or the head of a loop, sets without declaring them. */
export function assignedBy(node: Node): Node[] {
  const assigns =
    node.type === "AssignmentExpression" || node.type === "ForInStatement" || node.type === "ForOfStatement";
  return assigns ? targetsIn(node.left) : [];
}

function scopeAround(visit: Visit, kind: RegExp): Node {
  let scope = visit.parent ?? visit;
  while (scope.parent && !kind.test(scope.node.type)) scope = scope.parent;
  return scope.node;
}
