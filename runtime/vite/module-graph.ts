import { resolve } from "node:path";
import { addLoadedModule } from "../sdk/tools/targets";
import type { ModuleReport } from "./module-report";

export interface TestModule extends ModuleReport {
  readonly exports: object;
  /** Whether the file is a test, or imports Vitest. Such a file cannot run in a worker. */
  readonly isTestCode: boolean;
}

/** The project's source files that have run under Vitest. Those that a worker can run become origins of targets. */
export class ModuleGraph {
  /** By path. After `vi.resetModules` a file runs again, and its latest run counts. */
  readonly #modules = new Map<string, TestModule>();

  add(report: ModuleReport, exports: object, isTestFile: boolean): void {
    const importsVitest = report.imports.some(({ kind, specifier }) => kind !== "dynamic" && specifier === "vitest");
    const isTestCode = importsVitest || (isTestFile && !report.hasInlineTests);
    const module = { ...report, exports, isTestCode };
    const file = resolve(report.id);
    this.#modules.set(file, module);
    if (!isTestCode) addLoadedModule({ file, getExports: () => this.#ownExports(module) });
  }

  get(path: string): TestModule | undefined {
    return this.#modules.get(resolve(path));
  }

  /** The module, and the project's modules that it imports, directly or not. */
  reachableFrom(start: TestModule): TestModule[] {
    const reached = new Set([start]);
    for (const { imports } of reached) {
      for (const { id } of imports) {
        const imported = this.get(id);
        if (imported) reached.add(imported);
      }
    }
    return [...reached];
  }

  exporterOf(value: object): TestModule | undefined {
    return [...this.#modules.values()].find((module) => exportsOf(module).some(([, other]) => other === value));
  }

  /** In a cycle, a barrel may run before the file that it re-exports. That file must be the origin all the same. */
  #ownExports(module: TestModule): object {
    const sources = this.#reexportedBy(module).filter((source) => !this.#reexportedBy(source).includes(module));
    const passedOn = new Set(sources.flatMap(exportsOf).map(([, value]) => value));
    return Object.fromEntries(exportsOf(module).filter(([, value]) => !passedOn.has(value) && !isMock(value)));
  }

  #reexportedBy({ imports }: TestModule): TestModule[] {
    return imports.filter(({ kind }) => kind === "reexport").flatMap(({ id }) => this.get(id) ?? []);
  }
}

/** The names and values that a module has exported so far. */
export function exportsOf({ exports }: Pick<TestModule, "exports">): [string, unknown][] {
  return Object.keys(exports).flatMap((name): [string, unknown][] => {
    try {
      return [[name, Reflect.get(exports, name)]];
    } catch {
      // The module is still running, and has not reached this declaration.
      return [];
    }
  });
}

/** This is the test that `vi.isMockFunction` makes. */
export function isMock(value: unknown): boolean {
  return typeof value === "function" && Reflect.get(value, "_isMockFunction") === true;
}
