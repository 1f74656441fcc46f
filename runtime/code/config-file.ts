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
import { type Config, configSchema, type ConfigSections, type WrittenConfig } from "../contracts/config";
import { type SourceLocation, troupeError } from "../contracts/errors/errors";
import { displayPath } from "../contracts/errors/stack";
import { MAX_OPTION_DEPTH } from "../contracts/limits";
import { CONFIG_FILE } from "../contracts/names";
import type { OptionProblem } from "../contracts/options/check";
import { inspectResolved, problemsAsWritten } from "../contracts/placeholders";
import { parseLeniently } from "./config-targets";

export const RUNTIME_VARIABLES_ADVICE =
  'Only the environment that the runtime was started with counts. Start it again with the variables set, after "troupe stop" if it still runs.';

/** A file that has passed every check which needs no variable. */
interface Source {
  readonly text: string;
  readonly tree: Node;
  readonly written: WrittenConfig;
}

/** By a workspace's root, the file that stands in for its `troupe.json`. */
const chosenFiles = new Map<string, string>();

/**
 * Has this process read `file` in place of the workspace's `troupe.json`. The file must exist whenever it is read. The
 * paths in it are relative to `root`, as is `file` itself unless it is absolute. Without a file, `troupe.json` is read again.
 *
 * A client passes `runtime.configFile` of the status, so that it reads the file that the runtime reads.
 */
export function useConfigFile(root: string, file: string | undefined): void {
  if (file === undefined) chosenFiles.delete(root);
  else chosenFiles.set(root, resolve(root, file));
}

export function chosenConfigFile(root: string): string | undefined {
  return chosenFiles.get(root);
}

export function configPathOf(root: string): string {
  return chosenFiles.get(root) ?? join(root, CONFIG_FILE);
}

/** What messages call the file. */
export function configNameOf(root: string): string {
  return displayPath(configPathOf(root), root);
}

/**
 * Reads the workspace's `troupe.json`, if there is one. For any fault the whole file is refused, and the line is named.
 * Placeholders are resolved from this process's environment, so this is only for the runtime.
 */
export function readConfig(root: string): Config | undefined {
  const source = readSource(root);
  return source && { ...resolveSections(source.written, source, root), written: source.written };
}

/** Like `readConfig`, but needs only the variables of one section. */
export function readConfigSection<Key extends keyof ConfigSections>(root: string, key: Key): ConfigSections[Key] {
  const source = readSource(root);
  return source && resolveSections({ [key]: source.written[key] }, source, root)[key];
}

/** Like `readConfig`, but resolves nothing. This is for the command line and the editor, whose variables do not count. */
export function readWrittenConfig(root: string): WrittenConfig | undefined {
  return readSource(root)?.written;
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

/** Throws the problems of the first check that the file fails. */
function readSource(root: string): Source | undefined {
  const text = readText(root);
  if (text === undefined) return undefined;
  const tooDeepAt = offsetPastNestingLimit(text);
  if (tooDeepAt !== undefined) {
    throw refusal([problemAt(text, tooDeepAt, `this is nested more than ${MAX_OPTION_DEPTH} levels deep`)], root);
  }

  const errors: ParseError[] = [];
  const tree = parseTree(text, errors, { allowTrailingComma: true });
  if (errors[0]) throw refusal([syntaxProblem(errors[0], text)], root);
  // An empty file is more likely half written than meant to remove everything.
  if (!tree) throw refusal([problemAt(text, 0, "value expected")], root);

  const misused = misusedKeys(tree, text);
  if (misused.length > 0) throw refusal(misused, root);
  const rounded = roundedNumbers(tree, text);
  if (rounded.length > 0) throw refusal(rounded, root);

  // The parser makes objects without a prototype, and cloning turns them into ordinary ones.
  const source = { text, tree, written: structuredClone(getNodeValue(tree)) as WrittenConfig };
  const problems = problemsAsWritten(configSchema, source.written);
  if (problems.length > 0) throw refusal(located(problems, source), root);
  return source;
}

function resolveSections(sections: object, source: Source, root: string): ConfigSections {
  const { data, problems } = inspectResolved(configSchema, sections, process.env);
  if (problems) throw refusal(located(problems, source), root, [RUNTIME_VARIABLES_ADVICE]);
  return data;
}

function located(problems: readonly OptionProblem[], { text, tree }: Source): JsonProblem[] {
  const all = problems.map((problem) => problemAt(text, offsetOf(tree, problem.path), problem.text));
  return all.sort((a, b) => a.line - b.line);
}

function refusal(problems: readonly JsonProblem[], root: string, advice: readonly string[] = []): Error {
  const lines = problems.map((problem) => `${configNameOf(root)}:${problem.line}:${problem.column}: ${problem.text}.`);
  const { line = 1, column = 1 } = problems[0] ?? {};
  return troupeError("INVALID_CONFIG", [...lines, ...advice, "Nothing was applied."].join("\n"), {
    location: { file: configPathOf(root), line, column },
  });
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
