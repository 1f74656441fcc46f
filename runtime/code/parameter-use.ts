import type { Function as FunctionNode, Node } from "@babel/types";
import { dottedName, type Visit, visitsOf } from "./adapt/syntax";

/** What a function's own code takes one of its parameters for. */
export type ParameterUse = "object" | "number" | "unknown";

const ARITHMETIC = new Set(["-", "*", "/", "%", "**", "<", "<=", ">", ">="]);
/** Functions that read an object's keys, and guards such as `isRow`, which ask what kind of value they are given. */
const OBJECT_CALLEE = /^Object\.|(^|\.)is(?!NaN|Finite|Integer)[A-Z]\w*$/;

/**
 * Tells whether a function reads a parameter as an object with these `keys`, or computes with it. Scopes are not
 * followed, so a name that is bound again anywhere in the function counts as an object, which nothing is refused for.
 */
export function parameterUse(definition: FunctionNode, name: string, keys: readonly string[]): ParameterUse {
  const mentions = visitsOf(definition).filter(({ node }) => node.type === "Identifier" && node.name === name);
  const declarations: Node[] = definition.params.map((each) => (each.type === "AssignmentPattern" ? each.left : each));
  const uses = mentions.filter(({ node }) => !declarations.includes(node)).map((visit) => useAt(visit, keys));
  if (uses.includes("object")) return "object";
  return uses.includes("number") ? "number" : "unknown";
}

function useAt({ node, parent }: Visit, keys: readonly string[]): ParameterUse {
  const outer = parent?.node;
  if (!outer) return "unknown";
  if ("params" in outer && (outer.params as Node[]).includes(node)) return "object";
  switch (outer.type) {
    case "TSAsExpression":
    case "TSNonNullExpression":
      return useAt(parent, keys);
    case "MemberExpression":
    case "OptionalMemberExpression":
      if (outer.object !== node) return "unknown";
      return outer.computed || keys.includes(dottedName(outer.property)) ? "object" : "unknown";
    case "VariableDeclarator":
      return outer.id === node || outer.id.type === "ObjectPattern" ? "object" : "unknown";
    case "AssignmentExpression":
      if (outer.operator === "=") {
        return outer.left === node || outer.left.type === "ObjectPattern" ? "object" : "unknown";
      }
      return ARITHMETIC.has(outer.operator.slice(0, -1)) ? "number" : "unknown";
    case "ObjectProperty":
      return parent.parent?.node.type === "ObjectPattern" ? "object" : "unknown";
    case "AssignmentPattern":
    case "ArrayPattern":
    case "RestElement":
    case "CatchClause":
    case "SpreadElement":
    case "ForInStatement":
      return "object";
    case "UnaryExpression":
      // A function that asks what it was given is ready for more than one kind of value.
      if (outer.operator === "typeof") return "object";
      return outer.operator === "-" || outer.operator === "+" ? "number" : "unknown";
    case "BinaryExpression": {
      if (outer.operator === "in" || outer.operator === "instanceof") return "object";
      const addsNumber =
        outer.operator === "+" && [outer.left, outer.right].some(({ type }) => type === "NumericLiteral");
      return addsNumber || ARITHMETIC.has(outer.operator) ? "number" : "unknown";
    }
    case "CallExpression":
      if (OBJECT_CALLEE.test(dottedName(outer.callee))) return "object";
      return dottedName(outer.callee).startsWith("Math.") ? "number" : "unknown";
    default:
      return "unknown";
  }
}
