import { findNodeAtLocation, type Node, parseTree } from "jsonc-parser";
import type { ConfigEntry } from "../contracts/config-entry";

/** A `target` of `troupe.json`, and where its string stands in the text, with the quotes. */
export interface DeclaredTarget {
  readonly entry: ConfigEntry;
  readonly text: string;
  readonly offset: number;
  readonly length: number;
}

/** Finds the targets in the text of a `troupe.json`, which may be half written. */
export function declaredTargets(text: string): DeclaredTarget[] {
  const tree = parseLeniently(text);
  const actors = childrenOf(tree, "actors").flatMap(([name, node]) => targetIn(node, { kind: "actor", name }));
  const families = childrenOf(tree, "families").flatMap(([name, node]) => targetIn(node, { kind: "family", name }));
  const deployments = childrenOf(tree, "applications").flatMap(([name, application]) =>
    childrenOf(application, "deployments").flatMap(([deployment, node]) =>
      targetIn(node, { kind: "application", name, deployment }),
    ),
  );
  const schedules = childrenOf(tree, "schedules").flatMap(([name, node]) => targetIn(node, { kind: "schedule", name }));
  return [...actors, ...families, ...deployments, ...schedules];
}

/** What the value at this path is the target of, if it is a target. A family takes the same classes as an actor. */
export function kindOfTargetAt(path: readonly (string | number)[]): "actor" | "application" | "schedule" | undefined {
  if (path.at(-1) !== "target") return undefined;
  if (path.length === 3 && (path[0] === "actors" || path[0] === "families")) return "actor";
  if (path.length === 3 && path[0] === "schedules") return "schedule";
  return path.length === 5 && path[0] === "applications" && path[2] === "deployments" ? "application" : undefined;
}

/** Gives as much of the tree as can be made out. The parser overflows the stack on a text that is nested very deeply. */
export function parseLeniently(text: string): Node | undefined {
  try {
    return parseTree(text, [], { allowTrailingComma: true });
  } catch {
    return undefined;
  }
}

function childrenOf(parent: Node | undefined, key: string): [name: string, value: Node][] {
  const object = parent && findNodeAtLocation(parent, [key]);
  const properties = object?.type === "object" ? (object.children ?? []) : [];
  return properties.flatMap(({ children: [name, value] = [] }) => (value ? [[String(name?.value), value]] : []));
}

function targetIn(declaration: Node, entry: ConfigEntry): DeclaredTarget[] {
  const node = findNodeAtLocation(declaration, ["target"]);
  if (node?.type !== "string") return [];
  return [{ entry, text: String(node.value), offset: node.offset, length: node.length }];
}
