/**
 * What a bundle expects to find at `globalThis[Symbol.for(HOST_KEY)]`.
 *
 * A bundle reaches the SDK through this global and holds only relative paths, so it outlasts an upgrade of Troupe and a
 * move of the project. Stored bundles outlive the release that made them, so this contract may grow but never change.
 */
export interface BundleHost {
  /** The one copy of `troupe`, or of a subpath of it, in this process. */
  sdk(specifier: string): unknown;
  /** Called for each source file before it runs. `file` is relative to the workspace. */
  module(file: string, getExports: () => unknown): ModuleIdentity;
  /**
   * Loads, on a cluster's node, a file of a package that was not sent along. `original` is the file's path on the machine
   * that made the bundle, and `inPackages` is its path below `node_modules`.
   */
  installed(original: string, inPackages: string): unknown;
  /** Like `installed`, for an ES module. */
  importInstalled(original: string, inPackages: string): Promise<unknown>;
  /**
   * Called first by a bundle whose code names source files by their paths, which are relative to the workspace. The rest
   * of the bundle runs once the promise resolves. In a worker thread, which is to run only one of the files, it never does.
   */
  files(bundleUrl: string, table: Readonly<Record<string, FrozenFile>>): Promise<void>;
}

/** A file in a bundle that runs when it is first asked for. It has one of the first three fields. */
export interface FrozenFile {
  readonly require?: () => unknown;
  /** For a file with a top-level `await`. */
  readonly import?: () => Promise<object>;
  /** Why the file did not compile. */
  readonly failure?: string;
  /** Whether a package is likely to load the file with `import()`. */
  readonly isImportedByPackage?: boolean;
}

/** What `import.meta`, `__dirname`, `__filename` and `require.resolve` stand for in one source file. */
export interface ModuleIdentity {
  readonly meta: object;
  readonly dirname: string;
  readonly filename: string;
  readonly resolve: (specifier: string) => string;
  /** `require` and `import()` of a computed name. */
  readonly require: (specifier: string) => unknown;
  readonly import: (specifier: string | URL, options?: ImportCallOptions) => Promise<unknown>;
  /** For the path of a frozen file, a path from which another thread can import that. Any other value stays as it is. */
  readonly forThread: (path: unknown) => unknown;
  /** Stands in for the `module` of a file, whose path is relative to the workspace. */
  readonly moduleAt: (file: string) => object;
  /** `module.parent`, which is null in the main module. */
  readonly parentOr: (parent: object) => object | null;
  /** Runs the file's text as CommonJS in sloppy mode. The tables load what it requires and imports, by specifier. */
  readonly runScript: (
    module: { exports: unknown },
    text: string,
    required: Record<string, () => unknown>,
    imported?: Record<string, () => unknown>,
  ) => void;
}

export const HOST_KEY = "troupe.host";

export const SDK_SPECIFIERS = ["troupe", "troupe/data", "troupe/serve"] as const;
export type SdkSpecifier = (typeof SDK_SPECIFIERS)[number];
