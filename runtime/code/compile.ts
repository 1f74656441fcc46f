import { createHash } from "node:crypto";
import { realpathSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { unescape } from "node:querystring";
import type { BuildFailure, BuildOptions, Message, Metafile, Plugin } from "esbuild";
import { type SourceLocation, troupeError } from "../contracts/errors/errors";
import { displayPath, formatLocation } from "../contracts/errors/stack";
import { BUNDLE_FILE, type Workspace } from "../storage/workspace";
import { loadEsbuild } from "./esbuild";
import { IDENTITY_DEFINES, identityPlugin } from "./identity-plugin";
import { packagesPlugin } from "./packages-plugin";

export interface Compiled {
  readonly hash: string;
  readonly code: Uint8Array;
  readonly sourceMap: string;
  /** The entry's exports, where they can be known without running it. */
  readonly exports: readonly string[] | undefined;
  /** The text of each source file, as it was compiled. */
  readonly sources: ReadonlyMap<string, string>;
}

export const BANNER = `import { createRequire as __troupeRequire } from "node:module"; const require = __troupeRequire(import.meta.url);`;
const MAX_ERRORS_SHOWN = 5;

/** The real path of a source file, or the error that says that there is none. */
export function existingSource(file: string, root: string): string {
  if (statSync(file, { throwIfNoEntry: false })?.isFile()) return realpathSync.native(file);
  const message = `There is no file ${displayPath(file, root)} (looked for ${file}). A target is written path/file.ts:Export.`;
  throw troupeError("FILE_NOT_FOUND", message);
}

/** Bundles `file` with the project's own sources. It runs none of them. */
export async function compile(file: string, workspace: Workspace): Promise<Compiled> {
  const { build } = await loadEsbuild();
  const outFolder = workspace.bundleFolder("_");
  const sources = new Map<string, string>();
  const options = (...plugins: Plugin[]): BuildOptions & { write: false; metafile: true } => ({
    entryPoints: [file],
    outfile: join(outFolder, BUNDLE_FILE),
    absWorkingDir: workspace.root,
    bundle: true,
    write: false,
    metafile: true,
    sourcemap: "linked",
    platform: "node",
    format: "esm",
    target: "node20",
    conditions: [],
    mainFields: ["main"],
    keepNames: true,
    banner: { js: BANNER },
    define: IDENTITY_DEFINES,
    logLevel: "silent",
    plugins: [...plugins, packagesPlugin(outFolder)],
  });

  const result = await build(options(identityPlugin(workspace.root, sources))).catch(async (failure: unknown) => {
    // An unclosed brace would be blamed on the lines that the plugin adds, so the errors come from a build without it.
    const plainFailure = await build(options()).then(
      () => failure,
      (error: unknown) => error,
    );
    throw compileFailed(plainFailure, workspace.root);
  });

  const [map, code] = result.outputFiles;
  if (!map || !code) {
    throw troupeError("INVALID_TARGET", `${displayPath(file, workspace.root)} is not JavaScript or TypeScript.`);
  }
  const sourceMap = withOriginalSources(map.text, outFolder, sources);
  const hash = createHash("sha256").update(code.contents).update(sourceMap).digest("hex").slice(0, 16);
  return { hash, code: code.contents, sourceMap, exports: staticExports(result.metafile, sources), sources };
}

function withOriginalSources(text: string, outFolder: string, sources: ReadonlyMap<string, string>): string {
  const map = JSON.parse(text) as { sources: string[]; sourcesContent: string[] };
  const original = (source: string): string | undefined =>
    sources.get(resolve(outFolder, source)) ?? sources.get(resolve(outFolder, unescape(source)));
  const sourcesContent = map.sources.map((source, index) => original(source) ?? map.sourcesContent[index]);
  return JSON.stringify({ ...map, sourcesContent });
}

function staticExports({ inputs, outputs }: Metafile, sources: ReadonlyMap<string, string>): string[] | undefined {
  const output = Object.values(outputs).find(({ entryPoint }) => entryPoint);
  const hasOpenExports = [...sources.values()].some((text) => /\bexport\s*\*\s*from\b/.test(text));
  return inputs[output?.entryPoint ?? ""]?.format === "esm" && !hasOpenExports ? output?.exports : undefined;
}

function compileFailed(failure: unknown, root: string): unknown {
  const { errors } = failure as Partial<BuildFailure>;
  if (!errors?.[0]) return failure;
  const place = ({ location }: Message): SourceLocation | undefined =>
    location ? { file: resolve(root, location.file), line: location.line, column: location.column + 1 } : undefined;
  const lines = errors.slice(0, MAX_ERRORS_SHOWN).map((error) => {
    const location = place(error);
    const advice = error.text.startsWith("Could not resolve") ? ". Check the path, or install the package" : "";
    return `${location ? `${formatLocation(location, root)}: ` : ""}${error.text}${advice}`;
  });
  if (errors.length > lines.length) lines.push(`and ${errors.length - lines.length} more`);
  return troupeError("COMPILE_FAILED", `The code does not compile. ${lines.join("\n")}`, {
    location: place(errors[0]),
  });
}
