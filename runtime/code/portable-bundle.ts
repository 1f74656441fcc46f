import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { dirname, join, parse, relative, resolve, sep } from "node:path";
import { unescape } from "node:querystring";
import type { Plugin } from "esbuild";
import { readIfThere } from "../base/read-if-there";
import { messageOf } from "../base/thrown";
import { troupeError, TroupeError } from "../contracts/errors/errors";
import type { SourceMap } from "../storage/frozen-sources";
import { PORTABLE_FILE } from "../storage/workspace";
import { BANNER } from "./bundle-build";
import { BundleText } from "./bundle-text";
import { build, NODE_BUNDLE } from "./esbuild";
import { importsInPlace } from "./import-order";
import { HOST, isEsModule, RESOLVING } from "./packages-plugin";
import { withSourceNames } from "./source-names";

export interface PortableBundle {
  readonly code: string;
  readonly sourceMap: string;
}

/** CommonJS packages expect `__filename` and `__dirname`. A package that really reads files beside itself has to be `external`. */
const PACKAGE_BANNER = `${BANNER} const __troupeFilename = import.meta.filename ?? "", __troupeDirname = import.meta.dirname ?? "";`;
/** Matches a path as far as the folder of the innermost package, and captures its `node_modules/` and its name. */
const IN_PACKAGE = /^(.*[\\/]node_modules[\\/])((?:@[^\\/]+[\\/])?[^\\/]+)/;

/**
 * A frozen bundle together with the packages that it uses, to run on another machine. Native packages, and the packages
 * in `external`, are looked for on that machine. The source map names this machine's files, since errors are read here.
 *
 * This is a second build of the frozen bundle, and not a build of the sources. So the cluster runs the same version
 * whatever has been edited since, and the first bundle still serves for debugging here.
 */
export async function portableBundle(bundle: string, external: readonly string[] = []): Promise<PortableBundle> {
  // The output is never written. The paths in its map are relative to the root folder, which cannot be behind a link.
  const folder = parse(bundle).root;
  const hostImports = new Map<string, string>();
  const { outputFiles } = await build({
    stdin: { contents: withVisibleRequires(bundle), resolveDir: dirname(bundle), sourcefile: bundle },
    outfile: join(folder, PORTABLE_FILE),
    ...NODE_BUNDLE,
    banner: { js: PACKAGE_BANNER },
    // The code with which the bundle registers its own files looks unused to a bundler.
    treeShaking: false,
    ignoreAnnotations: true,
    define: { __filename: "__troupeFilename", __dirname: "__troupeDirname" },
    plugins: [includePackagesPlugin(bundle, external, hostImports)],
  }).catch((cause: unknown) => {
    if (cause instanceof TroupeError) throw cause;
    const message = `Its packages cannot be bundled for a cluster. List the one at fault in "external". ${messageOf(cause)}`;
    throw troupeError("COMPILE_FAILED", message);
  });
  const [map, output] = outputFiles.map(({ text }) => text) as [string, string];
  const { code, sourceMap } = withHostImports(await withSourceNames(output, map), hostImports);
  return { code, sourceMap: withAbsoluteSources(JSON.parse(sourceMap) as SourceMap, folder) };
}

/**
 * The frozen bundle's text, as the input of a second build. In a bundle of the first release each `require` of a package
 * is a `__require`, which esbuild would not follow. Two spaces take the place of the underscores, so that the columns in
 * the source map stay right. The map is inlined, for esbuild to carry it through to its own.
 */
