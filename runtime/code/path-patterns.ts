import { basename, dirname, relative, resolve, sep } from "node:path";
import type { PathUse } from "./adapt/path-use";
import { UNKNOWN } from "./adapt/path-values";
import { SOURCE_FILE } from "./source-file";

const DECLARATIONS = /\.d\.[cm]?ts$/;
/** What a pattern matches without being meant: tests and manifests, and at the top of a project the settings of tools. */
const SELDOM_LOADED = /\.(test|spec)\.\w+$|^(package(-lock)?|tsconfig.*|troupe)\.json$/;
const TOOL_SETTINGS = /\.config\.\w+$/;

/** The files that a glob, or a path with unknown parts, may stand for. The examples write an unknown part as `?`. */
export async function matchesOf({ kind, path, from }: PathUse, root: string): Promise<string[]> {
  const { glob, escapePath } = await import("tinyglobby");
  // For `src/routes/?/get.js`, the folder is `src/routes` and the rest is `?/get.js`.
  const parts = relative(root, path).split(sep);
  const firstOpenPart = parts.findIndex((part) => part.includes(UNKNOWN) || (kind === "glob" && /[*{]/.test(part)));
  const folder = resolve(root, ...parts.slice(0, firstOpenPart));
  const rest = parts.slice(firstOpenPart).join("/");

  // `join(process.cwd(), name)` could be any file of the project, and is taken for none. But a glob means what it says,
  // and so does `require("../" + name)`, or a file at the top that loads its siblings with `join(__dirname, name)`.
  const coversProject = `${root}${sep}`.startsWith(folder.endsWith(sep) ? folder : folder + sep);
  const isDeliberate = dirname(from) === folder || ((kind === "glob" || kind === "import") && folder === root);
  if (coversProject && !isDeliberate) return [];

  // `./cases/?.ts` says which files it means, and gets them all, as from any bundler.
  const isExact = kind === "import" && SOURCE_FILE.test(rest);
  const files = await glob(kind === "glob" ? rest.replace(/\0+/g, "*") : globsFor(rest), {
    cwd: folder,
    absolute: true,
    expandDirectories: false,
    ignore: ["**/node_modules"],
  });
  const isSeldomLoaded = (name: string): boolean =>
    SELDOM_LOADED.test(name) || (coversProject && TOOL_SETTINGS.test(name));
  return files
    .map((file) => resolve(file))
    .filter((file) => file !== from && !DECLARATIONS.test(file) && (isExact || !isSeldomLoaded(basename(file))));

  function globsFor(open: string): string[] {
    const escaped = open.split(UNKNOWN).map(escapePath).join(UNKNOWN).replace(/\0+/g, "*");
    // An unknown part may hold slashes, so `routes/?` also stands for `routes/admin/users.js`.
    const pattern = open.startsWith(UNKNOWN) && (isExact || !coversProject) ? `**/${escaped}` : escaped;
    // Node completes `a` to `a.js` or `a/index.js`, and TypeScript takes `a.js` for `a.ts`.
    return [pattern, pattern.replace(/js$/, "ts"), `${pattern}{,/index}.{js,ts}`];
  }
}
