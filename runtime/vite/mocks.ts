// Finds what a test has replaced in its own process, and a worker would therefore run unreplaced.
import { createRequire } from "node:module";
import { isAbsolute } from "node:path";
import { pathToFileURL } from "node:url";
import type { Import } from "./module-report";
import { exportsOf, isMock, type TestModule } from "./module-graph";

/** Vitest has no public way to ask what is mocked. Versions 2 to 4 have these methods, and a later one may lack them. */
interface Mocker {
  getDependencyMock?(id: string): unknown;
  getMockerRegistry?(): { keys?(): Iterable<string> };
}

/** The modules that have run, by id. Version 4 has the first of these, and versions 2 and 3 the second. */
interface WorkerState {
  readonly evaluatedModules?: { readonly idToModuleMap?: ModuleCache };
  readonly moduleCache?: ModuleCache;
}

type ModuleCache = ReadonlyMap<string, { readonly exports?: unknown }>;

function mocker(): Mocker | undefined {
  return Reflect.get(globalThis, "__vitest_mocker__") as Mocker | undefined;
}

/** Whether `vi.mock` has replaced the module. */
export function isMocked(id: string): boolean {
  return namesOf(id).some((name) => mocker()?.getDependencyMock?.(name) !== undefined);
}

export function hasMockedModules(): boolean {
  return [...(mocker()?.getMockerRegistry?.().keys?.() ?? [])].length > 0;
}

/** The names of the module's exports, and of their methods, that `vi.spyOn` has replaced. */
export function spiesIn(module: Pick<TestModule, "exports">): string[] {
  return exportsOf(module).flatMap(([name, value]) => {
    if (isMock(value)) return [name];
    const holders = typeof value === "function" ? [value, value.prototype] : [value];
    return holders.flatMap(mockedMethodsOf).map((method) => `${name}.${method}`);
  });
}

/** The same for a package, or one of Node's modules, that has been imported. */
export function spiesInPackage({ specifier, id }: Import): string[] {
  const state = Reflect.get(globalThis, "__vitest_worker__") as WorkerState | undefined;
  const cache = state?.evaluatedModules?.idToModuleMap ?? state?.moduleCache;
  const names = isAbsolute(id) ? [id, pathToFileURL(id).href] : namesOf(id);
  // The cache of versions 2 and 3 makes an entry for each id that it is asked for.
  const exports = names.map((name) => cache?.has(name) && cache.get(name)?.exports).find(Boolean);
  if (!exports) return [];
  return spiesIn({ exports }).map((name) => `${name.replace(/^default\./, "")} of "${specifier}"`);
}

/** Whether Vite leads the name of an installed package to one of the project's files. */
export function isReplacedByAlias({ specifier, id }: Import, importer: string): boolean {
  if (specifier.startsWith(".") || !isAbsolute(id) || id.includes("/node_modules/")) return false;
  try {
    const installed = createRequire(importer).resolve(specifier);
    return !isAbsolute(installed) || /[\\/]node_modules[\\/]/.test(installed);
  } catch {
    return false;
  }
}

function namesOf(id: string): string[] {
  return [id, id.replace(/^node:/, ""), `node:${id}`];
}

function mockedMethodsOf(holder: unknown): string[] {
  if (Object(holder) !== holder || Array.isArray(holder) || ArrayBuffer.isView(holder)) return [];
  // Descriptors are read, so that none of the user's getters runs.
  const properties = Object.entries(Object.getOwnPropertyDescriptors(holder));
  return properties.filter(([, { value }]) => isMock(value)).map(([name]) => name);
}
