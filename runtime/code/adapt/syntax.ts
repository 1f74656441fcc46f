import type { Node } from "@babel/types";

/** A node and the way to it. */
export interface Visit {
  readonly node: Node;
  readonly parent?: Visit;
}

/** Every node below `root`, each before its children. Code may nest too deeply for recursion. */
export function visitsOf(root: Node): Visit[] {
  const visits: Visit[] = [{ node: root }];
  for (const parent of visits) {
    for (const value of Object.values(parent.node)) {
      if (isNode(value)) visits.push({ node: value, parent });
      if (!Array.isArray(value)) continue;
      for (const node of value) if (isNode(node)) visits.push({ node, parent });
    }
  }
  return visits;
}

/** The nodes around a visit's, from the inside out. */
export function ancestorsOf(visit: Visit): Node[] {
  const nodes: Node[] = [];
  for (let outer = visit.parent; outer; outer = outer.parent) nodes.push(outer.node);
  return nodes;
}

export function isNode(value: unknown): value is Node {
  return typeof value === "object" && typeof (value as Partial<Node> | null)?.type === "string";
}

/** `a.b.c` for a chain of plain names. Any other part of the chain is empty. */
export function dottedName(node: Node | null | undefined): string {
  switch (node?.type) {
    case "Identifier":
      return node.name;
    case "StringLiteral":
      return node.value;
    case "MetaProperty":
      return `${node.meta.name}.${node.property.name}`;
    case "MemberExpression":
    case "OptionalMemberExpression":
      return `${dottedName(node.object)}.${node.computed ? "" : dottedName(node.property)}`;
    // TypeScript compiles a call of an imported function to `(0, module.name)()`.
    case "SequenceExpression":
      return dottedName(node.expressions.at(-1));
    default:
      return "";
  }
}

/** `c` for `a.b.c`. */
export function lastName(node: Node): string {
  return dottedName(node).split(".").at(-1) ?? "";
}

/** The text of a string that has no computed part. */
export function literalText(node: Node | undefined): string | undefined {
  if (node?.type === "StringLiteral") return node.value;
  return node?.type === "TemplateLiteral" && node.expressions.length === 0 ? node.quasis[0]?.value.cooked : undefined;
}

/** The texts of a string, or of a condition that chooses among strings. esbuild follows an import of either. */
export function literalChoices(node: Node | undefined): string[] | undefined {
  if (node?.type === "ConditionalExpression") {
    const first = literalChoices(node.consequent);
    const second = literalChoices(node.alternate);
    return first && second && [...first, ...second];
  }
  if (node?.type === "TSAsExpression") return literalChoices(node.expression);
  const text = literalText(node);
  return text === undefined ? undefined : [text];
}
