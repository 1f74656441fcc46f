import { dirname, extname, isAbsolute, join, resolve, sep } from "node:path";
import { unescape } from "node:querystring";
import type { Node } from "@babel/types";
import type { ParsedFile } from "./parsed-file";
import type { Scopes } from "./scopes";
import { dottedName, lastName } from "./syntax";

/** Stands for a part of a path that only running the code would show. No real path holds this character. */
export const UNKNOWN = "\0";

/** Variables can refer to each other in a circle, and conditions multiply, so both are followed only so far. */
const MAX_STEPS = 100;
const MAX_VALUES = 8;

/** Works out which paths the expressions of one file may give, without running any. A file's URL counts as its path. */
export class PathValues {
  private readonly file: string;
  private readonly scopes: Scopes;

  constructor(
    { file, scopes }: ParsedFile,
    private readonly root: string,
  ) {
    this.file = file;
    this.scopes = scopes;
  }

  /** For an array, the values of its elements. */
  of(expression: Node): string[] {
    let steps = 0;
    const of = (node: Node): string[] => {
      const values = ++steps > MAX_STEPS ? undefined : this.#evaluate(node, of);
      return values ? [...new Set(values)] : [UNKNOWN];
    };
    return of(expression);
  }

  #evaluate(node: Node, of: (inner: Node) => string[]): string[] | undefined {
    const name = dottedName(node);
    if (node.type === "StringLiteral") return [node.value];
    if (this.scopes.declarationOf(node)) {
      const value = this.scopes.initialValueOf(node);
      return value && of(value);
    }
    if (["__filename", "import.meta.url", "import.meta.filename"].includes(name)) return [this.file];
    if (["__dirname", "import.meta.dirname"].includes(name)) return [dirname(this.file)];
    switch (node.type) {
      case "TSAsExpression":
      case "TSNonNullExpression":
        return of(node.expression);
      case "MemberExpression":
        return ["href", "pathname"].includes(lastName(node)) ? of(node.object) : undefined;
      case "ArrayExpression":
        return node.elements.flatMap((element) => (element ? of(element) : []));
      case "ConditionalExpression":
        return [node.consequent, node.alternate].flatMap(of);
      case "LogicalExpression":
        return [node.left, node.right].flatMap(of);
      case "BinaryExpression":
        return node.operator === "+" ? concatenations([of(node.left), of(node.right)]) : undefined;
      case "TemplateLiteral": {
        const inserted = node.expressions.map(of);
        return concatenations(
          node.quasis.flatMap(({ value }, index) => [[value.cooked ?? ""], inserted[index] ?? [""]]),
        );
      }
      case "NewExpression":
      case "CallExpression": {
        const { callee } = node;
        if (callee.type === "MemberExpression" && lastName(callee) === "toString") return of(callee.object);
        const call = this.#pathFunction(callee);
        return (
          call && combinations(node.arguments.map(of)).map((args) => (args[0] === UNKNOWN ? UNKNOWN : call(...args)))
        );
      }
      default:
        return undefined;
    }
  }

  #pathFunction(callee: Node): ((...args: string[]) => string) | undefined {
    if (["require.resolve", "import.meta.resolve"].includes(dottedName(callee))) {
      return (path = "") => (isPath(path) ? resolve(dirname(this.file), path) : UNKNOWN);
    }
    switch (lastName(callee)) {
      case "URL":
        return this.scopes.isOwnClass(callee) ? undefined : resolveUrl;
      case "join":
        return join;
      // Workers run in the workspace's root.
      case "cwd":
      case "resolve":
        return (...parts) => resolve(this.root, ...parts);
      case "dirname":
        return (path = "") => dirname(path);
      case "extname":
        return (path = "") => extname(path);
      case "fileURLToPath":
      case "pathToFileURL":
      case "normalize":
      case "String":
        return (path = "") => path;
      default:
        return undefined;
    }
  }
}

/** As against the name of a package, or of a queue for another library's `Worker`. */
export function isPath(text: string): boolean {
  return text.startsWith(".") || isAbsolute(text);
}

function resolveUrl(path = "", base = ""): string {
  if (isAbsolute(path)) return path;
  if (!isAbsolute(base)) return UNKNOWN;
  const resolved = resolve(base.endsWith(sep) ? base : dirname(base), unescape(path));
  return /(^|\/)\.{0,2}$/.test(path) ? resolved + sep : resolved;
}

function concatenations(parts: string[][]): string[] {
  return combinations(parts).map((texts) => texts.join(""));
}

/** The ways to take one value from each list. */
function combinations(lists: string[][]): string[][] {
  let ways: string[][] = [[]];
  for (const list of lists) ways = ways.flatMap((way) => list.map((value) => [...way, value])).slice(0, MAX_VALUES);
  return ways;
}
