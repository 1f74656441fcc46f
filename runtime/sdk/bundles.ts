import { createRequire } from "node:module";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { codeOf } from "../base/thrown";
import type { SdkSpecifier } from "../contracts/bundle-host";
import { hasCode } from "../contracts/errors/errors";
import { type CodeRef, exportNotFound } from "../contracts/target";
import { processHome } from "../rpc/process-role";
import { userCodeFailed } from "../rpc/user-errors";
import { PORTABLE_FILE } from "../storage/workspace";
import { followEdits } from "./bundled/frozen-files";
import { installHost } from "./bundled/host";
import { loadedModules, whileLoading } from "./loaded-modules";

/**
 * Gives bundles what they expect of the process that loads them. `mainFile` is the program under `troupe run`.
 *
 * A bundle holds no copy of the SDK and no absolute path. It reaches the SDK through the global that this sets, and
 * names its source files relative to `root`. So a stored bundle outlasts both an upgrade of Troupe and a move of the
 * project, and later releases must go on offering all that `BundleHost` declares.
 */
export function hostBundles(root: string, sdk: (specifier: SdkSpecifier) => unknown, mainFile?: string): void {
  if (mainFile !== undefined) followEdits();
  installHost({ root, sdk, isMain: (file) => file === (mainModule ?? mainFile) });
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

/** A CommonJS file comes as one default export that holds all the others. */
function exportsOf(namespace: Record<string, unknown>): Record<string, unknown> {
  const inner = namespace.default;
  const isCommonJs = Object.keys(namespace).length === 1 && loadedModules().some((m) => m.getExports() === inner);
  if (!isCommonJs) return namespace;
  const named = { ...(inner as object) };
  return "__esModule" in Object(inner) ? named : { ...named, default: inner };
}
