import { isBuiltin } from "node:module";
import type { Class, Identifier, Node } from "@babel/types";
import { isNode } from "./adapt/syntax";
import { BundleText, type Edit, type Place } from "./bundle-text";

// esbuild puts a number after a name that is taken, an underscore before the name of a class that refers to itself, and
// a name on a default export. Its option `keepNames` makes up for that with a helper, which it calls for every function
// and class. But a function that is sent as text, as to `vm` or to a browser, cannot reach any helper. So the few names
// that did change are put right here, by code that needs nothing but JavaScript's own `Object`.

const NAME = String.raw`[\p{ID_Continue}$]+`;
/** The places where a function or a class may get its name. The pattern finds them all, and may find more. */
const NAMING = new RegExp(
  String.raw`(?<=\b(?:function\*?|class) )${NAME}|(?<![\p{ID_Continue}$])${NAME}(?= [?|&]*= (?:async|function|class|\(|/\*|$))`,
  "gu",
);
/** A quicker test, which every line with such a place passes. */
const MAY_NAME = /function|class|= (?:async|\(|\/\*|$)/;
const CHANGED_NAME = /^_|\d$|_default$/;
/** A class expression with decorators is first assigned to a variable of the bundler's, in a list with commas. */
const DECORATED_CLASS = /[( ]_[a-z]\d* = class\b/;
const TEMPORARY = /^_[a-z]\d*$/;
const NAMING_OPERATORS = ["=", "??=", "||=", "&&="];
const OWN_REQUIRE = /^\s*(?:var )?(require\d+) = (?:createRequire\d*|\(0, \w+\.createRequire\))\(/gm;

/** Gives the functions and classes of a bundle the names that they have in the source, and `require` its own. */
export async function withSourceNames(code: string, sourceMap: string): Promise<{ code: string; sourceMap: string }> {
  const bundle = new BundleText(code, sourceMap);
  return bundle.edited([...(await nameEdits(bundle)), ...requireEdits(bundle)]);
}

/**
 * The bundle has a true `require`, so esbuild's `__require` is of no use. A file's own `require`, from `createRequire`,
 * gets a number, and is the same as the bundle's for Node's built-in modules.
 */
function requireEdits(bundle: BundleText): Edit[] {
  const ownRequires = new Set([...bundle.code.matchAll(OWN_REQUIRE)].map(([, name]) => name));
  return bundle.lines.flatMap((text, line) =>
    !text.includes("require")
      ? []
      : [...text.matchAll(/(?<![\w$.])(__require|require\d+)(?![\w$])(?:\("([^"]+)"\))?/g)].flatMap((match) => {
          const [, name = "", specifier = ""] = match;
          const place = { line, column: match.index };
          const isPlain = name === "__require" || (ownRequires.has(name) && isBuiltin(specifier));
          return isPlain && bundle.originalWordsAt(place).includes("require")
            ? { ...place, text: "require", removed: name.length }
            : [];
        }),
  );
}

/** Parsing is slow, so only the parts of the bundle in which a name may have changed are parsed. */
async function nameEdits(bundle: BundleText): Promise<Edit[]> {
  const { lines } = bundle;
  const hasChangedName = (text: string, line: number): boolean =>
    MAY_NAME.test(text) &&
    (DECORATED_CLASS.test(text) ||
      [...text.matchAll(NAMING)].some((match) => sourceNameOf(match[0], { line, column: match.index }, bundle)));
  // Each file's part begins with an empty line and a comment.
  const starts = [...lines.keys()].filter(
    (line) => line === 0 || (lines[line] === "" && lines[line + 1]?.startsWith("// ")),
  );
  const parts = starts
    .map((start, index) => ({ start, lines: lines.slice(start, starts[index + 1]) }))
    .filter((part) => part.lines.some((text, offset) => hasChangedName(text, part.start + offset)));
  if (parts.length === 0) return [];

  const { parse } = await import("@babel/parser");
  const editsOf = (text: string, start: number): Edit[] => {
    const options = { startLine: start + 1, errorRecovery: true, attachComment: false };
    return editsWithin(parse(text, { ...options, sourceType: "module" }).program, bundle);
  };
  try {
    return parts.flatMap((part) => editsOf(part.lines.join("\n"), part.start));
  } catch {
    // A template literal can hold what looks like the beginning of a part.
    return editsOf(bundle.code, 0);
  }
}

/** The name in the source, if the bundler has changed it. */
function sourceNameOf(name: string, place: Place, bundle: BundleText): string | undefined {
  if (!CHANGED_NAME.test(name)) return undefined;
  const words = bundle.originalWordsAt(place);
  if (words[0] === "default" && /_default\d*$/.test(name)) return "default";
  const original = words.find((word) => name.includes(word) && /^_?\d*$/.test(name.replace(word, "")));
  return original === name ? undefined : original;
}

/** A node and the way to it. `first` is the first node of the list in which it stands. */
interface Visit {
  readonly node: Node;
  readonly first: Node;
  readonly parent?: Visit;
}

function editsWithin(program: Node, bundle: BundleText): Edit[] {
  const edits: Edit[] = [];
  // A bundle may nest too deeply for recursion.
  const pending: Visit[] = [{ node: program, first: program }];
  for (let visit = pending.pop(); visit; visit = pending.pop()) {
    const name = lostNameOf(visit, bundle);
    // Where two functions end at one place, the inner one has to be closed first.
    if (name !== undefined) edits.unshift(...renaming(visit.node, name, visit.first));
    for (const value of Object.values(visit.node)) {
      const children = [value].flat().filter(isNode);
      for (const node of children) pending.push({ node, first: children[0] ?? node, parent: visit });
    }
  }
  return edits;
}

/** The name that a function or a class has in the source, if it has another in the bundle. */
function lostNameOf({ node, parent }: Visit, bundle: BundleText): string | undefined {
  if (!/^(Arrow)?(Function|Class)(Declaration|Expression)$/.test(node.type)) return undefined;
  const changed = (id: Identifier): string | undefined => sourceNameOf(id.name, startOf(id), bundle);
  const id = ("id" in node ? (node.id as Identifier | null) : null) ?? variableOf(parent?.node);
  if (!id) return undefined;
  const list = parent?.parent;
  const isDecorated = list?.node.type === "SequenceExpression" && TEMPORARY.test(id.name);
  if (!isDecorated || node.type !== "ClassExpression") return changed(id);
  const variable = variableOf(list.parent?.node);
  return variable ? (changed(variable) ?? variable.name) : "";
}

/** The variable that a node assigns to, in one of the ways that give a function its name. */
function variableOf(node: Node | undefined): Identifier | undefined {
  if (node?.type === "VariableDeclarator") return node.id.type === "Identifier" ? node.id : undefined;
  const isNaming =
    node?.type === "AssignmentPattern" ||
    (node?.type === "AssignmentExpression" && NAMING_OPERATORS.includes(node.operator));
  return isNaming && node.left.type === "Identifier" ? node.left : undefined;
}

/** `first` is the first statement of the block, since a declared function can be used from there on. */
function renaming(node: Node, name: string, first: Node): Edit[] {
  const nameArguments = `"name", { value: ${JSON.stringify(name)} }`;
  if (node.type === "ClassDeclaration" || node.type === "ClassExpression") {
    if (hasOwnStaticName(node)) return [];
    const { line, column } = startOf(node.body);
    return [{ line, column: column + 1, text: ` static { Object.defineProperty(this, ${nameArguments}); }` }];
  }
  if (node.type === "FunctionDeclaration") {
    return [{ ...startOf(first), text: `Object.defineProperty(${node.id?.name ?? ""}, ${nameArguments}); ` }];
  }
  return [
    { ...startOf(node), text: "(Object.defineProperty(" },
    { ...placeOf(node.loc?.end), text: `, ${nameArguments}))` },
  ];
}

/** A static method or accessor is there before any static block runs. A static field comes later, and so still wins. */
function hasOwnStaticName({ body }: Class): boolean {
  return body.body.some(
    (member) => member.type === "ClassMethod" && member.static && "name" in member.key && member.key.name === "name",
  );
}

function startOf(node: Node): Place {
  return placeOf(node.loc?.start);
}

/** Babel counts lines from 1. */
function placeOf({ line, column } = { line: 1, column: 0 }): Place {
  return { line: line - 1, column };
}
