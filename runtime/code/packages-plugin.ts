import { existsSync, readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { dirname, isAbsolute, join, relative, sep } from "node:path";
import { pathToFileURL } from "node:url";
import type { OnResolveResult, Plugin } from "esbuild";
import { HOST_KEY, SDK_SPECIFIERS } from "../contracts/bundle-host";

/** The expression by which generated code reaches the process that hosts it. */
export const HOST = `globalThis[Symbol.for(${JSON.stringify(HOST_KEY)})]`;

/** Marks a plugin's own calls of `build.resolve`, which pass through that plugin again and must then be left alone. */
export const RESOLVING = Symbol("resolving");

/**
 * Leaves installed packages out of the bundle, each resolved as from the file that imports it, and takes `troupe` from
 * the host. Paths are relative to `outFolder`, so that a project still runs after it has been moved.
 */
export function packagesPlugin(outFolder: string): Plugin {
  // On Windows, a file on another drive has no relative path.
  const fromBundle = (file: string): string => {
    const path = relative(outFolder, file);
    return isAbsolute(path) ? path : path.replaceAll(sep, "/");
  };
  // `import` takes a URL, in which some characters of a path have a meaning.
  const importedFromBundle = (file: string): string => {
    const path = fromBundle(file);
    return isAbsolute(path) ? pathToFileURL(path).href : path.replace(/[%?#]/g, encodeURIComponent);
  };

  return {
    name: "packages",
    setup(build) {
      // The `require` in a generated wrapper, below, is left for Node to carry out.
      build.onResolve({ filter: /./, namespace: "commonjs" }, ({ path }) => ({ path, external: true }));

      build.onResolve({ filter: /^troupe(\/|$)/ }, ({ path }): OnResolveResult => {
        if ((SDK_SPECIFIERS as readonly string[]).includes(path)) return { path, namespace: "sdk" };
        return { errors: [{ text: `There is no "${path}". Import from ${SDK_SPECIFIERS.join(", ")}` }] };
      });

      // Packages, and native addons wherever they lie.
      build.onResolve({ filter: /^[^./]|\.node$/ }, async (args) => {
        const { path, namespace, importer, resolveDir, kind } = args;
        if (args.pluginData === RESOLVING || namespace !== "file" || isBuiltin(path)) return undefined;
        const found = await build.resolve(path, { importer, resolveDir, kind, pluginData: RESOLVING });
        // A path alias or a linked workspace package is the project's own source, and gets bundled.
        const isInstalled = found.path.includes(`${sep}node_modules${sep}`) && !/\.[cm]?tsx?$/.test(found.path);
        if (!isInstalled && !found.path.endsWith(".node")) return undefined;
        if (kind === "require-call") return { path: fromBundle(found.path), external: true };
        if (isEsModule(found.path)) return { path: importedFromBundle(found.path), external: true };
        // Node finds only some of a CommonJS package's names when it is imported, but all when it is required.
        return { path: fromBundle(found.path), namespace: "commonjs" };
      });

      build.onLoad({ filter: /./, namespace: "commonjs" }, ({ path }) => ({
        contents: `module.exports = require(${JSON.stringify(path)});`,
      }));
      build.onLoad({ filter: /./, namespace: "sdk" }, ({ path }) => ({
        contents: `module.exports = ${HOST}.sdk(${JSON.stringify(path)});`,
      }));
    },
  };
}

/** Node's rule: the extension decides, and for `.js` the `type` in the nearest `package.json`. */
function isEsModule(file: string): boolean {
  if (!file.endsWith(".js")) return file.endsWith(".mjs");
  for (let folder = dirname(file); folder !== dirname(folder); folder = dirname(folder)) {
    const manifest = join(folder, "package.json");
    if (existsSync(manifest)) {
      return (JSON.parse(readFileSync(manifest, "utf8")) as { type?: string }).type === "module";
    }
  }
  return false;
}
