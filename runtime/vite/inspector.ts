import { sep } from "node:path";
import { troupeError } from "../contracts/errors/errors";
import { displayPath } from "../contracts/errors/stack";
import { formatTarget, type TargetRef } from "../contracts/target";
import type { TargetInspector } from "../sdk/tools/targets";
import { hasMockedModules, isMocked, isReplacedByAlias, spiesIn, spiesInPackage } from "./mocks";
import { isMock, type ModuleGraph, type TestModule } from "./module-graph";
import type { Settings } from "./module-report";

const USE_THE_KIT =
  'To keep mocks, run the code in the test\'s own process: an actor with testActor from "troupe/testing", a function by calling it.';

/** Sees to it that no test file runs in a worker, and that no mock is bypassed in silence. */
export class VitestInspector implements TargetInspector {
  readonly #warnings = new Set<string>();

  constructor(
    private readonly graph: ModuleGraph,
    private readonly settings: Settings,
  ) {}

  adviseOnUnknown(value: object): string {
    if (isMock(value)) return `It is a mock, and a mock cannot reach another process. ${USE_THE_KIT}`;
    const exporter = this.graph.exporterOf(value);
    const problem = exporter
      ? `It is declared in ${this.#show(exporter.id)}, which is test code and cannot run in a worker.`
      : "A worker cannot load what none of the project's files exports, or what a test file or vi.mock declares.";
    return `${problem} Export it from the top level of a source file. ${USE_THE_KIT}`;
  }

  inspect(target: TargetRef, isPassedAsValue: boolean): void {
    const name = formatTarget({ ...target, file: this.#show(target.file) });
    const module = this.graph.get(target.file);
    const reachable = module ? this.graph.reachableFrom(module) : [];
    const testCode = reachable.find(({ isTestCode }) => isTestCode);
    if (testCode) {
      const message = `${name} would load ${this.#show(testCode.id)} in a worker, where test code cannot run. Move what it needs to a file that is no test and does not import Vitest.`;
      throw troupeError("INVALID_TARGET", `${message} ${USE_THE_KIT}`);
    }

    const imports = reachable.flatMap(({ imports }) => imports);
    const mocked = imports.filter(({ id }) => isMocked(id)).map(({ specifier }) => `"${specifier}"`);
    if (mocked.length > 0 && isPassedAsValue && this.settings.mocks === "error") {
      const wayOut = 'To run the real code there all the same, give the plugin the option mocks: "warn".';
      throw troupeError("INVALID_TARGET", `${describeBypass(name, mocked)} ${wayOut}`);
    }
    // A value that has come from a mocked file is one that the mock has left as it was.
    if (!isPassedAsValue && isMocked(target.file.replaceAll(sep, "/"))) mocked.push(this.#show(target.file));
    const packages = imports.filter(({ id }) => !this.graph.get(id) && !isMocked(id));
    const spies = [...reachable.flatMap(spiesIn), ...packages.flatMap(spiesInPackage)];
    const replaced = [...mocked, ...spies, ...(isMock(globalThis.fetch) ? ["fetch"] : [])];
    if (replaced.length > 0) {
      this.#warn(describeBypass(name, replaced));
    } else if (!module && hasMockedModules()) {
      // The test has not imported the file, so its imports are not known.
      this.#warn(`${name} runs in another process, where none of this test's mocks apply. ${USE_THE_KIT}`);
    }
    for (const importer of reachable) this.#warnOfAliases(name, importer);
  }

  #warnOfAliases(name: string, { id, imports }: TestModule): void {
    for (const aliased of imports.filter((one) => isReplacedByAlias(one, id))) {
      this.#warn(
        `Vite leads "${aliased.specifier}" to ${this.#show(aliased.id)}. ${name} runs in another process, and gets the real package unless "paths" in tsconfig.json says the same.`,
      );
    }
  }

  #warn(message: string): void {
    if (this.#warnings.has(message)) return;
    this.#warnings.add(message);
    console.warn(`troupe: ${message}`);
  }

  #show(file: string): string {
    return displayPath(file, this.settings.folder);
  }
}

function describeBypass(name: string, replaced: readonly string[]): string {
  const list = [...new Set(replaced)].join(", ");
  return `This test mocks ${list}, but ${name} runs in another process, which mocks cannot reach. ${USE_THE_KIT}`;
}
