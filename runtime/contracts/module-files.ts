import { join } from "node:path";

export const TYPESCRIPT_FILE = /\.([cm]?ts|tsx)$/;

const IMPLIED_EXTENSIONS = [".js", ".json", ".ts", ".tsx"];

/** The files that a path to a module may stand for, the likeliest first. As in TypeScript, `a.js` may stand for `a.ts`. */
export function filesMeantBy(path: string): string[] {
  const sources = /\.[cm]?js$/.test(path) ? [path.replace(/js$/, "ts"), path.replace(/js$/, "tsx")] : [];
  const completed = [path, join(path, "index")].flatMap((stem) => IMPLIED_EXTENSIONS.map((ending) => stem + ending));
  return [path, ...sources, ...completed];
}
