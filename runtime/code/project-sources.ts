// Which of a project's files are searched for something to run.

import { extname } from "node:path";
import { SOURCE_FILE } from "./source-file";

/** A script in `bin` may have no extension, as express-generator's `bin/www` has none. */
export const SOURCE_GLOBS = ["**/*.{ts,tsx,mts,cts,js,jsx,mjs,cjs}", "**/bin/*"];
export const NOT_SOURCES_GLOB = "**/{node_modules,dist,out,build,coverage,.*}/**";
export const MAX_SOURCE_FILES = 5000;

/** Declarations, tests and minified code. */
export const NOT_A_TARGET = /\.(d|test|spec|e2e-spec|min)\.\w+$/;

export function isSource(file: string, text: string): boolean {
  return SOURCE_FILE.test(file) || (extname(file) === "" && /^#!.*\bnode\b/.test(text));
}

/** A server in such a folder is a test's stand-in. `path` is relative to the project. */
export function isInTestFolder(path: string): boolean {
  return /(^|[\\/])(tests?|specs?|e2e|__tests__|__mocks__)[\\/]/.test(path);
}
