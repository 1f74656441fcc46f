import type { Node } from "@babel/types";
import { type ParsedFile, type Replacement, replacing } from "./parsed-file";
import { assignedBy } from "./scopes";
import { dottedName, type Visit } from "./syntax";

export const MAIN_MODULE_USE = /require\.main|process\.mainModule|\bmodule\.(parent|id|filename|paths?|require)\b/;
/** A bundled `module` has nothing but `exports`. */
const MODULE_FIELD = /^module\.(id|filename|paths?|require)$/;

/**
 * Makes CommonJS's ways of asking for the main module agree with `import.meta.main`, and fills in `module`. `entry` is
 * the bundle's own file, relative to the workspace.
 */
export function mainModuleReplacements({ visits, scopes }: ParsedFile, entry: string): Replacement[] {
  const mainModule = `__troupe.moduleAt(${JSON.stringify(entry)})`;

  /** `a.b` for a field of a global, and nothing for any other node. */
  const globalField = (node: Node): string => {
    const isField = node.type === "MemberExpression" || node.type === "OptionalMemberExpression";
    return isField && node.object.type === "Identifier" && !scopes.declarationOf(node.object) ? dottedName(node) : "";
  };
  const assignedFields = new Set(visits.flatMap(({ node }) => assignedBy(node)).map(globalField));
  /** A field that the file sets itself has to give that value back. */
  const providedField = (node: Node): string => (assignedFields.has(globalField(node)) ? "" : globalField(node));
  const isMainModule = (node: Node): boolean => ["require.main", "process.mainModule"].includes(providedField(node));
  const isMainTest = (node: Node): node is Node & { type: "BinaryExpression" } => {
    if (node.type !== "BinaryExpression" || !/^[!=]==?$/.test(node.operator)) return false;
    const sides = [node.left, node.right];
    return sides.some(isMainModule) && sides.some((side) => scopes.isGlobal(side, "module"));
  };

  const textFor = ({ node, parent }: Visit): string | undefined => {
    if (isMainTest(node)) return node.operator.startsWith("!") ? "!__troupe.meta.main" : "__troupe.meta.main";
    if (parent && isMainTest(parent.node)) return undefined;
    if (isMainModule(node)) return mainModule;
    const field = providedField(node);
    if (field === "module.parent") return `__troupe.parentOr(${mainModule})`;
    return MODULE_FIELD.test(field) ? field.replace("module", "__troupe.moduleAt(__troupe.filename)") : undefined;
  };
  return visits.flatMap((visit) => {
    const text = textFor(visit);
    return text === undefined ? [] : replacing(visit.node, text);
  });
}
