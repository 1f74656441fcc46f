// Finds what a test has replaced in its own process, and a worker would therefore run unreplaced.
import { createRequire } from "node:module";
import { isAbsolute } from "node:path";
import type { Import } from "./module-report";
import { exportsOf, isMock, type TestModule } from "./module-graph";

/** Vitest has no public way to ask what is mocked. Versions 2 to 4 have these methods, and a later one may lack them. */
interface Mocker {
  getDependencyMock?(id: string): unknown;
  getMockerRegistry?(): { keys?(): Iterable<string> };
}

function mocker(): Mocker | undefined {
  return Reflect.get(globalThis, "__vitest_mocker__") as Mocker | undefined;
}

/** Whether `vi.mock` has replaced the module. */
export function isMocked(id: string): boolean {
  const names = [id, id.replace(/^node:/, ""), `node:${id}`];
  return names.some((name) => mocker()?.getDependencyMock?.(name) !== undefined);
}

export function hasMockedModules(): boolean {
  return [...(mocker()?.getMockerRegistry?.().keys?.() ?? [])].length > 0;
}

/** The names of the module's exports, and of their methods, that `vi.spyOn` has replaced. */
export function spiesIn(module: TestModule): string[] {
  return exportsOf(module).flatMap(([name, value]) => {
    if (isMock(value)) return [name];
    const holders = typeof value === "function" ? [value, value.prototype] : [value];
    return holders.flatMap(mockedMethodsOf).map((method) => `${name}.${method}`);
  });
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

function mockedMethodsOf(holder: unknown): string[] {
  if (Object(holder) !== holder || Array.isArray(holder) || ArrayBuffer.isView(holder)) return [];
  // Descriptors are read, so that none of the user's getters runs.
  const properties = Object.entries(Object.getOwnPropertyDescriptors(holder));
  return properties.filter(([, { value }]) => isMock(value)).map(([name]) => name);
}
