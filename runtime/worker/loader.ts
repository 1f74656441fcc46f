import { createRequire, isBuiltin } from "node:module";
import { dirname, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import type { Workspace } from "../io/workspace";
import { hasCode } from "../protocol/errors";
import { type BundleHost, HOST_KEY, type ModuleIdentity, type SdkSpecifier } from "../protocol/host-global";
import { type CodeRef, exportNotFound } from "../protocol/target";
import * as sdk from "../sdk";
import { trackRuns } from "../sdk/calls/run";
import * as data from "../sdk/data/batching";
import * as serve from "../sdk/deployments/serve";
import { processContext } from "../sdk/process-context";
import { userCodeFailed } from "../sdk/user-errors";

const SDK: Record<SdkSpecifier, unknown> = { troupe: sdk, "troupe/data": data, "troupe/serve": serve };

/** Makes this process one that can run bundles. `mainFile` is the program, where there is one. */
export function becomeHost({ root, stateFolder }: Workspace, mainFile?: string): void {
  // An editor's executable needed this to act as Node. Left in place, it would break any Electron app that user code starts.
  delete process.env.ELECTRON_RUN_AS_NODE;
  process.setSourceMapsEnabled(true);
  processContext.home = { root, stateFolder, isWorker: mainFile === undefined };

  const host: BundleHost = {
    sdk(specifier) {
      if (mainFile === undefined) trackRuns();
      return SDK[specifier as SdkSpecifier];
    },
    module(path, getExports) {
      const file = resolve(root, path);
      processContext.modules.push({ file, getExports });
      return identityOf(file, file === mainFile);
    },
  };
  Reflect.set(globalThis, Symbol.for(HOST_KEY), host);
}

/** Runs the top level of the bundle at `path`, once in a process, and gives the export that `code` names. */
export async function loadExport(path: string, code: CodeRef): Promise<unknown> {
  let namespace: Record<string, unknown>;
  processContext.loading = code.file;
  try {
    namespace = (await import(pathToFileURL(path).href)) as Record<string, unknown>;
  } catch (cause) {
    if (hasCode(cause, "STILL_LOADING")) throw cause;
    throw userCodeFailed("LOAD_FAILED", `Loading ${code.file}`, cause);
  } finally {
    processContext.loading = undefined;
  }
  const exports = exportsOf(namespace);
  if (!Object.hasOwn(exports, code.exportName)) throw exportNotFound(code, Object.keys(exports));
  return exports[code.exportName];
}

/** A CommonJS file comes as one default export that holds all the others. */
function exportsOf(namespace: Record<string, unknown>): Record<string, unknown> {
  const inner = namespace.default;
  const isCommonJs =
    Object.keys(namespace).length === 1 && processContext.modules.some((m) => m.getExports() === inner);
  if (!isCommonJs) return namespace;
  const named = { ...(inner as object) };
  return "__esModule" in Object(inner) ? named : { ...named, default: inner };
}

function identityOf(filename: string, main: boolean): ModuleIdentity {
  const url = pathToFileURL(filename).href;
  const resolvePath = (specifier: string): string => createRequire(filename).resolve(specifier);
  const resolveUrl = (specifier: string): string => {
    if (isBuiltin(specifier)) return specifier.replace(/^(node:)?/, "node:");
    return /^(\.{0,2}\/|\w+:)/.test(specifier)
      ? new URL(specifier, url).href
      : pathToFileURL(resolvePath(specifier)).href;
  };
  const place = { dirname: dirname(filename), filename };
  return { ...place, resolve: resolvePath, meta: { ...place, url, main, resolve: resolveUrl } };
}
