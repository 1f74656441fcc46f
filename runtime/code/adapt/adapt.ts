import { createHash } from "node:crypto";
import type { ParserOptions, ParserPlugin } from "@babel/parser";
import type { Program } from "@babel/types";
import { displayPath } from "../../contracts/errors/stack";
import { TYPESCRIPT_FILE } from "../../contracts/module-files";
import { isEsModule } from "../packages-plugin";
import { MAIN_MODULE_USE, mainModuleReplacements } from "./main-module";
import type { Replacement } from "./parsed-file";
import type { PathUse } from "./path-use";
import { findPathUses, mayUsePaths } from "./path-uses";
import { Scopes } from "./scopes";
import { asScript, needsCompiler, reliesOnSloppyMode } from "./sloppy-mode";
import { visitsOf } from "./syntax";

export interface Adapted {
  readonly code: string;
  readonly uses: readonly PathUse[];
  /** Whether the file is CommonJS still, now that it may have been parsed. */
  readonly isCommonJs: boolean;
}

export interface Adapting {
  readonly file: string;
  readonly root: string;
  /** The file that the build began with. */
  readonly entry: string;
  /** Whether Node would run the file as CommonJS. */
  readonly isCommonJs: boolean;
  /** Whether the file is reached only through a path. Such a file is sloppy unless it says otherwise, as it is on the disk. */
  readonly isLoadedByPath: boolean;
}

const NO_FINDING = { uses: [], replacements: [] };
const USE_STRICT = /^\s*["']use strict["']/m;
const TOP_LEVEL_RETURN = /^(if\b.*)?\breturn\b/m;

/** By path, a digest of each file that was parsed and needed nothing. The next build parses only those that were edited. */
const plainFiles = new Map<string, string>();

/**
 * Changes what would not work in a bundle as it does in a file of its own. Every line keeps its number, and most files
 * stay as they are. So does a file that does not parse, since esbuild is the one to report that.
 */
export async function adapt(code: string, adapting: Adapting): Promise<Adapted> {
  const { file, root, entry, isCommonJs, isLoadedByPath } = adapting;
  const unchanged = { code, uses: [], isCommonJs };
  const mayBeSloppy = isCommonJs && (isLoadedByPath || !USE_STRICT.test(code) || TOP_LEVEL_RETURN.test(code));
  // TypeScript with imports is often compiled to CommonJS, but an ES module never has a `module`.
  const mayUseModule = MAIN_MODULE_USE.test(code) && !file.endsWith(".mts") && !isEsModule(file);
  if (!mayBeSloppy && !mayUsePaths(code) && !mayUseModule) return unchanged;

  const digest = createHash("sha256")
    .update(JSON.stringify([adapting, mayUseModule]))
    .update(code)
    .digest("hex");
  if (plainFiles.get(file) === digest) return unchanged;

  const strict = await parse(code, { sourceType: "module", errorRecovery: !isCommonJs, plugins: pluginsFor(file) });
  const program = strict ?? (isCommonJs ? await parse(code, { allowReturnOutsideFunction: true }) : undefined);
  if (!program) return unchanged;
  const visits = visitsOf(program);
  const source = { file, code, visits, scopes: new Scopes(visits) };
  const awaits = program.extra?.topLevelAwait === true;
  const saysStrict = program.directives.some(({ value }) => value.value === "use strict");
  const wantsSloppy = mayBeSloppy && !saysStrict && (isLoadedByPath || reliesOnSloppyMode(source));
  const isScript = !strict || (wantsSloppy && !awaits && !visits.some(({ node }) => needsCompiler(node)));

  const { uses, replacements } = isScript || mayUsePaths(code) ? findPathUses(source, root, isScript) : NO_FINDING;
  const moduleFields = mayUseModule ? mainModuleReplacements(source, displayPath(entry, root)) : [];
  const changed = replaced(code, [...replacements, ...moduleFields]);
  if (!isScript && !awaits && changed === code && uses.length === 0) plainFiles.set(file, digest);
  return {
    code: isScript ? asScript(changed, source, file === entry) : changed,
    uses,
    isCommonJs: isCommonJs && !awaits,
  };
}

async function parse(code: string, options: ParserOptions): Promise<Program | undefined> {
  const babel = await import("@babel/parser");
  try {
    return babel.parse(code, { ...options, attachComment: false }).program;
  } catch {
    return undefined;
  }
}

function pluginsFor(file: string): ParserPlugin[] {
  const plugins: ParserPlugin[] = ["decorators-legacy", "decoratorAutoAccessors", "explicitResourceManagement"];
  if (TYPESCRIPT_FILE.test(file)) plugins.push("typescript");
  if (file.endsWith("x")) plugins.push("jsx");
  return plugins;
}

/** A replacement is filled up to the length and the lines of what it replaces, so that little else moves. */
function replaced(code: string, replacements: readonly Replacement[]): string {
  let result = code;
  for (const { start, end, text } of replacements.toSorted((a, b) => b.start - a.start || b.end - a.end)) {
    const removed = code.slice(start, end);
    const lineBreaks = removed.replace(/[^\n]/g, "");
    result = result.slice(0, start) + text.padEnd(removed.length) + lineBreaks + result.slice(end);
  }
  return result;
}
