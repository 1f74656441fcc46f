import type { Node } from "@babel/types";
import type { Replacement } from "./path-uses";
import { dottedName, type Visit } from "./syntax";

export const MAIN_MODULE_USE = /require\.main|process\.mainModule|\bmodule\.(parent|id|filename|paths?|require)\b/;
/** A bundled `module` has nothing but `exports`. */
const MODULE_FIELD = /^module\.(id|filename|paths?|require)$/;

/**
 * Makes CommonJS's ways of asking for the main module agree with `import.meta.main`, and fills in `module`. `entry` is the bundle's own file,
 * relative to the workspace.
 */
export function mainModuleReplacements(visits: readonly Visit[], entry: string): Replacement[] {
  const mainModule = `__troupe.moduleAt(${JSON.stringify(entry)})`;
  const textFor = ({ node, parent }: Visit): string | undefined => {
    if (isMainTest(node)) return node.operator.startsWith("!") ? "!__troupe.meta.main" : "__troupe.meta.main";
    const isAssigned = parent?.node.type === "AssignmentExpression" && parent.node.left === node;
    if (node.type !== "MemberExpression" || isAssigned || (parent && isMainTest(parent.node))) return undefined;
    if (isMainModule(node)) return mainModule;
    const name = declaresModule ? "" : dottedName(node);
    if (name === "module.parent") return `__troupe.parentOr(${mainModule})`;
    return MODULE_FIELD.test(name) ? name.replace("module", "__troupe.moduleAt(__filename)") : undefined;
  };
  const declaresModule = visits.some(bindsModule);
  return visits.flatMap((visit) => {
    const text = textFor(visit);
    const start = visit.node.start ?? 0;
    const end = visit.node.end ?? 0;
    return text === undefined ? [] : { start, end, text };
  });
}

function isMainTest(node: Node): node is Node & { type: "BinaryExpression" } {
  if (node.type !== "BinaryExpression" || !/^[!=]==?$/.test(node.operator)) return false;
  const sides = [node.left, node.right];
  return sides.some(isMainModule) && sides.some((side) => side.type === "Identifier" && side.name === "module");
}

function isMainModule(node: Node): boolean {
  return node.type === "MemberExpression" && ["require.main", "process.mainModule"].includes(dottedName(node));
}

/** Whether this is a variable or a parameter of the code's own that is called `module`. */
function bindsModule({ node, parent }: Visit): boolean {
  if (node.type !== "Identifier" || node.name !== "module" || !parent) return false;
  const outer = parent.node;
  if (outer.type === "VariableDeclarator") return outer.id === node;
  return "params" in outer ? (outer.params as Node[]).includes(node) : parent.parent?.node.type === "ObjectPattern";
}
