// Runs before each test file, in that file's process or thread. The build makes it into vite-setup.js.
import { isolateProcess, removeIsolatedRuntimes } from "../sdk/tools/test-setup";
import { setTargetInspector } from "../sdk/tools/targets";
import { currentIsolation, dropInheritedIsolation } from "../storage/isolation";
import { VitestInspector } from "./inspector";
import { ModuleGraph } from "./module-graph";
import { type ModuleReport, REPORT_KEY, type Settings } from "./module-report";

interface Vitest {
  afterAll(hook: () => Promise<void>, timeoutMs: number): void;
  readonly expect: { getState(): { readonly testPath?: string } };
}

/** A runtime gives its actors and replicas time to end, which may be more than Vitest gives a hook. */
const STOP_LIMIT_MS = 120_000;

/** Without Vitest's own isolation, modules outlast a test file, and so does this. */
const graph = new ModuleGraph();

export async function setUp(settings: Settings, vitest: Vitest): Promise<void> {
  const { testPath } = vitest.expect.getState();
  const report = (module: ModuleReport, exports: object): void => graph.add(module, exports, module.id === testPath);
  Reflect.set(globalThis, Symbol.for(REPORT_KEY), { report });
  setTargetInspector(new VitestInspector(graph, settings));

  if (!settings.isolate) {
    // Another project of this run may have had the main process isolated.
    if (currentIsolation()?.phase !== "claimed") dropInheritedIsolation();
    return;
  }
  // An earlier file that failed to load has not run its hooks.
  await removeIsolatedRuntimes();
  isolateProcess(settings.folder);
  vitest.afterAll(removeIsolatedRuntimes, STOP_LIMIT_MS);
}
