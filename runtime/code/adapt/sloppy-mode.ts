import type { Node } from "@babel/types";
import type { ParsedFile } from "./parsed-file";
import { assignedBy } from "./scopes";
import { ancestorsOf, dottedName, literalChoices, type Visit } from "./syntax";

const FUNCTION = /Function|Method$/;
/** The nodes within which `this` has a meaning of its own. */
const SETS_THIS = /^Function|Method$|^ClassBody$/;
const COMMONJS_NAMES = ["exports", "module", "require", "__dirname", "__filename"];

/** Whether code that strict mode's syntax allows would still run differently in it, as far as reading it can tell. */
export function reliesOnSloppyMode({ visits, scopes }: ParsedFile): boolean {
  const isImplicitGlobal = (target: Node): boolean =>
    target.type === "Identifier" && !COMMONJS_NAMES.includes(target.name) && !scopes.declarationOf(target);
  const isSloppy = (visit: Visit): boolean =>
    assignedBy(visit.node).some(isImplicitGlobal) ||
    (visit.node.type === "MemberExpression" && dottedName(visit.node) === "arguments.callee") ||
    isGlobalThis(visit) ||
    isFunctionUsedOutsideBlock(visit, visits);
  return visits.some(isSloppy);
}

/**
 * A bundle is an ES module, and all of it is strict. So a file that needs sloppy mode goes into the bundle as `text`, which
 * the host compiles under the file's own name. What the file requires and imports is bundled as usual.
 */
export function asScript(text: string, { visits, scopes }: ParsedFile, isEntry: boolean): string {
  // With the `try`, a module that is missing is an error only if the script gets as far as loading it.
  const loaders = (isLoader: (callee: Node) => boolean, arrow: string, load: string): string => {
    const specifiers = visits.flatMap(({ node }) =>
      node.type === "CallExpression" && isLoader(node.callee) ? (literalChoices(node.arguments[0]) ?? []) : [],
    );
    const entries = [...new Set(specifiers)]
      .map((specifier) => JSON.stringify(specifier))
      .map((name) => `${name}: ${arrow} { try { return ${load}(${name}); } catch (error) { throw error; } }`);
    return `{ ${entries.join(", ")} }`;
  };
  const required = loaders((callee) => scopes.isGlobal(callee, "require"), "() =>", "require");
  const imported = loaders((callee) => callee.type === "Import", "async () =>", "await import");
  // esbuild gives a default export to every file that mentions `module`, and a program should have none.
  const module = !isEntry || mayExport(text) ? "module" : "{ exports: {} }";
  return `__troupe.runScript(${module}, ${JSON.stringify(text)}, ${required}, ${imported});`;
}

export function mayExport(script: string): boolean {
  return /\bexports\b|^this\./m.test(script);
}

/** Syntax that Node refuses in a script. */
export function needsCompiler(node: Node): boolean {
  if (node.type === "MetaProperty") return node.meta.name === "import";
  return node.type === "Decorator" || (node.type === "VariableDeclaration" && node.kind.endsWith("using"));
}

/** `this` in a function that is called where it is written. */
function isGlobalThis(visit: Visit): boolean {
  if (visit.node.type !== "ThisExpression") return false;
  const ancestors = ancestorsOf(visit);
  const index = ancestors.findIndex(({ type }) => SETS_THIS.test(type));
  const outer = index < 0 ? undefined : ancestors[index + 1];
  return outer?.type === "CallExpression" && outer.callee === ancestors[index];
}

/** Only sloppy mode lets a function be used outside the block that declares it. */
function isFunctionUsedOutsideBlock({ node, parent: block }: Visit, visits: readonly Visit[]): boolean {
  if (node.type !== "FunctionDeclaration" || block?.node.type !== "BlockStatement") return false;
  if (FUNCTION.test(block.parent?.node.type ?? "")) return false;
  const hasSameName = (other: Node): boolean => other.type === "Identifier" && other.name === node.id?.name;
  return visits.some((visit) => hasSameName(visit.node) && !ancestorsOf(visit).includes(block.node));
}
