import { mkdirSync, readdirSync } from "node:fs";
import { basename, dirname } from "node:path";

/** The numbers of the files that are named `<path>.<number>`, in rising order. */
export function numbersOfFiles(path: string): number[] {
  const prefix = `${basename(path)}.`;
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  return readdirSync(dirname(path))
    .filter((name) => name.startsWith(prefix))
    .map((name) => name.slice(prefix.length))
    .filter((suffix) => /^-?\d+$/.test(suffix))
    .map(Number)
    .sort((a, b) => a - b);
}
