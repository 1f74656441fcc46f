import { createHash } from "node:crypto";
import { relative, resolve, sep } from "node:path";
import { unescape } from "node:querystring";
import type { Metafile } from "esbuild";
import { troupeError } from "../contracts/errors/errors";
import { displayPath } from "../contracts/errors/stack";
import type { SourceMap } from "../storage/frozen-sources";
import type { Workspace } from "../storage/workspace";
import { type Built, BundleBuild } from "./bundle-build";
import { BundleText } from "./bundle-text";
import type { Entry } from "./file-table";
import { packagesInOrder, preparesForPackages } from "./import-order";
import { type NamedFile, namedFiles } from "./named-files";
import { textIfFile } from "./source-file";
import { SourceLoader } from "./source-loader";
import { withSourceNames } from "./source-names";

export interface Compiled {
  readonly hash: string;
  readonly code: Uint8Array;
  readonly sourceMap: string;
  /** The entry's exports, where they can be known without running it. */
  readonly exports: readonly string[] | undefined;
  /** False if the entry is known to have no default export. That of CommonJS is its `module.exports`. */
  readonly mayHaveDefault: boolean;
  /** The text of each file that the outcome depends on, as it was when it was read. */
  readonly sources: ReadonlyMap<string, string>;
  /** Whether the paths and patterns in the code still stand for the same files. */
  readonly namesSameFiles: () => Promise<boolean>;
}

/**
 * Bundles `file` with the project's own sources, and runs none of them.
 *
 * A bundle has to outlast an upgrade of Troupe and a move of the project. So it holds no copy of the SDK, which it reaches
 * through a global of its host, and it holds only relative paths.
 */
export async function compile(file: string, workspace: Workspace): Promise<Compiled> {
  const { root } = workspace;
  // The folder's real name is the hash, which is not known yet. Only its depth matters for relative paths.
  const outFolder = workspace.bundleFolder("_");
  const loader = new SourceLoader(file, root);
  const builder = new BundleBuild(loader, root, outFolder);
  const plain = await builder.of(file);
  loader.finishImports();
  if (plain.outputFiles.length < 2) {
    throw troupeError("INVALID_TARGET", `${displayPath(file, root)} is not JavaScript or TypeScript.`);
  }
  const { isCommonJs, names } = entryExports(plain.metafile);
  const hasOpenExports = [...loader.sources.values()].some((text) => /\bexport\s*\*\s*from\b/.test(text));
  const entry = { file, text: loader.sources.get(file) ?? "", isCommonJs, hasDefault: names.includes("default") };
  const { built = plain, named } = await buildUntilNoNewFileIsNamed(builder, loader, entry, root);

  // Packages are loaded where their imports stand for two reasons: a worker thread should not load those that only the
  // rest of the program uses, and a package should see what the code before it has prepared.
  const keepsOrder = named.length > 0 || [...loader.sources.values()].some(preparesForPackages);
  const output = await finishedText(built, keepsOrder, outFolder);
  const code = Buffer.from(output.code);
  const sourceMap = withOriginalSources(output.sourceMap, outFolder, loader);
  const naming = loader.naming();
  return {
    hash: createHash("sha256").update(code).update(sourceMap).digest("hex").slice(0, 16),
    code,
    sourceMap,
    // CommonJS or an `export *` may add names that only running the code would show.
    exports: isCommonJs || hasOpenExports ? undefined : names,
    // An `export *` never adds a default export. TypeScript writes CommonJS's as `export =`.
    mayHaveDefault: isCommonJs ? /\bexports\b|\bexport\s*=/.test(entry.text) : entry.hasDefault,
    sources: new Map([...loader.consulted, ...loader.sources]),
    namesSameFiles: async () => JSON.stringify(await namedFiles(naming, root)) === JSON.stringify(named),
  };
}

/** Adds the files that the code names by path, which may name further files. If there are none, nothing is built. */
async function buildUntilNoNewFileIsNamed(
  builder: BundleBuild,
  loader: SourceLoader,
  entry: Entry,
  root: string,
): Promise<{ built?: Built; named: NamedFile[] }> {
  let built: Built | undefined;
  let named: NamedFile[] = [];
  for (;;) {
    const readCount = loader.sources.size;
    const latest = await namedFiles(loader.naming(), root);
    if (JSON.stringify(latest) === JSON.stringify(named)) return { built, named };
    named = latest;
    built = await builder.withTable(entry, named);
    if (loader.sources.size === readCount) return { built, named };
  }
}

function entryExports({ inputs, outputs }: Metafile): { isCommonJs: boolean; names: string[] } {
  const output = Object.values(outputs).find(({ entryPoint }) => entryPoint);
  return { isCommonJs: inputs[output?.entryPoint ?? ""]?.format !== "esm", names: output?.exports ?? [] };
}

async function finishedText(
  built: Built,
  keepsOrder: boolean,
  outFolder: string,
): Promise<{ code: string; sourceMap: string }> {
  const [map, output] = built.outputFiles.map(({ text }) => text) as [string, string];
  const named = await withSourceNames(output, map);
  if (!keepsOrder) return named;
  const bundle = new BundleText(named.code, named.sourceMap);
  return bundle.edited(packagesInOrder(bundle, built.metafile, outFolder));
}

/**
 * Puts each file's own text into the source map, in place of the text that esbuild was given. The map is also what tells
 * later whether the code is outdated, so it lists the other files that count as well.
 */
function withOriginalSources(text: string, outFolder: string, { sources, versioned }: SourceLoader): string {
  const map = JSON.parse(text) as SourceMap;
  const listed = new Set<string>();
  const sourcesContent = map.sources.map((source, index) => {
    const content = map.sourcesContent[index];
    // What the bundler adds of its own has a namespace in place of a path.
    if (/^[\w-]{2,}:/.test(source) && !source.startsWith("file:")) return content;
    // esbuild may have escaped a path as a URL.
    const paths = [resolve(outFolder, source), resolve(outFolder, unescape(source))];
    const loaded = paths.find((path) => sources.has(path));
    if (loaded !== undefined) listed.add(loaded);
    if (loaded !== undefined) return sources.get(loaded);
    // A compiled file's own map has led here. A source that is absent or already differs would be outdated for ever.
    return paths.some((path) => textIfFile(path) === content) ? content : null;
  });
  // Files are read in no fixed order, and the hash must not depend on that.
  for (const file of [...versioned.keys()].filter((path) => !listed.has(path)).sort()) {
    map.sources.push(relative(outFolder, file).replaceAll(sep, "/"));
    sourcesContent.push(versioned.get(file));
  }
  return JSON.stringify({ ...map, sourcesContent });
}
