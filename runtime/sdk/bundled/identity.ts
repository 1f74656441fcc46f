import Module, { createRequire, isBuiltin } from "node:module";
import { dirname, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { compileFunction } from "node:vm";
import type { ModuleIdentity } from "../../contracts/bundle-host";
import { heldFileAt, heldFileFor, importHeld, pathNamedBy } from "./frozen-files";
import { starterFor } from "./threads";
import { explainUnbundled } from "./unbundled-error";

/** By specifier, what loads a module from the bundle. */
type Loaders = Record<string, () => unknown>;

/** By path. Code may compare two of them, as in `module.parent === require.main`. */
const modules = new Map<string, object>();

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
    runScript: (module, text, required, imported: Loaders = {}) =>
      runScript(identity, module, text, { required, imported }),
  };
  return identity;
}

async function importFrom(filename: string, specifier: string, options?: ImportCallOptions): Promise<unknown> {
  const held = heldFileFor(specifier, dirname(filename));
  if (held) return importHeld(held);
  // `import()` resolves from the file in which it is written, so it is compiled as if it stood beside the source file.
  const neighbour = `${filename}.cjs`;
  const importer = new Module(filename) as Module & { _compile(code: string, file: string): void };
  importer._compile("module.exports = (name, options) => import(name, options);", neighbour);
  try {
    return await (importer.exports as ModuleIdentity["import"])(specifier, options);
  } catch (error) {
    if (error instanceof Error && error.message.includes(neighbour)) {
      error.message = error.message.replace(neighbour, () => filename);
    }
    explainUnbundled(error);
    throw error;
  }
}

function moduleAt(filename: string): object {
  const known = modules.get(filename);
  if (known) return known;
  const require = createRequire(filename);
  const module = { id: filename, filename, path: dirname(filename), paths: require.resolve.paths("_"), require };
  modules.set(filename, module);
  return module;
}

function runScript(
  identity: ModuleIdentity,
  module: { exports: unknown },
  text: string,
  { required, imported }: { required: Loaders; imported: Loaders },
): void {
  const { filename } = identity;
  const fromDisk = createRequire(filename);
  const require = (name: string): unknown => (Object.hasOwn(required, name) ? required[name]?.() : fromDisk(name));
  Object.assign(require, fromDisk);
  Object.assign(module, moduleAt(filename), { loaded: false, children: [] });
  const importInScript: ModuleIdentity["import"] = async (name, options) =>
    Object.hasOwn(imported, String(name)) ? await imported[String(name)]?.() : identity.import(name, options);
  const names = ["exports", "require", "module", "__filename", "__dirname", "__troupe"];
  const script = compileFunction(text, names, { filename });
  const troupe = { ...identity, import: importInScript };
  script.call(module.exports, module.exports, require, module, filename, identity.dirname, troupe);
  Object.assign(module, { loaded: true });
}
