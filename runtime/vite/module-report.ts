// What the plugin, in Vitest's main process, tells the setup file in a test's process.

/** The key of the global whose `report` each source file calls with its `ModuleReport` and its exports. */
export const REPORT_KEY = "troupe.vite.report";

export interface Settings {
  readonly isolate: boolean;
  readonly mocks: "error" | "warn";
  /** The folder from which the workspace is looked for. */
  readonly folder: string;
}

export interface ModuleReport {
  /** The file's absolute path, with forward slashes. */
  readonly id: string;
  readonly imports: readonly Import[];
  /** Whether the file is source code with tests in it, under `import.meta.vitest`. */
  readonly hasInlineTests: boolean;
}

export interface Import {
  readonly kind: "static" | "reexport" | "dynamic";
  readonly specifier: string;
  /** What Vite resolves the specifier to, or else the specifier. */
  readonly id: string;
}
