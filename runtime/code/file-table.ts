import { dirname, relative, sep } from "node:path";
import type { Message, Plugin } from "esbuild";
import { displayPath } from "../contracts/errors/stack";
import type { NamedFile } from "./named-files";
import { ENTRY_NAMESPACE, HOST, isEsModule } from "./packages-plugin";
import { textIfFile } from "./source-file";

/** A file that the bundle holds without running it, until something asks for it by its path. */
export interface TableRow extends NamedFile {
  /** Set for a file with a top-level `await`, which `require` cannot load. */
  readonly isAsync?: boolean;
  /** Why the file does not compile. */
  readonly failure?: string;
}

/** The file that the build began with, as a first build has shown it to be. */
export interface Entry {
  readonly file: string;
  readonly text: string;
  readonly isCommonJs: boolean;
  readonly hasDefault: boolean;
}

export const TABLE_ENTRY = "troupe:entry";
const TABLE = "troupe:table";
/** In the bundled code, `import.meta` is that of a source file. */
export const TABLE_BANNER = " const __troupeBundle = import.meta.url;";
/** Imports of packages such as `dotenv/config`, and comments, at the beginning of a file. */
const LEADING_IMPORTS = /^(?:\s+|#!.*|\/\/.*|\/\*[^]*?\*\/|import\s*["'][^."'][^"']*["'];?)*/;

/**
 * Generates an entry that gives the host a table of `rows`, and then runs the real entry.
 *
 * So one bundle holds a program together with its workers and with what it loads by path. They share their modules, are
 * frozen together, and travel to a job's folder or to a cluster as one file. In a worker thread the host never lets the
 * bundle get past the table, and runs one of the rows instead.
 */
export function fileTablePlugin(entry: Entry, rows: readonly TableRow[], root: string): Plugin {
  const resolveDir = dirname(entry.file);
  const specifierOf = (file: string): string => JSON.stringify(`./${relative(resolveDir, file).replaceAll(sep, "/")}`);
  const rowText = ({ file, isAsync, failure, isImported, isForPackage }: TableRow): string => {
    const load = isAsync
      ? `import: () => import(${specifierOf(file)})`
      : `require: () => require(${specifierOf(file)})`;
    const fields = [failure === undefined ? load : `failure: ${JSON.stringify(failure)}`];
    if (failure === undefined && !isAsync && !isImported && isCompiledCommonJs(file)) {
      fields.push(`import: async () => ({ ...require(${specifierOf(file)}), default: require(${specifierOf(file)}) })`);
    }
    if (isForPackage && isEsModule(file.replace(/tsx?$/, "js"))) fields.push("isImportedByPackage: true");
    return `${JSON.stringify(displayPath(file, root))}: { ${fields.join(", ")} },`;
  };
  const table = [`await ${HOST}.files(__troupeBundle, {`, ...rows.map(rowText), "});", "export {};"];

  const source = specifierOf(entry.file);
  const reexports = entry.isCommonJs
    ? [`export default require(${source});`]
    : [`export * from ${source};`, entry.hasDefault ? `export { default } from ${source};` : ""];
  // The ES modules that the rows import from packages are loaded with the table, and must not get ahead of these.
  const preludes = LEADING_IMPORTS.exec(entry.text)?.[0].match(/(?<=^|;)\s*import\s*["'](?:[\w@-][^"']*)["']/gm) ?? [];
  const main = [...preludes, `import "${TABLE}";`, ...reexports];

  return {
    name: "file-table",
    setup(build) {
      build.onResolve({ filter: /^troupe:(entry|table)$/ }, ({ path }) => ({ path, namespace: ENTRY_NAMESPACE }));
      build.onLoad({ filter: /./, namespace: ENTRY_NAMESPACE }, ({ path }) => ({
        contents: (path === TABLE_ENTRY ? main : table).join("\n"),
        resolveDir,
      }));
    },
  };
}

/** Such a file marks itself as an ES module. Node's `import()` ignores that, and gives all its exports as the default. */
function isCompiledCommonJs(file: string): boolean {
  return /\.c?js$/.test(file) && !isEsModule(file) && /exports(, ["']|\.)__esModule/.test(textIfFile(file) ?? "");
}

/** The row that an error points at. The rows begin on the table's second line. */
export function rowAt({ location }: Message, rows: readonly TableRow[]): TableRow | undefined {
  return location?.file === `${ENTRY_NAMESPACE}:${TABLE}` ? rows[location.line - 2] : undefined;
}
