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
}

/** What `import.meta`, `__dirname`, `__filename` and `require.resolve` stand for in one source file. */
export interface ModuleIdentity {
  readonly meta: object;
  readonly dirname: string;
  readonly filename: string;
  readonly resolve: (specifier: string) => string;
}

export const HOST_KEY = "troupe.host";

export const SDK_SPECIFIERS = ["troupe", "troupe/data", "troupe/serve"] as const;
export type SdkSpecifier = (typeof SDK_SPECIFIERS)[number];
