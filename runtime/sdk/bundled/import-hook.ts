import Module from "node:module";
import { pathToFileURL } from "node:url";
import { type HeldFile, importHeld } from "./frozen-files";

const IMPORTERS_KEY = "troupe.importers";

type Resolve = (specifier: string, context: { parentURL?: string }, next: (...args: unknown[]) => unknown) => unknown;

/** `register` came with Node 20.6, and `registerHooks`, which needs no thread, with 22.15. */
interface ModuleHooks {
  readonly register?: (specifier: string) => void;
  readonly registerHooks?: (hooks: { resolve: Resolve }) => void;
}

/**
 * Gives a package that imports one of these files the bundle's module, as when TypeORM loads its entities.
 *
 * The import is led to a stand-in that exports only `then`. A dynamic import takes that for a promise, and so gives
 * whatever it resolves with. A static import would not, but a package has none of the project's files.
 */
export async function hookImportsOf(files: readonly HeldFile[]): Promise<void> {
  if (files.length === 0) return;
  const globals = globalThis as Record<symbol, (() => Promise<unknown>)[] | undefined>;
  const importers = globals[Symbol.for(IMPORTERS_KEY)] ?? [];
  globals[Symbol.for(IMPORTERS_KEY)] = importers;
  const standIns = files.map((held) => {
    const index = importers.push(() => importHeld(held)) - 1;
    const importer = `globalThis[Symbol.for("${IMPORTERS_KEY}")][${index}]`;
    return [pathToFileURL(held.file).href, moduleUrl(`export const then = (...to) => ${importer}().then(...to);`)];
  });
  const hooks = moduleUrl(`const standIns = new Map(${JSON.stringify(standIns)});
    export function resolve(specifier, context, next) {
      const isFromProject = /^file:(?!.*\\/node_modules\\/)/.test(context.parentURL ?? "");
      const url = isFromProject ? undefined : standIns.get(specifier);
      return url ? { url, shortCircuit: true } : next(specifier, context);
    }`);
  const { register, registerHooks } = Module as ModuleHooks;
  if (registerHooks) registerHooks({ ...((await import(hooks)) as { resolve: Resolve }) });
  else register?.(hooks);
}

function moduleUrl(code: string): string {
  return `data:text/javascript,${encodeURIComponent(code)}`;
}
