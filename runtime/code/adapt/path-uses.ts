import { dirname, isAbsolute, join, resolve } from "node:path";
import type { Node, ObjectProperty } from "@babel/types";
import { SOURCE_FILE } from "../source-file";
import { computedLoad } from "./computed-loads";
import { type ParsedFile, type Replacement, textOf } from "./parsed-file";
import type { Finding, PathUse } from "./path-use";
import { isPath, PathValues, UNKNOWN } from "./path-values";
import { ancestorsOf, dottedName, lastName, type Visit } from "./syntax";

/** The options in which TypeORM and its like take globs of files to load. */
const GLOB_OPTIONS = ["entities", "migrations", "subscribers", "models", "controllers", "middlewares", "interceptors"];
const THREAD_POOL = /["'](piscina|tinypool)["']/;
const LOGGING = /pino|fastify|logg/i;
const COMPUTED_LOAD = /\b(require|import)\s*\((?!\s*("[^"]*"|'[^']*')\s*\))/;
const PATH_BUILDING =
  /__dirname|__filename|import\.meta\.(?!main)|require\.resolve|Worker\b|[tT]ransport|\*\.|autoload/;
/** The functions of `fs` that write the file in their first argument, and in their second. */
const WRITES_FIRST = /^((write|append|output)File(Sync)?|createWriteStream)$/;
const WRITES_SECOND = /^(copyFile|cp|rename)(Sync)?$/;
const READS = /^((readFile|exists|stat|access)(Sync)?|createReadStream|sendFile)$/;
const WRITES_SCRIPT = /\b(write|append|output|copy)File[^\n]*\.[cm]?js\b/;
const BUILDS_TEXT = ["NewExpression", "CallExpression", "BinaryExpression", "TemplateLiteral"];

/** Parsing is slow, and most files have no need of it. */
export function mayUsePaths(code: string): boolean {
  return [COMPUTED_LOAD, PATH_BUILDING, THREAD_POOL, WRITES_SCRIPT].some((pattern) => pattern.test(code));
}

/** Finds the files that one source file names by path. `isScript` says whether it is to run in sloppy mode. */
export function findPathUses(source: ParsedFile, root: string, isScript: boolean): Required<Finding> {
  const { file, code } = source;
  const values = new PathValues(source, root);
  const usesAt = (kind: PathUse["kind"], paths: readonly string[], base = root): PathUse[] =>
    paths.filter((path) => !path.startsWith(UNKNOWN)).map((path) => ({ kind, path: resolve(base, path), from: file }));

  const inOption = (property: ObjectProperty, visit: Visit): Finding => {
    const key = property.computed ? "" : dottedName(property.key);
    const paths = (): string[] => values.of(property.value);
    if (key === "filename" && THREAD_POOL.test(code) && isGivenToPool(visit.parent?.node, source)) {
      return { uses: usesAt("thread", paths()), replacements: givenToThread(property) };
    }
    if (key === "target" && ancestorsOf(visit).some(namesTransport) && LOGGING.test(file + code)) {
      const uses = usesAt("thread", paths().filter(isPath), dirname(file));
      return { uses, replacements: uses.length > 0 ? givenToThread(property) : [] };
    }
    if (GLOB_OPTIONS.includes(key)) {
      const globs = paths().filter((path) => path.includes("*"));
      return { uses: usesAt("glob", globs) };
    }
    if (key === "dir" && code.includes("autoload")) {
      const globs = paths().map((folder) => join(folder, "**", "*"));
      return { uses: usesAt("glob", globs) };
    }
    return {};
  };

  const inExpression = ({ node, parent }: Visit): Finding => {
    if (node.type === "NewExpression" && lastName(node.callee) === "Worker" && node.arguments[0]) {
      const kind = code.includes("worker_threads") ? "thread" : "mention";
      return source.scopes.isOwnClass(node.callee)
        ? {}
        : { uses: usesAt(kind, values.of(node.arguments[0]).filter(isPath)) };
    }
    const written = writtenBy(node);
    if (written) return { uses: usesAt("write", values.of(written)) };
    const load = node.type === "CallExpression" ? computedLoad(node, source, values, isScript) : {};
    if (parent?.node.type === "CallExpression" && READS.test(lastName(parent.node.callee))) return load;
    const mentioned = values
      .of(node)
      .filter((path) => isAbsolute(path) && SOURCE_FILE.test(path) && !path.includes(UNKNOWN));
    return { ...load, uses: load.uses ?? usesAt("mention", mentioned) };
  };

  const findings = source.visits.flatMap((visit) => {
    const { node, parent } = visit;
    if (node.type === "ObjectProperty" && parent?.node.type === "ObjectExpression") return inOption(node, visit);
    return BUILDS_TEXT.includes(node.type) ? inExpression(visit) : [];
  });
  return {
    uses: findings.flatMap(({ uses }) => uses ?? []),
    replacements: findings.flatMap(({ replacements }) => replacements ?? []),
  };
}

/** A package imports this file in a thread of its own, where Troupe has no say. So it is given another path. */
function givenToThread({ value, shorthand }: ObjectProperty): Replacement[] {
  const start = value.start ?? 0;
  const end = value.end ?? 0;
  const key = shorthand ? `${dottedName(value)}: ` : "";
  return [
    { start, end: start, text: `${key}__troupe.forThread(` },
    { start: end, end, text: ")" },
  ];
}

/** Whether an object is the options of a pool's constructor or of its `run`, directly or through a variable. */
function isGivenToPool(options: Node | undefined, { visits, scopes, code }: ParsedFile): boolean {
  const isPool = (callee: Node): boolean => {
    const statement = scopes.declarationOf(callee)?.parent?.node;
    const isImported =
      statement !== undefined && THREAD_POOL.test(textOf(statement, code)) && statement.type !== "Program";
    return isImported || callee.type === "Super" || /piscina|tinypool/i.test(dottedName(callee));
  };
  const isOptions = (argument: Node): boolean => argument === options || scopes.initialValueOf(argument) === options;
  return visits.some(({ node }) => {
    if (node.type !== "NewExpression" && node.type !== "CallExpression") return false;
    // A task comes before its options, and may have a `filename` of its own.
    if (lastName(node.callee) === "run") return node.arguments.slice(1).some(isOptions);
    return node.arguments.some(isOptions) && isPool(node.callee);
  });
}

/** The path of the file that a call writes. */
function writtenBy(node: Node): Node | undefined {
  if (node.type !== "CallExpression") return undefined;
  const name = lastName(node.callee);
  if (WRITES_FIRST.test(name)) return node.arguments[0];
  return WRITES_SECOND.test(name) ? node.arguments[1] : undefined;
}

/** Whether this is pino's option `transport`, a call of `pino.transport`, or a variable that is named after them. */
function namesTransport(node: Node): boolean {
  if (node.type === "ObjectProperty") return dottedName(node.key) === "transport";
  if (node.type === "CallExpression") return lastName(node.callee) === "transport";
  return node.type === "VariableDeclarator" && /transport/i.test(dottedName(node.id));
}
