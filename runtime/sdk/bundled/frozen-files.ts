import { statSync } from "node:fs";
import { isAbsolute, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import type { FrozenFile } from "../../contracts/bundle-host";
import { troupeError } from "../../contracts/errors/errors";
import { filesMeantBy, TYPESCRIPT_FILE } from "../../contracts/module-files";
import { loadedModules } from "../loaded-modules";

/** A source file that a bundle in this thread holds. */
export interface HeldFile extends FrozenFile {
  readonly file: string;
  /** The bundle whose table lists the file. Only such a file can run in another thread. */
  readonly bundleUrl?: string;
}

/** By absolute path. Where several bundles hold a file, the last to be loaded counts. */
const listed = new Map<string, HeldFile>();

export function listFile(held: HeldFile): void {
  // JavaScript that did not compile may still run from the disk.
  if (held.failure === undefined || TYPESCRIPT_FILE.test(held.file)) listed.set(held.file, held);
}

/** The absolute path for a file's URL, or for a path that is absolute or begins with a dot. */
export function pathNamedBy(name: unknown, folder: string): string | undefined {
  const text = name instanceof URL ? name.href : name;
  if (typeof text !== "string") return undefined;
  // A query asks for a fresh copy.
  if (text.startsWith("file:")) return text.includes("?") ? undefined : fileURLToPath(text);
  return isAbsolute(text) || /^\.\.?([\\/]|$)/.test(text) ? resolve(folder, text) : undefined;
}

/** The bundled file that a path stands for. Loading that from the disk would run a second copy, and not the frozen one. */
export function heldFileAt(path: string | undefined): HeldFile | undefined {
  if (path === undefined || /[\\/]node_modules[\\/]/.test(path)) return undefined;
  for (const file of filesMeantBy(path)) {
    const held = listed.get(file) ?? loadedFile(file);
    if (held) return held;
    if (isOnDisk(file)) return undefined;
  }
  return undefined;
}

export function requireHeld(held: HeldFile): unknown {
  if (held.require) return held.require();
  const awaits = `${held.file} has a top-level await, so "require" cannot load it. Use import().`;
  throw troupeError("COMPILE_FAILED", held.failure ?? awaits);
}

/** What `import()` gives for the file. */
export async function importHeld(held: HeldFile): Promise<unknown> {
  if (held.import) return await held.import();
  const exports = requireHeld(held);
  const object = Object(exports) as object;
  return "__esModule" in object ? exports : { ...object, default: exports };
}

function loadedFile(file: string): HeldFile | undefined {
  const loaded = loadedModules().findLast((module) => module.file === file);
  return loaded && { file, require: () => markedIfNamespace(loaded.getExports()) };
}

/** esbuild gives an ES module's exports as a plain object of getters, without the mark that `require` would add. */
function markedIfNamespace(exports: unknown): unknown {
  if (typeof exports !== "object" || exports === null || "__esModule" in exports) return exports;
  const properties = Object.getOwnPropertyDescriptors(exports);
  const isNamespace = properties.default?.get !== undefined && !properties.default.configurable;
  return isNamespace ? Object.defineProperties({}, { ...properties, __esModule: { value: true } }) : exports;
}

function isOnDisk(file: string): boolean {
  try {
    return statSync(file, { throwIfNoEntry: false })?.isFile() === true;
  } catch {
    return false;
  }
}
