import { dirname, isAbsolute, join, resolve } from "node:path";
import type { CallExpression, Node, ObjectProperty } from "@babel/types";
import { SOURCE_FILE } from "../source-file";
import { PathValues, UNKNOWN } from "./path-values";
import { ancestorsOf, dottedName, lastName, literalText, type Visit } from "./syntax";

/** A place where code names a source file by its path, and not in an import that a bundler can follow. */
export interface PathUse {
  /**
   * - `thread`: a worker thread runs the file.
   * - `load`: the code requires or imports it.
   * - `glob`: a package is told to load all that matches.
   * - `mention`: the use is not known.
   */
  readonly kind: "thread" | "load" | "glob" | "mention";
  /** Absolute. It may have `UNKNOWN` parts. */
  readonly path: string;
  /** The file in which this stands. */
  readonly from: string;
  /** Whether JSON files are meant too. Through an absolute path they are data, which is read from the disk. */
  readonly takesJson?: boolean;
}

/** Text that takes the place of the source's from `start` to `end`. */
export interface Replacement {
  readonly start: number;
  readonly end: number;
  readonly text: string;
}

/** The options in which TypeORM and its like take globs of files to load. */
const GLOB_OPTIONS = ["entities", "migrations", "subscribers", "models", "controllers", "middlewares", "interceptors"];
const THREAD_POOL = /["'](piscina|tinypool)["']/;
const COMPUTED_LOAD = /\b(require|import)\s*\((?!\s*("[^"]*"|'[^']*')\s*\))/;
const PATH_BUILDING =
  /__dirname|__filename|import\.meta\.(?!main)|require\.resolve|Worker\b|[tT]ransport|\*\.|autoload/;
/** A function that is sent as text has no `__troupe`, and can still import a package. After a line with no semicolon, a bare parenthesis would be a call. */
const IMPORT_FROM_FILE = `Object(typeof __troupe === "object" ? __troupe.import : (name, options) => import(name, options))`;

/** Parsing is slow, and most files have no need of it. */
export function mayUsePaths(code: string): boolean {
  return [COMPUTED_LOAD, PATH_BUILDING, THREAD_POOL].some((pattern) => pattern.test(code));
}

/** Finds the files that one source file names by path, and the changes with which it gets their frozen versions. */
export class PathUses {
  readonly uses: PathUse[] = [];
  readonly replacements: Replacement[] = [];
  readonly #values: PathValues;
  readonly #usesThreadPool: boolean;

  /** esbuild never sees the code of a script; see `asScript`. */
  constructor(
    private readonly source: { file: string; code: string; visits: readonly Visit[]; isScript: boolean },
    private readonly root: string,
  ) {
    this.#values = new PathValues(source.file, root, source.visits);
    this.#usesThreadPool = THREAD_POOL.test(source.code);
    for (const visit of source.visits) this.#visit(visit);
  }

  #visit(visit: Visit): void {
    const { node } = visit;
    if (node.type === "ObjectProperty" && visit.parent?.node.type === "ObjectExpression") {
      this.#option(node, visit);
    } else if (node.type === "NewExpression" && lastName(node.callee) === "Worker" && node.arguments[0]) {
      this.#add("thread", this.#values.of(node.arguments[0]).filter(isPath), this.root);
    } else if (
      node.type === "CallExpression" &&
      (node.callee.type === "Import" || dottedName(node.callee) === "require")
    ) {
      this.#load(node);
    } else if (["NewExpression", "CallExpression", "BinaryExpression", "TemplateLiteral"].includes(node.type)) {
      const paths = this.#values
        .of(node)
        .filter((path) => isAbsolute(path) && SOURCE_FILE.test(path) && !path.includes(UNKNOWN));
      this.#add("mention", paths, this.root);
    }
  }

  #load({ callee, arguments: [argument] }: CallExpression): void {
    if (!argument) return;
    const isImport = callee.type === "Import";
    const isFollowed = literalText(argument) !== undefined || hasWholePattern(argument);
    if (this.source.isScript ? !isImport && literalText(argument) !== undefined : isFollowed) return;
    const paths = this.#values.of(argument).filter(isPath);
    const from = this.source.file;
    for (const path of paths) {
      this.uses.push({ kind: "load", path: resolve(dirname(from), path), from, takesJson: !isAbsolute(path) });
    }
    if (isImport) this.#replace(callee, paths.length > 0 ? "__troupe.import" : IMPORT_FROM_FILE);
    else if (paths.length > 0) this.#replace(callee, "__troupe.require");
  }

  #option(property: ObjectProperty, visit: Visit): void {
    const key = property.computed ? "" : dottedName(property.key);
    const paths = (): string[] => this.#values.of(property.value);
    if (key === "filename" && this.#usesThreadPool) {
      this.#add("thread", paths(), this.root);
      this.#giveToThread(property);
    } else if (key === "target" && ancestorsOf(visit).some(namesTransport)) {
      const files = paths().filter(isPath);
      this.#add("thread", files, dirname(this.source.file));
      if (files.length > 0) this.#giveToThread(property);
    } else if (GLOB_OPTIONS.includes(key)) {
      const globs = paths().filter((path) => path.includes("*"));
      this.#add("glob", globs, this.root);
    } else if (key === "dir" && this.source.code.includes("autoload")) {
      const globs = paths().map((folder) => join(folder, "**", "*"));
      this.#add("glob", globs, this.root);
    }
  }

  /** A package imports this file in a thread of its own, where Troupe has no say. So it is given another path. */
  #giveToThread({ value, shorthand }: ObjectProperty): void {
    const start = value.start ?? 0;
    const end = value.end ?? 0;
    const key = shorthand ? `${dottedName(value)}: ` : "";
    this.replacements.push({ start, end: start, text: `${key}__troupe.forThread(` }, { start: end, end, text: ")" });
  }

  #add(kind: PathUse["kind"], paths: readonly string[], base: string): void {
    for (const path of paths) {
      if (!path.startsWith(UNKNOWN)) this.uses.push({ kind, path: resolve(base, path), from: this.source.file });
    }
  }

  #replace({ start, end }: Node, text: string): void {
    this.replacements.push({ start: start ?? 0, end: end ?? 0, text });
  }
}

/** As against the name of a package, or of a queue for another library's `Worker`. */
function isPath(text: string): boolean {
  return text.startsWith(".") || isAbsolute(text);
}

/** Whether this is like `./locales/${name}.json`, for which esbuild bundles all that matches by itself. */
function hasWholePattern(node: Node): boolean {
  const edge = (part: Node, side: "left" | "right"): string => {
    if (part.type === "BinaryExpression") return edge(part[side], side);
    if (part.type === "TemplateLiteral") return part.quasis.at(side === "left" ? 0 : -1)?.value.raw ?? "";
    return literalText(part) ?? "";
  };
  return /^\.\.?\//.test(edge(node, "left")) && edge(node, "right").endsWith(".json");
}

/** Whether this is pino's option `transport`, a call of `pino.transport`, or a variable that is named after them. */
function namesTransport(node: Node): boolean {
  if (node.type === "ObjectProperty") return dottedName(node.key) === "transport";
  if (node.type === "CallExpression") return lastName(node.callee) === "transport";
  return node.type === "VariableDeclarator" && /transport/i.test(dottedName(node.id));
}
