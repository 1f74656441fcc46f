import { createHash } from "node:crypto";
import { join, relative, resolve, sep } from "node:path";
import { unescape } from "node:querystring";
import type { BuildFailure, BuildOptions, Message, Metafile, Plugin } from "esbuild";
import { type SourceLocation, troupeError } from "../contracts/errors/errors";
import { displayPath, formatLocation } from "../contracts/errors/stack";
import { BUNDLE_FILE, type Workspace } from "../storage/workspace";
import { build, NODE_BUNDLE } from "./esbuild";
import { IDENTITY_DEFINES, identityPlugin } from "./identity-plugin";
import { packagesPlugin } from "./packages-plugin";
import { SourceLoader } from "./source-loader";
import { withSourceNames } from "./source-names";

export interface Compiled {
  readonly hash: string;
  readonly code: Uint8Array;
  readonly sourceMap: string;
  /** The entry's exports, where they can be known without running it. */
  readonly exports: readonly string[] | undefined;
  /** The text of each file that the outcome depends on, as it was when it was read. */
  readonly sources: ReadonlyMap<string, string>;
}

/** A bundle is an ES module, and so has no `require` of its own for the CommonJS code in it. */
export const BANNER = `import { createRequire as __troupeRequire } from "node:module"; const require = __troupeRequire(import.meta.url);`;
const MAX_ERRORS_SHOWN = 5;

/**
 * Bundles `file` with the project's own sources, and runs none of them.
 *
 * A bundle has to outlast an upgrade of Troupe and a move of the project. So it holds no copy of the SDK, which it reaches
 * through a global of its host, and it holds only relative paths.
 */
export async function compile(file: string, workspace: Workspace): Promise<Compiled> {
  // The folder's real name is the hash, which is not known yet. Only its depth matters for relative paths.
  const outFolder = workspace.bundleFolder("_");
  const files = new SourceLoader(file);
  const options = (...plugins: Plugin[]): BuildOptions & { write: false; metafile: true } => ({
    entryPoints: [file],
    outfile: join(outFolder, BUNDLE_FILE),
    absWorkingDir: workspace.root,
    ...NODE_BUNDLE,
    metafile: true,
    banner: { js: BANNER },
    define: IDENTITY_DEFINES,
    plugins: [...plugins, packagesPlugin(outFolder)],
  });

  const result = await build(options(identityPlugin(workspace.root, files))).catch(async (failure: unknown) => {
    // An unclosed brace would be blamed on the lines that the plugin adds, so the errors come from a build without it.
    const plainFailure = await build(options()).then(
      () => failure,
      (error: unknown) => error,
    );
    throw compileFailed(plainFailure, workspace.root);
  });

  const [map, output] = result.outputFiles;
  if (!map || !output) {
    throw troupeError("INVALID_TARGET", `${displayPath(file, workspace.root)} is not JavaScript or TypeScript.`);
  }
  const named = await withSourceNames(output.text, map.text);
  const code = Buffer.from(named.code);
  const sourceMap = withOriginalSources(named.sourceMap, outFolder, files);
  const hash = createHash("sha256").update(code).update(sourceMap).digest("hex").slice(0, 16);
  const sources = new Map([...files.consulted, ...files.sources]);
  return { hash, code, sourceMap, exports: staticExports(result.metafile, files.sources), sources };
}

/**
 * Puts each file's own text into the source map, in place of the text that the identity plugin has added to. The map is
 * also what tells later whether the code is outdated, so it lists the other files that count as well.
 */
function withOriginalSources(text: string, outFolder: string, { sources, unmapped }: SourceLoader): string {
  const map = JSON.parse(text) as { sources: string[]; sourcesContent: string[] };
  // esbuild may have escaped a path as a URL.
  const original = (source: string): string | undefined =>
    sources.get(resolve(outFolder, source)) ?? sources.get(resolve(outFolder, unescape(source)));
  const sourcesContent = map.sources.map((source, index) => original(source) ?? map.sourcesContent[index]);
  // Files are read in no fixed order, and the hash must not depend on that.
  for (const file of [...unmapped.keys()].sort()) {
    map.sources.push(relative(outFolder, file).replaceAll(sep, "/"));
    sourcesContent.push(unmapped.get(file));
  }
  return JSON.stringify({ ...map, sourcesContent });
}

/** The entry's exports, unless CommonJS or an `export *` may add names that only running the code would show. */
function staticExports({ inputs, outputs }: Metafile, sources: ReadonlyMap<string, string>): string[] | undefined {
  const output = Object.values(outputs).find(({ entryPoint }) => entryPoint);
  const hasOpenExports = [...sources.values()].some((text) => /\bexport\s*\*\s*from\b/.test(text));
  const isEsModule = inputs[output?.entryPoint ?? ""]?.format === "esm";
  return isEsModule && !hasOpenExports ? output?.exports : undefined;
}

function compileFailed(failure: unknown, root: string): unknown {
  const { errors } = failure as Partial<BuildFailure>;
  if (!errors?.[0]) return failure;
  const lines = errors.slice(0, MAX_ERRORS_SHOWN).map((error) => describeError(error, root));
  if (errors.length > lines.length) lines.push(`and ${errors.length - lines.length} more`);
  return troupeError("COMPILE_FAILED", `The code does not compile. ${lines.join("\n")}`, {
    location: locationOf(errors[0], root),
  });
}

function describeError(error: Message, root: string): string {
  const location = locationOf(error, root);
  const where = location ? `${formatLocation(location, root)}: ` : "";
  // esbuild gives its errors no code.
  const advice = error.text.startsWith("Could not resolve") ? ". Check the path, or install the package" : "";
  return where + error.text + advice;
}

/** esbuild counts columns from 0, and Troupe from 1. */
function locationOf({ location }: Message, root: string): SourceLocation | undefined {
  return location
    ? { file: resolve(root, location.file), line: location.line, column: location.column + 1 }
    : undefined;
}
