import { existsSync, readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { dirname, isAbsolute, join, relative, sep } from "node:path";
import { pathToFileURL } from "node:url";
import type { OnResolveResult, Plugin } from "esbuild";
import { parse } from "jsonc-parser";
import { HOST_KEY, SDK_SPECIFIERS } from "../contracts/bundle-host";

/** The expression by which generated code reaches the process that hosts it. */
export const HOST = `globalThis[Symbol.for(${JSON.stringify(HOST_KEY)})]`;

/** The namespace of a generated entry, whose imports are resolved like those of a source file. */
export const ENTRY_NAMESPACE = "entry";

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
        if (path === "troupe/testing" || path === "troupe/vite") {
          return { errors: [{ text: `"${path}" works only under a test runner, such as Vitest or node --test` }] };
        }
        return { errors: [{ text: `There is no "${path}". Import from ${SDK_SPECIFIERS.join(", ")}` }] };
      });

      // Packages, and native addons wherever they lie.
      build.onResolve({ filter: /^[^./]|\.node$/ }, async (args) => {
        const { path, namespace, importer, resolveDir, kind } = args;
        const isFromSource = namespace === "file" || namespace === ENTRY_NAMESPACE;
        if (args.pluginData === RESOLVING || !isFromSource || isBuiltin(path)) return undefined;
        const found = await build.resolve(path, { importer, resolveDir, kind, pluginData: RESOLVING });
        // A path alias or a linked workspace package is the project's own source, and gets bundled.
        const isInstalled = found.path.includes(`${sep}node_modules${sep}`) && !/\.[cm]?tsx?$/.test(found.path);
        if (!isInstalled && !found.path.endsWith(".node")) return undefined;
        // A function that is sent to a worker thread as text finds a package by its name, and not by the bundle's path.
        if (kind === "require-call" || (kind === "dynamic-import" && isEsModule(found.path))) {
          const byName = await build.resolve(path, {
            resolveDir: nearestExisting(outFolder),
            kind,
            pluginData: RESOLVING,
          });
          if (byName.path === found.path && isNamed(path, found.path)) return { path, external: true };
        }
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

/** Whether the specifier is just the name of the package that holds `file`. For any other, Node may differ from esbuild. */
function isNamed(specifier: string, file: string): boolean {
  return file.includes(`${sep}${join("node_modules", specifier)}${sep}`) && /^(@[^/]+\/)?[^/]+$/.test(specifier);
}

/** A bundle's folder is made only after the build, and esbuild resolves nothing from a folder that is missing. */
function nearestExisting(folder: string): string {
  return existsSync(folder) ? folder : nearestExisting(dirname(folder));
}

/** Node's rule: the extension decides, and for `.js` the `type` in the nearest `package.json`. */
export function isEsModule(file: string): boolean {
  if (!file.endsWith(".js")) return file.endsWith(".mjs");
  for (let folder = dirname(file); folder !== dirname(folder); folder = dirname(folder)) {
    const manifest = join(folder, "package.json");
    if (existsSync(manifest)) {
      return (parse(readFileSync(manifest, "utf8")) as { type?: string } | undefined)?.type === "module";
    }
  }
  return false;
}
