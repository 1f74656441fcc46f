import type { Node } from "@babel/types";
import { ancestorsOf, dottedName, literalText, type Visit } from "./syntax";

const FUNCTION = /Function|Method$/;
const COMMONJS_NAMES = ["exports", "module", "require", "__dirname", "__filename"];

/** Whether code that strict mode's syntax allows would still run differently in it, as far as reading it can tell. */
export function reliesOnSloppyMode(visits: readonly Visit[]): boolean {
  const declared = declarationsByScope(visits);
  const isDeclared = (name: string, visit: Visit): boolean =>
    COMMONJS_NAMES.includes(name) || ancestorsOf(visit).some((scope) => declared.get(scope)?.has(name));
  return visits.some(
    (visit) =>
      assignedNames(visit.node).some((name) => !isDeclared(name, visit)) ||
      (visit.node.type === "MemberExpression" && dottedName(visit.node) === "arguments.callee") ||
      isGlobalThis(visit) ||
      isFunctionInBlock(visit),
  );
}

/**
 * A bundle is an ES module, and all of it is strict. So a file that needs sloppy mode goes into the bundle as text, which
 * the host compiles under the file's own name. What the file requires is bundled as usual.
 */
export function asScript(code: string, visits: readonly Visit[]): string {
  const specifiers = visits.flatMap(({ node }) =>
    node.type === "CallExpression" && dottedName(node.callee) === "require"
      ? (literalText(node.arguments[0]) ?? [])
      : [],
  );
  // With the `try`, a module that is missing is an error only if the script gets as far as requiring it.
  const loaders = [...new Set(specifiers)]
    .map((specifier) => JSON.stringify(specifier))
    .map((name) => `${name}: () => { try { return require(${name}); } catch (error) { throw error; } }`);
  // esbuild gives a default export to every file that mentions `module`, and a program should have none.
  const module = mayExport(code) ? "module" : "{ exports: {} }";
  return `__troupe.runScript(${module}, ${JSON.stringify(code)}, { ${loaders.join(", ")} });`;
}

export function mayExport(script: string): boolean {
  return /\bexports\b|^this\./m.test(script);
}

/** Blocks are not told apart from the function that they are in. */
function declarationsByScope(visits: readonly Visit[]): Map<Node, Set<string>> {
  const declared = new Map<Node, Set<string>>();
  const declare = (scope: Node | undefined, patterns: readonly (Node | null | undefined)[]): void => {
    if (!scope) return;
    const names = declared.get(scope) ?? new Set();
    for (const name of patterns.flatMap(namesIn)) names.add(name);
    declared.set(scope, names);
  };
  for (const visit of visits) {
    const { node } = visit;
    if ("params" in node) declare(node, node.params);
    if (node.type === "CatchClause") declare(node, [node.param]);
    if (node.type === "VariableDeclarator" || node.type === "FunctionDeclaration" || node.type === "ClassDeclaration") {
      const scope = ancestorsOf(visit).find(({ type }) => FUNCTION.test(type) || type === "Program");
      declare(scope, [node.id]);
    }
  }
  return declared;
}

function assignedNames(node: Node): string[] {
  const isLoop = node.type === "ForInStatement" || node.type === "ForOfStatement";
  return isLoop || (node.type === "AssignmentExpression" && node.operator === "=") ? namesIn(node.left) : [];
}

function namesIn(pattern: Node | null | undefined): string[] {
  switch (pattern?.type) {
    case "Identifier":
      return [pattern.name];
    case "ObjectPattern":
      return pattern.properties.flatMap(namesIn);
    case "ArrayPattern":
      return pattern.elements.flatMap(namesIn);
    case "ObjectProperty":
      return namesIn(pattern.value);
    case "AssignmentPattern":
      return namesIn(pattern.left);
    case "RestElement":
      return namesIn(pattern.argument);
    default:
      return [];
  }
}

/** `this` in a function that is called where it is written. */
function isGlobalThis(visit: Visit): boolean {
  if (visit.node.type !== "ThisExpression") return false;
  const ancestors = ancestorsOf(visit);
  const index = ancestors.findIndex(({ type }) => /^Function|Method$|^ClassBody$/.test(type));
  const outer = index < 0 ? undefined : ancestors[index + 1];
  return outer?.type === "CallExpression" && outer.callee === ancestors[index];
}

/** In sloppy mode, such a function can also be used after its block. */
function isFunctionInBlock({ node, parent }: Visit): boolean {
  const isInBlock = node.type === "FunctionDeclaration" && parent?.node.type === "BlockStatement";
  return isInBlock && !FUNCTION.test(parent.parent?.node.type ?? "");
}