function withVisibleRequires(bundle: string): string {
  const map = withAbsoluteSources(JSON.parse(readFileSync(`${bundle}.map`, "utf8")) as SourceMap, dirname(bundle));
  return readFileSync(bundle, "utf8")
    .replace(BANNER, "")
    .replace(/\b__require(?=\("\.)/g, "  require")
    .replace(
      /(?<=\/\/# sourceMappingURL=)\S+\s*$/,
      `data:application/json;base64,${Buffer.from(map).toString("base64")}`,
    );
}

/** Puts a call of the host in place of each import of a stand-in. `calls` has the code for each stand-in. */
function withHostImports({ code, sourceMap }: PortableBundle, calls: ReadonlyMap<string, string>): PortableBundle {
  if (calls.size === 0) return { code, sourceMap };
  const original = new BundleText(code, sourceMap);
  const dynamic = original.edited(importsInPlace(original, new Set(calls.keys())));
  const bundle = new BundleText(dynamic.code, dynamic.sourceMap);
  const edits = bundle.lines.flatMap((text, line) =>
    [...text.matchAll(/\bimport\("(installed:\w+)"\)/g)].map(({ 0: whole, 1: standIn = "", index }) => ({
      line,
      column: index,
      text: calls.get(standIn) ?? whole,
      removed: whole.length,
    })),
  );
  return bundle.edited(edits);
}

/**
 * Bundles the packages that can travel. For each of the others, it generates code that asks the host to find it. An ES
 * module has to be awaited, which generated code cannot do for it. So that gets a stand-in, listed in `hostImports`.
 */
function includePackagesPlugin(bundle: string, external: readonly string[], hostImports: Map<string, string>): Plugin {
  const verdicts = new Map<string, boolean>();
  const isLeftOut = ({ folder, name }: InstalledPackage): boolean => {
    const verdict = verdicts.get(folder) ?? (external.includes(name) || isNative(folder));
    verdicts.set(folder, verdict);
    return verdict;
  };
  return {
    name: "include-packages",
    setup(build) {
      build.onResolve({ filter: /./ }, async ({ path, pluginData, importer, resolveDir, kind }) => {
        if (pluginData === RESOLVING || isBuiltin(path)) return undefined;
        const isFromPackage = IN_PACKAGE.test(importer);
        // The frozen bundle names its packages as they are found from its own folder.
        const specifier = !isFromPackage && path.startsWith(".") ? resolve(dirname(bundle), unescape(path)) : path;
        const from = isFromPackage ? resolveDir : dirname(bundle);
        const found = await build.resolve(specifier, { importer, resolveDir: from, kind, pluginData: RESOLVING });
        // A package may try to load an optional dependency, and cope when that is missing.
        if (found.errors.length > 0) return isFromPackage ? { path, external: true } : undefined;
        const owner = packageOf(found.path);
        const mustBeInstalled = (owner && isLeftOut(owner)) || found.path.endsWith(".node");
        // Only for a file that esbuild finds by itself does it know that the package is an ES module, whose default import
        // of CommonJS is all of `module.exports`. But esbuild does not undo the escapes in a path.
        if (!mustBeInstalled) return isFromPackage || unescape(path) === path ? undefined : { path: found.path };
        const pathInModules = owner ? relative(owner.modulesFolder, found.path).replaceAll(sep, "/") : "";
        const place = `${JSON.stringify(found.path)}, ${JSON.stringify(pathInModules)}`;
        if (kind === "require-call" || !isEsModule(found.path)) {
          // esbuild would take the generated code for an ES module if its name ended in `.mjs`.
          return { path: found.path.replace(/\.mjs$/, ".js"), namespace: "installed", pluginData: place };
        }
        const standIn = `installed:${createHash("sha256").update(place).digest("hex").slice(0, 16)}`;
        hostImports.set(standIn, `${HOST}.importInstalled(${place})`);
        return { path: standIn, external: true };
      });

      build.onLoad({ filter: /./, namespace: "installed" }, ({ pluginData }) => ({
        contents: `module.exports = ${HOST}.installed(${pluginData as string});`,
      }));
    },
  };
}

interface InstalledPackage {
  readonly name: string;
  readonly folder: string;
  readonly modulesFolder: string;
}

function packageOf(file: string): InstalledPackage | undefined {
  const [folder, modulesFolder, name] = IN_PACKAGE.exec(file) ?? [];
  return folder && modulesFolder && name ? { name: name.replace(sep, "/"), folder, modulesFolder } : undefined;
}

/** Whether a package holds machine code, builds some, or depends on a package for each platform. */
function isNative(root: string): boolean {
  const manifest = readIfThere(join(root, "package.json"))?.toString() ?? "{}";
  const { optionalDependencies = {} } = JSON.parse(manifest) as { optionalDependencies?: object };
  const isOwnAddon = (file: string): boolean => /\.node$|^binding\.gyp$/.test(file) && !file.includes("node_modules");
  return (
    Object.keys(optionalDependencies).some((name) => /linux|darwin|win32/.test(name)) ||
    readdirSync(root, { recursive: true, encoding: "utf8" }).some(isOwnAddon)
  );
}

/** Makes the map's paths absolute. The text of packages is left out, which also marks their frames as not the user's. */
function withAbsoluteSources(map: SourceMap, folder: string): string {
  const absolute = (source: string): string => {
    // A generated module, such as `sdk:troupe`, has no file.
    if (/^[\w-]+:/.test(source)) return source;
    return existsSync(resolve(folder, source)) ? resolve(folder, source) : resolve(folder, unescape(source));
  };
  const sources = map.sources.map(absolute);
  const sourcesContent = sources.map((source, index) => (IN_PACKAGE.test(source) ? null : map.sourcesContent[index]));
  return JSON.stringify({ ...map, sources, sourcesContent });
}
