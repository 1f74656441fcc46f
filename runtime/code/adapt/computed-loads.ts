import { dirname, resolve } from "node:path";
import type { CallExpression, Node } from "@babel/types";
import { type ParsedFile, replacing } from "./parsed-file";
import type { Finding } from "./path-use";
import { isPath, type PathValues } from "./path-values";
import { lastName, literalChoices, literalText } from "./syntax";

// A function that is sent as text has no `__troupe`, and falls back on a true `import()`.
const IMPORTER = `typeof __troupe === "object" ? __troupe.import : (name, options) => import(name, options)`;
// `Object(…)` serves as a pair of parentheses. Bare ones would call the line before, if that has no semicolon.
const IMPORT_FROM_FILE = `Object(${IMPORTER})`;

/** What a call of `require` or `import` loads, where esbuild cannot tell. Any other call gives nothing. */
export function computedLoad(call: CallExpression, source: ParsedFile, values: PathValues, isScript: boolean): Finding {
  const { callee } = call;
  const [argument] = call.arguments;
  const isImport = callee.type === "Import";
  const isBuiltIn = isImport || source.scopes.isGlobal(callee, "require");
  if (!argument || !(isBuiltIn || isRequireOfFile(callee, source, values))) return {};
  // esbuild never sees the code of a script, so `asScript` gives it the literal names, and `__troupe` hands them out.
  if (literalChoices(argument)) {
    return isScript && isImport ? { replacements: [replacing(callee, IMPORT_FROM_FILE)] } : {};
  }
  const isPattern = isBuiltIn && /^\.\.?\//.test(textAtEdge(argument, "left"));
  // For a pattern such as `./locales/${name}.json`, esbuild bundles all that matches by itself.
  if (isPattern && !isScript && /\.(json|txt)$/.test(textAtEdge(argument, "right"))) return {};

  const from = source.file;
  const paths = values.of(argument).filter(isPath);
  const kind = isPattern ? "import" : "load";
  const uses = paths.map((path) => ({ kind, path: resolve(dirname(from), path), from }) as const);
  if (isImport) {
    return { uses, replacements: [replacing(callee, uses.length > 0 ? "__troupe.import" : IMPORT_FROM_FILE)] };
  }
  return { uses, replacements: isBuiltIn && uses.length > 0 ? [replacing(callee, "__troupe.require")] : [] };
}

/** Whether a variable holds `createRequire(import.meta.url)`, and so finds paths as the file's own `require` would. */
function isRequireOfFile(callee: Node, { file, scopes }: ParsedFile, values: PathValues): boolean {
  const value = scopes.initialValueOf(callee);
  if (value?.type !== "CallExpression" || lastName(value.callee) !== "createRequire") return false;
  return value.arguments.flatMap((base) => values.of(base)).every((base) => base === file);
}

/** The fixed text with which a concatenation or a template begins or ends. */
function textAtEdge(node: Node, side: "left" | "right"): string {
  if (node.type === "BinaryExpression") return textAtEdge(node[side], side);
  if (node.type === "TemplateLiteral") return node.quasis.at(side === "left" ? 0 : -1)?.value.raw ?? "";
  return literalText(node) ?? "";
}
