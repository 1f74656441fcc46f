import { readFileSync, statSync } from "node:fs";
import { dirname, resolve } from "node:path";

export const MAX_SOURCE_BYTES = 500_000;

const EXTENSIONS = [".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs"];

/** Reads the source file that a relative import names. A package or an alias is not followed. */
export function readImport(specifier: string, importer: string): { file: string; text: string } | undefined {
  if (!specifier.startsWith(".")) return undefined;
  const path = resolve(dirname(importer), specifier);
  // TypeScript's imports may name the `.js` file that the source would compile to.
  const candidates = [
    path,
    path.replace(/\.([cm]?)js(x?)$/, ".$1ts$2"),
    ...EXTENSIONS.map((extension) => path + extension),
    ...EXTENSIONS.map((extension) => resolve(path, `index${extension}`)),
  ];
  for (const file of candidates) {
    try {
      const stats = statSync(file);
      if (stats.isFile() && stats.size <= MAX_SOURCE_BYTES) return { file, text: readFileSync(file, "utf8") };
    } catch {
      // The next candidate may be there.
    }
  }
  return undefined;
}
