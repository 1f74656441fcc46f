import { join, resolve } from "node:path";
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
import { readIfThere } from "../base/read-if-there";
import { decodeText } from "../base/text";
import { messageOf } from "../base/thrown";
import { type Config, configSchema } from "../contracts/config";
import { type SourceLocation, troupeError } from "../contracts/errors/errors";
import { displayPath } from "../contracts/errors/stack";
import { MAX_OPTION_DEPTH } from "../contracts/limits";
import { CONFIG_FILE } from "../contracts/names";
import { inspect } from "../contracts/options/check";
import { parseLeniently } from "./config-targets";

/** By a workspace's root, the file that stands in for its `troupe.json`. */
const chosenFiles = new Map<string, string>();

/**
 * Has this process read `file` in place of the workspace's `troupe.json`. The file must exist whenever it is read. The
 * paths in it are relative to `root`, as is `file` itself unless it is absolute.
 */
export function useConfigFile(root: string, file: string): void {
  chosenFiles.set(root, resolve(root, file));
}

export function configPathOf(root: string): string {
  return chosenFiles.get(root) ?? join(root, CONFIG_FILE);
}

/** What messages call the file. */
export function configNameOf(root: string): string {
  return displayPath(configPathOf(root), root);
}

/** Reads the workspace's `troupe.json`, if there is one. For any fault the whole file is refused, and the line is named. */
export function readConfig(root: string): Config | undefined {
  const file = configPathOf(root);
  const text = readText(root);
  if (text === undefined) return undefined;
  const { data, problems } = parseConfig(text);
  if (data) return data;
  const lines = problems.map((problem) => `${configNameOf(root)}:${problem.line}:${problem.column}: ${problem.text}.`);
  const { line = 1, column = 1 } = problems[0] ?? {};
  throw troupeError("INVALID_CONFIG", `${lines.join("\n")}\nNothing was applied.`, {
    location: { file, line, column },
  });
}

/** Where `troupe.json` has the value at `path`, if it has that value. An object is found at its key. */
export function locateInConfig(root: string, path: readonly string[]): SourceLocation | undefined {
  const file = configPathOf(root);
  const text = decodeText(readIfThere(file) ?? Buffer.alloc(0));
  const tree = parseLeniently(text);
  const node = tree && findNodeAtLocation(tree, [...path]);
  if (!tree || !node?.parent) return undefined;
  const { line, column } = problemAt(text, node.type === "object" ? offsetOf(tree, path) : node.offset, "");
  return { file, line, column };
}

/** Only the workspace's own `troupe.json` may be missing. */
function readText(root: string): string | undefined {
  const file = configPathOf(root);
  let bytes;
  try {
    bytes = readIfThere(file);
  } catch (cause) {
    throw troupeError("INVALID_CONFIG", `Cannot read ${file}: ${messageOf(cause)}.`, { cause });
  }
  if (bytes) return decodeText(bytes);
  if (!chosenFiles.has(root)) return undefined;
  throw troupeError("FILE_NOT_FOUND", `There is no file ${file}. Check the path that --config gives.`);
}

/** Gives the configuration, or else the problems of the first check that the text fails. */
function parseConfig(text: string): { data?: Config; problems: JsonProblem[] } {
  const tooDeepAt = offsetPastNestingLimit(text);
  if (tooDeepAt !== undefined) {
    return { problems: [problemAt(text, tooDeepAt, `this is nested more than ${MAX_OPTION_DEPTH} levels deep`)] };
  }

  const errors: ParseError[] = [];
  const tree = parseTree(text, errors, { allowTrailingComma: true });
  if (errors[0]) return { problems: [syntaxProblem(errors[0], text)] };
  // An empty file is more likely half written than meant to remove everything.
  if (!tree) return { problems: [problemAt(text, 0, "value expected")] };

  const misused = misusedKeys(tree, text);
  if (misused.length > 0) return { problems: misused };
  const rounded = roundedNumbers(tree, text);
  if (rounded.length > 0) return { problems: rounded };

  // The parser makes objects without a prototype, and cloning turns them into ordinary ones.
  const result = inspect(configSchema, structuredClone(getNodeValue(tree)));
  if (!result.problems) return { data: result.data, problems: [] };
  const problems = result.problems.map((problem) => problemAt(text, offsetOf(tree, problem.path), problem.text));
  return { problems: problems.sort((a, b) => a.line - b.line) };
}

/** The parser calls itself for each level and could overflow the stack, so the depth is checked before parsing. */
function offsetPastNestingLimit(text: string): number | undefined {
  const scanner = createScanner(text, true);
  let depth = 0;
  while (scanner.getPosition() < text.length) {
    scanner.scan();
    const first = text[scanner.getTokenOffset()];
    if (first === "{" || first === "[") depth++;
    if (first === "}" || first === "]") depth = Math.max(0, depth - 1);
    if (depth > MAX_OPTION_DEPTH) return scanner.getTokenOffset();
  }
  return undefined;
}

/** Turns the parser's code, such as `ColonExpected`, into words. */
function syntaxProblem({ error, offset }: ParseError, text: string): JsonProblem {
  const words = printParseErrorCode(error).replace(/\B[A-Z]/g, " $&");
  return problemAt(text, offset, words.toLowerCase());
}

/** Finds the keys whose values would be dropped in silence: `__proto__`, and a key that an object has twice. */
function misusedKeys({ type, children = [] }: Node, text: string): JsonProblem[] {
  const keys = type === "object" ? children.flatMap((property) => property.children?.[0] ?? []) : [];
  const problems: JsonProblem[] = [];
  const seen = new Set<string>();
  for (const key of keys) {
    const name = String(key.value);
    if (name === "__proto__") problems.push(problemAt(text, key.offset, `the key "${name}" cannot be used`));
    else if (seen.has(name)) problems.push(problemAt(text, key.offset, `the key "${name}" appears twice`));
    seen.add(name);
  }
  return [...problems, ...children.flatMap((child) => misusedKeys(child, text))];
}

/** Finds the numbers that JavaScript cannot hold exactly, such as a long id. */
function roundedNumbers({ type, offset, length, children = [] }: Node, text: string): JsonProblem[] {
  const problem = type === "number" ? parseJsonInput(text.slice(offset, offset + length)).problem : undefined;
  return problem ? [problemAt(text, offset, problem.text)] : children.flatMap((child) => roundedNumbers(child, text));
}

/** Where the key at `path` stands, or, for a missing key, where the nearest enclosing value does. */
function offsetOf(tree: Node, path: readonly PropertyKey[]): number {
  const node = findNodeAtLocation(tree, path as (string | number)[]);
  if (!node) return offsetOf(tree, path.slice(0, -1));
  return node.parent?.type === "property" ? node.parent.offset : node.offset;
}
