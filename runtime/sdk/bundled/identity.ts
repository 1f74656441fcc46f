import Module, { createRequire, isBuiltin } from "node:module";
import { dirname, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { compileFunction } from "node:vm";
import type { ModuleIdentity } from "../../contracts/bundle-host";
import { heldFileAt, importHeld, pathNamedBy } from "./frozen-files";
import { starterFor } from "./threads";
import { explainUnbundled } from "./unbundled-error";

/** What `import.meta`, `__dirname` and the like would be in a source file, had it not been bundled. */
export function identityOf(filename: string, root: string, main: boolean): ModuleIdentity {
  const url = pathToFileURL(filename).href;
  const folder = dirname(filename);
  const resolvePath = (specifier: string): string =>
    heldFileAt(pathNamedBy(specifier, folder))?.file ?? createRequire(filename).resolve(specifier);
  const resolveUrl = (specifier: string): string => {
    if (isBuiltin(specifier)) return specifier.replace(/^(node:)?/, "node:");
    const isPathOrUrl = /^(\.{0,2}\/|\w+:)/.test(specifier);
    return isPathOrUrl ? new URL(specifier, url).href : pathToFileURL(resolvePath(specifier)).href;
  };
  const paths = { dirname: folder, filename };
  const identity: ModuleIdentity = {
    ...paths,
    meta: { ...paths, url, main, resolve: resolveUrl },
    resolve: resolvePath,
    require: (specifier) => createRequire(filename)(specifier) as unknown,
    import: (specifier, options) => importFrom(filename, String(specifier), options),
    forThread: (path) => starterFor(pathNamedBy(path, folder), root, false) ?? path,
    moduleAt: (file) => moduleAt(resolve(root, file)),
    parentOr: (parent) => (main ? null : parent),
    runScript: (module, text, bundled) => runScript(identity, module, text, bundled),
  };
  return identity;
}

async function importFrom(filename: string, specifier: string, options?: ImportCallOptions): Promise<unknown> {
  const held = heldFileAt(pathNamedBy(specifier, dirname(filename)));
  if (held) return importHeld(held);
  // `import()` resolves from the file in which it is written, so it is compiled as if it stood beside the source file.
  const importer = new Module(filename) as Module & { _compile(code: string, file: string): void };
  importer._compile("module.exports = (name, options) => import(name, options);", `${filename}.cjs`);
  try {
    return await (importer.exports as ModuleIdentity["import"])(specifier, options);
  } catch (error) {
    explainUnbundled(error);
    throw error;
  }
}

function moduleAt(filename: string): object {
  const require = createRequire(filename);
  return { id: filename, filename, path: dirname(filename), paths: require.resolve.paths("_"), require };
}

function runScript(
  identity: ModuleIdentity,
  module: { exports: unknown },
  text: string,
  bundled: Record<string, () => unknown>,
): void {
  const { filename } = identity;
  const fromDisk = createRequire(filename);
  const require = (name: string): unknown => (Object.hasOwn(bundled, name) ? bundled[name]?.() : fromDisk(name));
  Object.assign(require, fromDisk);
  Object.assign(module, moduleAt(filename));
  const names = ["exports", "require", "module", "__filename", "__dirname", "__troupe"];
  const script = compileFunction(text, names, { filename });
  script.call(module.exports, module.exports, require, module, filename, identity.dirname, identity);
}
