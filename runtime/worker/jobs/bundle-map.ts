import { readFileSync } from "node:fs";
import { findSourceMap, type SourceMapping } from "node:module";
import { fileURLToPath, pathToFileURL } from "node:url";
import type { UserMethod } from "../../contracts/actors/classes";
import type { SourceLocation } from "../../contracts/errors/errors";

/** An object pattern, an array pattern or a string, with no other pattern of its kind inside. */
const INNERMOST_GROUP = /\{[^{}]*\}|\[[^[\]]*\]|"[^"]*"/g;

/** Translates the places and names of a loaded bundle into those of the user's source. A bundle's lines count from 0. */
export class BundleMap {
  readonly #lines: string[];

  constructor(private readonly bundle: string) {
    this.#lines = readFileSync(bundle, "utf8").split("\n");
  }

  originalLocation(line: number, column: number): SourceLocation | undefined {
    const mapping = this.#mappingAt(line, column);
    if (!mapping?.originalSource) return undefined;
    const { originalSource: source, originalLine, originalColumn } = mapping;
    const file = source.startsWith("file:") ? fileURLToPath(source) : source;
    return { file, line: originalLine + 1, column: originalColumn + 1 };
  }

  /**
   * The bundler puts a number after a name that another file has too. The source map has the original name at each use,
   * so this looks up the first use from `fromLine` on.
   */
  originalName(name: string, fromLine = 0): string {
    if (!/^[\w$]+\d$/.test(name)) return name;
    const use = new RegExp(`(?<![\\w$.])${name.replaceAll("$", "\\$")}(?![\\w$])`, "g");
    for (let line = fromLine; line < this.#lines.length; line++) {
      for (const { index } of this.#lines[line]?.matchAll(use) ?? []) {
        const mapping = this.#mappingAt(line, index);
        if (mapping?.generatedColumn === index) return mapping.name ?? name;
      }
    }
    return name;
  }

  /** The original names of the parameters of a function in the bundle. A pattern or a rest parameter has no name. */
  parameterNames(method: UserMethod): (string | undefined)[] {
    const source = Function.prototype.toString.call(method);
    const match = /^(?:async )?([\w$]+) =>/.exec(source) ?? /^[^(]*\(([^()]*)/.exec(source);
    const parameters = withoutGroups(match?.[1] ?? "").split(",");
    return parameters.map((text) => {
      const name = /^\s*([\w$]+)/.exec(text)?.[1];
      return name && this.originalName(name);
    });
  }

  #mappingAt(line: number, column: number): (SourceMapping & { name?: string }) | undefined {
    const entry = findSourceMap(pathToFileURL(this.bundle).href)?.findEntry(line, column);
    // For a line without mappings, Node gives the last mapping of an earlier line.
    return entry && "originalSource" in entry && entry.generatedLine === line ? entry : undefined;
  }
}

/** Puts a `#` in place of each pattern and string, so that every comma that is left separates two parameters. */
function withoutGroups(parameters: string): string {
  const flatter = parameters.replace(INNERMOST_GROUP, "#");
  return flatter === parameters ? parameters : withoutGroups(flatter);
}
