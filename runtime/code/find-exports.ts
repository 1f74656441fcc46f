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
import { findServers, type FoundServer } from "./servers/find-servers";
import { type ReadImport, SourceModule } from "./source-module";

/** An export that Troupe could run, as far as its syntax tells. */
export interface FoundExport extends Members {
  readonly name: string;
  /** An `object` is any other value that may have a `fetch` method. */
  readonly kind: "class" | "function" | "object" | "server";
  /** Set for the kind `server`, which may also be one that the file starts and does not export. */
  readonly server?: FoundServer;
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
  const found = module.exports.flatMap(([name, node]) => describeExport(name, module.resolve(node), module) ?? []);
  const isDefaultTaken = found.some(
    (each) => each.name === "default" && (each.kind !== "object" || hasMember(each, "fetch")),
  );
  const servers = findServers(module, isDefaultTaken);
  const others = found.filter(({ name }) => !servers.some(({ names }) => names.includes(name)));
  return [...servers.map(describeServer), ...others];
}

function describeServer(server: FoundServer): FoundExport {
  return { ...NO_MEMBERS, name: server.name, kind: "server", line: server.line, hasState: false, server };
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
