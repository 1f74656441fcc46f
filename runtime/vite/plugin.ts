import { join, sep } from "node:path";
import * as z from "zod/mini";
import { option, optionSet } from "../contracts/options/option-set";
import { trueOrFalse } from "../contracts/options/schemas";
import { isolateProcess } from "../sdk/tools/test-setup";
import { Workspace } from "../storage/workspace";
import type { ModuleReport, Settings } from "./module-report";
import { reportOn, type TransformContext, withReport } from "./transform";

export interface PluginOptions {
  /** Gives each test file a temporary runtime, which every `connect()` reaches. Default: `true`. */
  isolate?: boolean;
  /** What happens when a class or function whose imports are mocked is sent to another process. Default: `"error"`. */
  mocks?: "error" | "warn";
}

/** As much of a plugin as Vite's types require, so that Troupe's types need no Vite. */
export interface Plugin {
  name: string;
}

/** The parts of Vite's config that the plugin uses. */
interface ViteConfig {
  readonly root: string;
  readonly plugins: readonly { readonly name: string }[];
  test?: { setupFiles?: string | string[]; browser?: { enabled?: boolean } };
}

const pluginOptions = optionSet({
  name: "PluginOptions",
  options: {
    isolate: option(trueOrFalse, "Whether tests get temporary runtimes.", { default: true }),
    mocks: option(z.enum(["error", "warn"], { error: 'must be "error" or "warn"' }), "What a bypassed mock causes.", {
      default: "error",
    }),
  },
});

/** No such file exists. Vitest wants a path, and the plugin supplies the text. */
const SETUP_FILE = "/@troupe/setup.mjs";

/**
 * Under Vitest, lets a class or function be passed to Troupe as it is, and keeps tests out of the real workspace.
 * Elsewhere it does nothing.
 *
 * @example
 * export default defineConfig({ plugins: [troupe()] });
 */
export function troupe(options: PluginOptions = {}): Plugin[] {
  const { isolate, mocks } = pluginOptions.withDefaults(pluginOptions.check(options, "options of the Troupe plugin"));
  // This stays unset unless the code is going to run in Node, under Vitest.
  let settings: Settings | undefined;
  const reports = new Map<string, ModuleReport | undefined>();

  const plugin = {
    name: "troupe",
    apply: "serve",
    // By then other plugins have turned TypeScript and JSX into JavaScript.
    enforce: "post",
    config: {
      order: "pre",
      handler(config: ViteConfig): object {
        // A config that is returned would be appended, and the user's own setup files may already connect.
        config.test = { ...config.test, setupFiles: [SETUP_FILE, config.test?.setupFiles ?? []].flat() };
        // Vitest takes a linked package for the project's own source, and would compile all of Troupe for each run.
        return { test: { server: { deps: { external: [patternOfFolder(__dirname)] } } } };
      },
    },
    configResolved({ root, plugins, test }: ViteConfig): void {
      const names = plugins.map(({ name }) => name);
      const isVitest = names.includes("vitest") || names.includes("vitest:project");
      if (!isVitest || names.includes("vitest:browser") || test?.browser?.enabled) return;
      const workspace = Workspace.find(undefined, root);
      settings = { isolate, mocks, folder: workspace.isInUse ? workspace.root : process.cwd() };
      // The global setup runs in this process.
      if (isolate) isolateProcess(settings.folder);
    },
    resolveId: { order: "pre", handler: (id: string) => (id.endsWith(SETUP_FILE) ? SETUP_FILE : undefined) },
    load: (id: string) => (id === SETUP_FILE ? setupCode(settings) : undefined),
    async transform(this: TransformContext, code: string, id: string): Promise<void> {
      if (settings && id !== SETUP_FILE) reports.set(id, await reportOn(code, id, this));
    },
  };
  // Imports are read before Vite rewrites them, but the code is changed only after Istanbul has added its counters.
  // Otherwise Istanbul would count the added statement, and get the lines of stack traces wrong.
  const lastStep = {
    name: "troupe:report",
    apply: "serve",
    transform: {
      order: "post",
      handler(code: string, id: string) {
        const report = reports.get(id);
        return report && withReport(code, report);
      },
    },
  };
  return [plugin, lastStep];
}

/** This text imports Vitest, since only a module that Vite resolves is sure to get the copy that runs the tests. */
function setupCode(settings: Settings | undefined): string {
  if (!settings) return "export {};";
  const program = JSON.stringify(join(__dirname, "vite-setup.js"));
  return `import { createRequire } from "node:module";
import { afterAll, expect } from "vitest";
await createRequire(${program})(${program}).setUp(${JSON.stringify(settings)}, { afterAll, expect });`;
}

function patternOfFolder(folder: string): RegExp {
  const path = folder.replaceAll(sep, "/");
  return new RegExp(`^${path.replace(/[^\w/]/g, "\\$&")}/`);
}
