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

const JAVASCRIPT_FILE = /\.([cm]?js|json)$/;

/** By absolute path. Where several bundles hold a file, the last to be loaded counts. */
const listed = new Map<string, HeldFile>();

/** The files that the program has dropped from `require.cache`. */
const forgotten = new Set<string>();
/** The files whose frozen version has been asked for, and which Node would therefore not read again. */
const handedOut = new Set<string>();
/** Every import of a file gives the same object. */
const imports = new WeakMap<HeldFile, Promise<unknown>>();
let followsEdits = false;

/**
 * For a program that was built as this process started. A file that changes after that has most likely been written by the
 * program, or for it. So JavaScript that it then loads by an absolute path comes from the disk.
 */
export function followEdits(): void {
  followsEdits = true;
}

/** The program wants the file's current text from now on. */
export function forgetFile(file: string): void {
  if (JAVASCRIPT_FILE.test(file) && isOnDisk(file)) forgotten.add(file);
}

export function listFile(held: HeldFile): void {
  // JavaScript that did not compile may still run from the disk.
  if (held.failure === undefined || TYPESCRIPT_FILE.test(held.file)) listed.set(held.file, held);
}

/** The absolute path for a file's URL, or for a path that is absolute or begins with a dot. */
export function pathNamedBy(name: unknown, folder: string): string | undefined {
  const text = name instanceof URL ? name.href : name;
  if (typeof text !== "string") return undefined;
  // A query or a fragment asks for a fresh copy.
  if (text.startsWith("file:")) return /[?#]/.test(text) ? undefined : fileURLToPath(text);
  return isAbsolute(text) || /^\.\.?([\\/]|$)/.test(text) ? resolve(folder, text) : undefined;
}

/** The bundled file that is to be loaded when code in `folder` asks for `name`, unless the disk's is meant. */
export function heldFileFor(name: unknown, folder: string): HeldFile | undefined {
  const held = heldFileAt(pathNamedBy(name, folder));
  if (!held || forgotten.has(held.file)) return undefined;
  if (String(name).startsWith(".")) return held;
  // Through an absolute path, JSON is data.
  return held.file.endsWith(".json") || hasJustChanged(held.file) ? undefined : held;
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
  handedOut.add(held.file);
  if (held.require) return held.require();
  const awaits = `${held.file} has a top-level await, so "require" cannot load it. Use import().`;
  throw troupeError("COMPILE_FAILED", held.failure ?? awaits);
}

/** What `import()` gives for the file. */
export function importHeld(held: HeldFile): Promise<unknown> {
  const importing = imports.get(held) ?? namespaceOf(held);
  imports.set(held, importing);
  return importing;
}

async function namespaceOf(held: HeldFile): Promise<unknown> {
  handedOut.add(held.file);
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

function hasJustChanged(file: string): boolean {
  if (!followsEdits || handedOut.has(file) || !JAVASCRIPT_FILE.test(file)) return false;
  return !isOnDisk(file) || statSync(file).ctimeMs > performance.timeOrigin;
}

function isOnDisk(file: string): boolean {
  try {
    return statSync(file, { throwIfNoEntry: false })?.isFile() === true;
  } catch {
    return false;
  }
}
