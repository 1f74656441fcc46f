import Module, { createRequire } from "node:module";
import { basename, dirname } from "node:path";
import { framesOf } from "../../contracts/errors/stack";
import { BUNDLE_FILE, PORTABLE_FILE } from "../../storage/workspace";
import { forgetFile, heldFileFor, requireHeld } from "./frozen-files";
import { explainUnbundled } from "./unbundled-error";

type Parent = { readonly filename?: string | null } | null | undefined;

/** Node 20 has no public hooks for `require`. These are what tsx, Yarn and every tracing agent replace as well. */
interface CommonJsLoader {
  _cache: Record<string, Module | undefined>;
  _load: (request: string, parent: Parent, ...rest: unknown[]) => unknown;
  _resolveFilename: (request: string, parent: Parent, ...rest: unknown[]) => string;
}

/** Enough to get through the frames of a framework, and of the logger that it sets up. */
const FRAMES_SEARCHED = 50;

/**
 * Makes `require` behave as if bundled files were still files of their own.
 *
 * - Whoever requires such a file by its path gets the bundle's module, and not a second copy.
 * - A file that is deleted from `require.cache` is read from the disk from then on.
 * - What cannot be found from a bundle is looked for from the source files on the stack. That serves a computed
 *   `require`, and libraries such as pino that resolve a name from their caller's file.
 */
export function hookRequire(): void {
  const loader = Module as unknown as CommonJsLoader;
  const { _load: load, _resolveFilename: resolveFilename } = loader;

  loader._cache = new Proxy(loader._cache, {
    deleteProperty(cache, file) {
      forgetFile(String(file));
      return Reflect.deleteProperty(cache, file);
    },
  });

  loader._load = (request, parent, ...rest) => {
    const from = isBundle(parent) && isOwnPath(request) ? sourcesOnStack()[0] : parent?.filename;
    const held = from ? heldFileFor(request, dirname(from)) : undefined;
    if (held) {
      const exports = requireHeld(held);
      // Code that reloads a file may look for it in the cache before it deletes it.
      if (/\.c?js$/.test(held.file)) loader._cache[held.file] = loadedModule(held.file, exports);
      return exports;
    }
    try {
      return load.call(Module, request, parent, ...rest);
    } catch (error) {
      explainUnbundled(error);
      throw error;
    }
  };

  loader._resolveFilename = (request, parent, ...rest) => {
    try {
      return resolveFilename.call(Module, request, parent, ...rest);
    } catch (error) {
      const found = isBundle(parent) ? resolveFromSources(request) : undefined;
      if (found === undefined) throw error;
      return found;
    }
  };
}

function loadedModule(filename: string, exports: unknown): Module {
  return Object.assign(new Module(filename), { filename, exports, loaded: true });
}

function isBundle(parent: Parent): boolean {
  return [BUNDLE_FILE, PORTABLE_FILE].includes(basename(parent?.filename ?? ""));
}

/** The bundler's own paths, which are relative to the bundle, lead to packages and addons. */
function isOwnPath(request: string): boolean {
  return request.startsWith(".") && !/node_modules|\.node$/.test(request);
}

function resolveFromSources(request: string): string | undefined {
  for (const source of sourcesOnStack()) {
    try {
      return createRequire(source).resolve(request);
    } catch {
      // A caller further out may be the one that means it.
    }
  }
  return undefined;
}

function sourcesOnStack(): string[] {
  const limit = Error.stackTraceLimit;
  Error.stackTraceLimit = FRAMES_SEARCHED;
  const { stack } = new Error();
  Error.stackTraceLimit = limit;
  const files = framesOf(String(stack)).map(({ file }) => file);
  return [...new Set(files)].filter((filename) => !isBundle({ filename }));
}
