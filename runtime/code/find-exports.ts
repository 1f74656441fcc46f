import type { Node } from "@babel/types";
import {
  hasMember,
  instanceMembers,
  isClass,
  isFunction,
  type Members,
  NO_MEMBERS,
  objectMembers,
  parametersOf,
} from "./members";
import { type ReadImport, SourceModule } from "./source-module";

/** An export that Troupe could run, as far as its syntax tells. */
export interface FoundExport extends Members {
  readonly name: string;
  /** An `object` is any other value that may have a `fetch` method, such as a Hono app. */
  readonly kind: "class" | "function" | "object";
  /** The line of the definition, counted from 1. */
  readonly line: number;
  /** Whether it is a class that may have a `state` property, which is what a durable actor keeps. */
  readonly hasState: boolean;
}

/**
 * Finds a file's exports by parsing it; nothing in it runs. A file that does not parse throws a `SyntaxError`.
 * With `readImport`, a class also has the constructor and the members that it inherits from another file.
 */
export function findExports(text: string, fileName: string, readImport?: ReadImport): FoundExport[] {
  return exportsOf(new SourceModule(text, fileName, readImport));
}

export function exportsOf(module: SourceModule): FoundExport[] {
  return module.exports.flatMap(([name, node]) => describeExport(name, module.resolve(node), module) ?? []);
}

function describeExport(name: string, node: Node, module: SourceModule): FoundExport | undefined {
  const found = { name, line: node.loc?.start.line ?? 1, hasState: false };
  if (isClass(node)) {
    if ("abstract" in node && node.abstract) return undefined;
    const members = instanceMembers(node, module);
    return { ...found, ...members, kind: "class", hasState: Boolean(node.superClass) || hasMember(members, "state") };
  }
  if (isFunction(node)) {
    const parameters = parametersOf(node, module, module.overloadsOf(node));
    return { ...found, ...NO_MEMBERS, kind: "function", parameters };
  }
  if (!["ObjectExpression", "NewExpression", "CallExpression"].includes(node.type)) return undefined;
  // A value whose members cannot be seen counts only under a name that is usual for an app.
  const members = objectMembers({ node, module });
  const mayServe = hasMember(members, "fetch") || (members.mayHaveMore && (name === "default" || name === "app"));
  return mayServe ? { ...found, ...members, kind: "object" } : undefined;
}
