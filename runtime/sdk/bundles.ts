import { existsSync } from "node:fs";
import { createRequire, isBuiltin } from "node:module";
import { dirname, join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { codeOf } from "../base/thrown";
import { type BundleHost, HOST_KEY, type ModuleIdentity, type SdkSpecifier } from "../contracts/bundle-host";
import { hasCode, troupeError } from "../contracts/errors/errors";
import { type CodeRef, exportNotFound } from "../contracts/target";
import { processHome } from "../rpc/process-role";
import { userCodeFailed } from "../rpc/user-errors";
import { PORTABLE_FILE } from "../storage/workspace";
import { addLoadedModule, loadedModules, whileLoading } from "./loaded-modules";

/**
 * Gives bundles what they expect of the process that loads them. `mainFile` is the program under `troupe run`.
 *
 * A bundle holds no copy of the SDK and no absolute path. It reaches the SDK through the global that this sets, and
 * names its source files relative to `root`. So a stored bundle outlasts both an upgrade of Troupe and a move of the
 * project, and later releases must go on offering all that `BundleHost` declares.
 */
export function hostBundles(root: string, sdk: (specifier: SdkSpecifier) => unknown, mainFile?: string): void {
  process.setSourceMapsEnabled(true);
  const host: BundleHost = {
    sdk: (specifier) => sdk(specifier as SdkSpecifier),
    module(path, getExports) {
      const file = resolve(root, path);
      addLoadedModule({ file, getExports });
      return identityOf(file, file === (mainModule ?? mainFile));
    },
    installed: requireInstalled,
  };
  Reflect.set(globalThis, Symbol.for(HOST_KEY), host);
}

/**
 * Hosts bundles in a process that Troupe did not start. They get the SDK's entry files that lie beside this file in
 * `dist/`.
 */
export function hostBundlesAsGuest(root: string): void {
  if (processHome()) return;
  hostBundles(root, (specifier) => {
    const subpath = specifier.split("/")[1] ?? "index";
    return createRequire(__filename)(`./${subpath}.js`);
  });
}

/** Gives the export that `code` names. The top level of the bundle at `path` runs until it has once succeeded. */
export async function loadExport(path: string, code: CodeRef): Promise<unknown> {
  const exports = await loadExports(path, code);
  if (!Object.hasOwn(exports, code.exportName)) throw exportNotFound(code, Object.keys(exports));
  return exports[code.exportName];
}

/** Gives all exports of the file that `code` names. */
export async function loadExports(path: string, code: CodeRef): Promise<Record<string, unknown>> {
  if (code.isProgram) becomeMain(resolve(processHome()?.root ?? "", code.file));
  let namespace: Record<string, unknown>;
  try {
    namespace = await importBundle(path, code.file);
  } catch (cause) {
    if (hasCode(cause, "STILL_LOADING")) throw cause;
    const error = userCodeFailed("LOAD_FAILED", `Loading ${code.file}`, cause);
    if (path.endsWith(PORTABLE_FILE) && /MODULE_NOT_FOUND|ENOENT/.test(codeOf(cause) ?? "")) {
      error.message +=
        ' A package that finds files as it runs cannot travel: list it in "external", and install it in "setup".';
    }
    throw error;
  }
  return exportsOf(namespace);
}

/** The file that runs as the main module, if one does. */
let mainModule: string | undefined;

/** A file asks whether it is the main module through `import.meta.main`, or by comparing its path with `process.argv[1]`. */
function becomeMain(file: string): void {
  mainModule = file;
  process.argv[1] = file;
}

/** The bundles that are loading or have loaded, by path. */
const imports = new Map<string, Promise<Record<string, unknown>>>();
/** How often each bundle has failed to load, by path. */
const failures = new Map<string, number>();

/** Node keeps a module's failure for as long as the process lives, so each further try has a URL of its own. */
function importBundle(path: string, file: string): Promise<Record<string, unknown>> {
  const known = imports.get(path);
  if (known) return known;
  const failed = failures.get(path) ?? 0;
  const url = pathToFileURL(path).href + (failed > 0 ? `?retry=${failed}` : "");
  const importing = whileLoading(file, () => import(url) as Promise<Record<string, unknown>>);
  imports.set(path, importing);
  importing.catch(() => {
    imports.delete(path);
    failures.set(path, failed + 1);
  });
  return importing;
}

/**
 * On a cluster, loads a file of a package that has not travelled with the bundle. The file is looked for first from the
 * working folder, where `setup` installs packages, and then at its `original` path, in case the disk is shared.
 */
function requireInstalled(original: string, inPackages: string): unknown {
  // Node wants the name of a file and of a package here, and "_" stands for any.
  const load = createRequire(join(process.cwd(), "_"));
  const packageFolders = load.resolve.paths("_") ?? [];
  const nearby = inPackages ? packageFolders.map((folder) => join(folder, inPackages)) : [];
  const file = [...nearby, original].find((path) => existsSync(path));
  if (file) return load(file);
  const name = /^(@[^/]+\/)?[^/]+/.exec(inPackages)?.[0];
  const advice = name
    ? `Install it there with "setup", as in "npm install ${name}".`
    : "Put the project on a disk that the nodes share.";
  throw troupeError(
    "FILE_NOT_FOUND",
    `${name ?? original} is native or external, so it does not travel, and this node lacks it. ${advice}`,
  );
}

/** A CommonJS file comes as one default export that holds all the others. */
function exportsOf(namespace: Record<string, unknown>): Record<string, unknown> {
  const inner = namespace.default;
  const isCommonJs = Object.keys(namespace).length === 1 && loadedModules().some((m) => m.getExports() === inner);
  if (!isCommonJs) return namespace;
  const named = { ...(inner as object) };
  return "__esModule" in Object(inner) ? named : { ...named, default: inner };
}

/** What `import.meta`, `__dirname` and the like would be in a source file, had it not been bundled. */
function identityOf(filename: string, main: boolean): ModuleIdentity {
  const url = pathToFileURL(filename).href;
  const resolvePath = (specifier: string): string => createRequire(filename).resolve(specifier);
  const resolveUrl = (specifier: string): string => {
    if (isBuiltin(specifier)) return specifier.replace(/^(node:)?/, "node:");
    const isPathOrUrl = /^(\.{0,2}\/|\w+:)/.test(specifier);
    return isPathOrUrl ? new URL(specifier, url).href : pathToFileURL(resolvePath(specifier)).href;
  };
  const paths = { dirname: dirname(filename), filename };
  return { ...paths, resolve: resolvePath, meta: { ...paths, url, main, resolve: resolveUrl } };
}
