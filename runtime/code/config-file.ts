import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import {
  createScanner,
  findNodeAtLocation,
  getNodeValue,
  type Node,
  type ParseError,
  parseTree,
  printParseErrorCode,
} from "jsonc-parser";
import { type JsonProblem, parseJsonInput, problemAt } from "../base/json-input";
import { decodeText } from "../base/text";
import { type Config, configSchema } from "../contracts/config";
import { troupeError } from "../contracts/errors/errors";
import { MAX_OPTION_DEPTH } from "../contracts/limits";
import { CONFIG_FILE } from "../contracts/names";
import { inspect } from "../contracts/options/check";

/** Reads the workspace's `troupe.json`, if it has one. Any fault refuses the whole file, with its line. */
export function readConfig(root: string): Config | undefined {
  const file = join(root, CONFIG_FILE);
  if (!existsSync(file)) return undefined;
  const text = decodeText(readFileSync(file));
  const refuse = (problems: JsonProblem[]): never => {
    const lines = problems.map(({ line, column, text: what }) => `${CONFIG_FILE}:${line}:${column}: ${what}.`);
    const { line = 1, column = 1 } = problems[0] ?? {};
    throw troupeError("INVALID_CONFIG", `${lines.join("\n")}\nNothing was applied.`, {
      location: { file, line, column },
    });
  };

  const deepAt = offsetPastNestingLimit(text);
  if (deepAt !== undefined) {
    refuse([problemAt(text, deepAt, `this is nested more than ${MAX_OPTION_DEPTH} levels deep`)]);
  }
  const errors: ParseError[] = [];
  // An empty file is more likely half written than meant to remove everything.
  const tree = parseTree(text, errors, { allowTrailingComma: true });
  if (!tree || errors[0]) {
    const words = errors[0] ? printParseErrorCode(errors[0].error).replace(/\B[A-Z]/g, " $&") : "value expected";
    return refuse([problemAt(text, errors[0]?.offset ?? 0, words.toLowerCase())]);
  }
  const misused = misusedKeys(tree);
  if (misused.length > 0) {
    refuse(misused.map(([key, why]) => problemAt(text, key.offset, `the key "${String(key.value)}" ${why}`)));
  }

  const rounded = roundedNumbers(tree, text);
  if (rounded.length > 0) refuse(rounded);

  const result = inspect(configSchema, structuredClone(getNodeValue(tree)));
  if (!result.problems) return result.data;
  const problems = result.problems.map(({ path, text: what }) => problemAt(text, offsetOf(tree, path), what));
  return refuse(problems.sort((a, b) => a.line - b.line));
}

/** The parser calls itself for each level, so this is asked first. */
function offsetPastNestingLimit(text: string): number | undefined {
  const scanner = createScanner(text, true);
  for (let depth = 0; scanner.getPosition() < text.length;) {
    scanner.scan();
    const first = text[scanner.getTokenOffset()];
    if (first === "}" || first === "]") depth = Math.max(0, depth - 1);
    else if ((first === "{" || first === "[") && ++depth > MAX_OPTION_DEPTH) return scanner.getTokenOffset();
  }
  return undefined;
}

/** Keys that a parser would silently drop. */
function misusedKeys({ type, children = [] }: Node): [Node, string][] {
  const keys = type === "object" ? children.flatMap((property) => property.children?.[0] ?? []) : [];
  const seen = new Set<unknown>();
  const here = keys.flatMap((key): [Node, string][] => {
    if (key.value === "__proto__") return [[key, "cannot be used"]];
    return seen.size === seen.add(key.value).size ? [[key, "appears twice"]] : [];
  });
  return [...here, ...children.flatMap(misusedKeys)];
}

function roundedNumbers({ type, offset, length, children = [] }: Node, text: string): JsonProblem[] {
  const problem = type === "number" ? parseJsonInput(text.slice(offset, offset + length)).problem : undefined;
  return problem ? [problemAt(text, offset, problem.text)] : children.flatMap((child) => roundedNumbers(child, text));
}

/** Where the key at `path` stands, or else the nearest thing around it that is there. */
function offsetOf(tree: Node, path: readonly PropertyKey[]): number {
  const node = findNodeAtLocation(tree, path as (string | number)[]);
  if (!node) return offsetOf(tree, path.slice(0, -1));
  return node.parent?.type === "property" ? node.parent.offset : node.offset;
}
