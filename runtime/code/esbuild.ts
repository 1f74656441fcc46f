import { chmodSync, closeSync, existsSync, openSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { devNull } from "node:os";
import { dirname, join } from "node:path";
import type * as Esbuild from "esbuild";
import type { BuildFailure, BuildOptions } from "esbuild";
import { ignore } from "../base/deferred";
import { messageOf } from "../base/thrown";
import { troupeError, TroupeError } from "../contracts/errors/errors";
import { programPath } from "../contracts/programs";
import { stopTypeScript } from "./typescript/client";

const IS_WINDOWS = process.platform === "win32";
/** Where in dist/ the extension's package has esbuild's binary. */
export const SHIPPED_BINARY = join("bin", IS_WINDOWS ? "esbuild.exe" : "esbuild");
/** Starting a process with two pipes takes six descriptors for a moment. */
const DESCRIPTORS_TO_START = 8;

/** By the folder of Troupe's files. The library keeps to the binary that it was loaded with. */
const libraries = new Map<string, Promise<typeof Esbuild>>();
/** Rises whenever the helper process is ended. */
let helperNumber = 0;

/** esbuild's `build`. It loads esbuild on first use, and replaces its helper process if that has died. */
export const build = buildWithRetry as typeof Esbuild.build;

/** Ends esbuild's helper process, and the thread that compiles for it. The next build starts them again. */
export async function stopEsbuild(): Promise<void> {
  helperNumber++;
  await Promise.all([...libraries.values()].map((library) => library.then((esbuild) => esbuild.stop(), ignore)));
  await stopTypeScript();
}

/**
 * The extension's package has no `node_modules`, and carries esbuild's binary instead. That is its only native file, and
 * the reason why each platform has a package of its own. An npm install has the binary among its dependencies.
 */
export function findEsbuildBinary(folder: string): string {
  const shipped = join(folder, SHIPPED_BINARY);
  const binary = existsSync(shipped) ? shipped : binaryAmongDependencies(folder);
  if (binary !== undefined && existsSync(binary)) return binary;
  const message = `The compiler, esbuild, is missing from Troupe's install in ${folder}. Install Troupe again.`;
  throw troupeError("COMPILE_FAILED", message);
}

function binaryAmongDependencies(folder: string): string | undefined {
  try {
    const library = createRequire(join(folder, "_")).resolve("esbuild");
    const binary = `@esbuild/${process.platform}-${process.arch}/${IS_WINDOWS ? "esbuild.exe" : "bin/esbuild"}`;
    return createRequire(library).resolve(binary);
  } catch {
    return undefined;
  }
}

/** Once its helper has died, or could not start, esbuild fails every build until it is stopped. */
async function buildWithRetry(options: BuildOptions): Promise<Esbuild.BuildResult> {
  for (let isRetry = false; ; isRetry = true) {
    const helper = helperNumber;
    try {
      const esbuild = await libraryIn(dirname(programPath("worker")));
      requireDescriptors();
      return await esbuild.build(options);
    } catch (cause) {
      if (cause instanceof TroupeError || (cause as Partial<BuildFailure>).errors) throw cause;
      // Of several builds that one helper has failed, only the first replaces it.
      if (helper === helperNumber) await stopEsbuild();
      if (isRetry) throw couldNotRun(cause);
    }
  }
}

/** When it has no descriptors to start its helper with, esbuild leaves an error unhandled, which ends this process. */
function requireDescriptors(): void {
  const descriptors: number[] = [];
  try {
    while (descriptors.length < DESCRIPTORS_TO_START) descriptors.push(openSync(devNull, "r"));
  } catch (cause) {
    throw couldNotRun(cause);
  } finally {
    for (const descriptor of descriptors) closeSync(descriptor);
  }
}

function couldNotRun(cause: unknown): Error {
  const message = `The compiler, esbuild, could not run: ${messageOf(cause)}. The code is not at fault, so try again.`;
  return troupeError("COMPILE_FAILED", message, { cause });
}

function libraryIn(folder: string): Promise<typeof Esbuild> {
  let library = libraries.get(folder);
  if (!library) {
    library = load(folder);
    libraries.set(folder, library);
    library.catch(() => libraries.delete(folder));
  }
  return library;
}

/**
 * esbuild reads `ESBUILD_BINARY_PATH` once, as it loads. The variable must not stay set, or child processes would inherit
 * it, and the project's own esbuild would use Troupe's binary.
 */
async function load(folder: string): Promise<typeof Esbuild> {
  const binary = findEsbuildBinary(folder);
  // A package that was zipped on Windows has lost the executable bit.
  if (!IS_WINDOWS && (statSync(binary).mode & 0o100) === 0) chmodSync(binary, 0o755);
  const previous = process.env.ESBUILD_BINARY_PATH;
  process.env.ESBUILD_BINARY_PATH = binary;
  try {
    // `import` would give the same instance for every folder. Troupe's sources have no vendor folder.
    const vendored = join(folder, "vendor", "esbuild.js");
    return existsSync(vendored) ? (createRequire(vendored)(vendored) as typeof Esbuild) : await import("esbuild");
  } finally {
    if (previous === undefined) delete process.env.ESBUILD_BINARY_PATH;
    else process.env.ESBUILD_BINARY_PATH = previous;
  }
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
