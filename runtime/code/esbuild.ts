import { chmodSync, existsSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import type * as Esbuild from "esbuild";
import type { BuildOptions } from "esbuild";

let loaded: Promise<typeof Esbuild> | undefined;

/** Loads esbuild on first use. */
export function loadEsbuild(): Promise<typeof Esbuild> {
  loaded ??= load();
  return loaded;
}

/** Ends esbuild's helper process. The next build starts it again. */
export async function stopEsbuild(): Promise<void> {
  await (await loaded)?.stop();
}

/**
 * esbuild reads `ESBUILD_BINARY_PATH` once, as it loads. The variable must not stay set, or child processes would inherit
 * it, and the project's own esbuild would use Troupe's binary.
 */
async function load(): Promise<typeof Esbuild> {
  const previous = process.env.ESBUILD_BINARY_PATH;
  process.env.ESBUILD_BINARY_PATH = findBinary();
  try {
    return await import("esbuild");
  } finally {
    if (previous === undefined) delete process.env.ESBUILD_BINARY_PATH;
    else process.env.ESBUILD_BINARY_PATH = previous;
  }
}

/**
 * The extension's package has no `node_modules`, and carries esbuild's binary instead. That is its only native file, and
 * the reason why each platform has a package of its own. An npm install has the binary among its dependencies.
 */
function findBinary(): string {
  const isWindows = process.platform === "win32";
  const shipped = join(__dirname, "bin", isWindows ? "esbuild.exe" : "esbuild");
  if (existsSync(shipped)) {
    // A package that was zipped on Windows has lost the executable bit.
    if (!isWindows && (statSync(shipped).mode & 0o100) === 0) chmodSync(shipped, 0o755);
    return shipped;
  }
  const library = createRequire(__filename).resolve("esbuild");
  const binary = `@esbuild/${process.platform}-${process.arch}/${isWindows ? "esbuild.exe" : "bin/esbuild"}`;
  return createRequire(library).resolve(binary);
}

/** What every build of users' code has in common. */
export const NODE_BUNDLE = {
  bundle: true,
  write: false,
  sourcemap: "linked",
  platform: "node",
  format: "esm",
  target: "node20",
  // Packages are resolved as Node resolves them, without the "module" condition and field that only bundlers know.
  conditions: [],
  mainFields: ["main"],
  logLevel: "silent",
} satisfies BuildOptions;
