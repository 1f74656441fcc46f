import { existsSync, readdirSync, readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { dirname, join, parse, relative, resolve, sep } from "node:path";
import { unescape } from "node:querystring";
import type { Plugin } from "esbuild";
import { messageOf } from "../base/thrown";
import { troupeError } from "../contracts/errors/errors";
import { readIfThere } from "../storage/read-if-there";
import { PORTABLE_FILE } from "../storage/workspace";
import { BANNER } from "./compile";
import { loadEsbuild } from "./esbuild";
import { HOST } from "./packages-plugin";

export interface PortableBundle {
  readonly code: string;
  readonly sourceMap: string;
}

interface SourceMap {
  readonly sources: string[];
  readonly sourcesContent: (string | null)[];
}

/** CommonJS packages expect these. A package that really reads files beside itself has to be `external`. */
const PACKAGE_BANNER = `${BANNER} const __troupeFilename = import.meta.filename ?? "", __troupeDirname = import.meta.dirname ?? "";`;
const IN_PACKAGE = /^(.*[\\/]node_modules[\\/])((?:@[^\\/]+[\\/])?[^\\/]+)/;

/**
 * A frozen bundle together with the packages that it uses, to run on another machine. Native packages, and those in
 * `external`, are looked for there. Its source map names the files of this machine, where errors are going to be read.
 */
export async function portableBundle(bundle: string, external: readonly string[] = []): Promise<PortableBundle> {
  const { build } = await loadEsbuild();
  // The output is never written. Paths in its map are relative to this, which has no links in it.
  const folder = parse(bundle).root;
  const { outputFiles } = await build({
    stdin: { contents: reopened(bundle), resolveDir: folder, sourcefile: bundle },
    outfile: join(folder, PORTABLE_FILE),
    bundle: true,
    write: false,
    sourcemap: "linked",
    platform: "node",
    format: "esm",
    target: "node20",
    conditions: [],
    mainFields: ["main"],
    banner: { js: PACKAGE_BANNER },
    logLevel: "silent",
    // The bundle's registrations of its own files have no user that a bundler could see.
    treeShaking: false,
    define: { __filename: "__troupeFilename", __dirname: "__troupeDirname" },
    plugins: [carryingPlugin(bundle, external)],
  }).catch((cause: unknown) => {
    const message = `Its packages cannot be bundled for a cluster. List the one at fault in "external". ${messageOf(cause)}`;
    throw troupeError("COMPILE_FAILED", message);
  });
  const [map, code] = outputFiles.map(({ text }) => text) as [string, string];
  return { code, sourceMap: withAbsoluteSources(JSON.parse(map) as SourceMap, folder) };
}

/** The first build has hidden its calls of `require` from a second. Spaces keep the columns that its map knows. */
function reopened(bundle: string): string {
  const map = withAbsoluteSources(JSON.parse(readFileSync(`${bundle}.map`, "utf8")) as SourceMap, dirname(bundle));
  return readFileSync(bundle, "utf8")
    .replace(BANNER, "")
    .replace(/\b__require(?=\("\.)/g, "  require")
    .replace(
      /(?<=\/\/# sourceMappingURL=)\S+\s*$/,
      `data:application/json;base64,${Buffer.from(map).toString("base64")}`,
    );
}

function carryingPlugin(bundle: string, external: readonly string[]): Plugin {
  const RESOLVING = Symbol("resolving");
  const natives = new Map<string, boolean>();
  return {
    name: "carrying",
    setup(build) {
      build.onResolve({ filter: /./ }, async ({ path, pluginData, importer, resolveDir, kind }) => {
        if (pluginData === RESOLVING || isBuiltin(path)) return undefined;
        const wanted =
          !IN_PACKAGE.test(importer) && path.startsWith(".") ? resolve(dirname(bundle), unescape(path)) : path;
        const found = await build.resolve(wanted, { importer, resolveDir, kind, pluginData: RESOLVING });
        // Packages try for optional ones, and cope when they are missing.
        if (found.errors.length > 0) return IN_PACKAGE.test(importer) ? { path, external: true } : undefined;
        const [root = "", modules = "", name = ""] = IN_PACKAGE.exec(found.path) ?? [];
        if (root && !natives.has(root)) natives.set(root, external.includes(name.replace(sep, "/")) || isNative(root));
        if (!natives.get(root) && !found.path.endsWith(".node")) return { path: found.path };
        return { path: found.path, namespace: "installed", pluginData: root ? relative(modules, found.path) : "" };
      });

      build.onLoad({ filter: /./, namespace: "installed" }, ({ path, pluginData }) => ({
        contents: `module.exports = ${HOST}.installed(${JSON.stringify(path)}, ${JSON.stringify(String(pluginData).replaceAll(sep, "/"))});`,
      }));
    },
  };
}

/** Whether a package holds machine code, builds some, or picks a package that has some for the platform. */
function isNative(root: string): boolean {
  const { optionalDependencies = {} } = JSON.parse(readIfThere(join(root, "package.json"))?.toString() ?? "{}") as {
    optionalDependencies?: object;
  };
  const isOwnAddon = (file: string): boolean => /\.node$|^binding\.gyp$/.test(file) && !file.includes("node_modules");
  return (
    Object.keys(optionalDependencies).some((name) => /linux|darwin|win32/.test(name)) ||
    readdirSync(root, { recursive: true, encoding: "utf8" }).some(isOwnAddon)
  );
}

/** The text of packages is left out, which also marks their frames as not the user's. */
function withAbsoluteSources(map: SourceMap, folder: string): string {
  const absolute = (source: string): string => {
    if (/^[\w-]+:/.test(source)) return source;
    return existsSync(resolve(folder, source)) ? resolve(folder, source) : resolve(folder, unescape(source));
  };
  const sources = map.sources.map(absolute);
  const sourcesContent = sources.map((source, index) => (IN_PACKAGE.test(source) ? null : map.sourcesContent[index]));
  return JSON.stringify({ ...map, sources, sourcesContent });
}
