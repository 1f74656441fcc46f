import { readFileSync } from "node:fs";
import { basename, dirname, isAbsolute, relative, resolve, sep } from "node:path";
import { displayPath } from "../contracts/errors/stack";
import { filesMeantBy, TYPESCRIPT_FILE } from "../contracts/module-files";
import type { PathUse } from "./adapt/path-uses";
import { UNKNOWN } from "./adapt/path-values";
import { isFile, SOURCE_FILE } from "./source-file";

/** A source file that code names by its path. */
export interface NamedFile {
  readonly file: string;
  /** Whether the code surely runs this file. A file that only might be run must not fail the build. */
  readonly isCertain: boolean;
  /** Whether it is a package that loads the file, in the same thread. */
  readonly isForPackage: boolean;
}

/** What a pattern matches without being meant: declarations, tests, the settings of tools, and manifests. */
const NEVER_LOADED = /\.d\.[cm]?ts$|\.(test|spec)\.\w+$|^(package(-lock)?|tsconfig.*|troupe)\.json$/;
const TOOL_SETTINGS = /\.config\.\w+$/;

/** The project's files that `uses` stand for, sorted by path. */
export async function namedFiles(uses: readonly PathUse[], root: string): Promise<NamedFile[]> {
  const named = new Map<string, NamedFile>();
  for (const use of uses.filter((candidate) => isInProject(candidate, root))) {
    const isPattern = use.kind === "glob" || use.path.includes(UNKNOWN);
    const files = isPattern ? await matchesOf(use, root) : [filesMeantBy(use.path).find(isFile) ?? []].flat();
    for (const file of files.filter((path) => isMeant(path, use))) {
      const known = named.get(file);
      const isCertain = known?.isCertain === true || (use.kind === "thread" && !isPattern);
      named.set(file, { file, isCertain, isForPackage: known?.isForPackage === true || use.kind === "glob" });
    }
  }
  return [...named.values()].sort((a, b) => (a.file < b.file ? -1 : 1));
}

/** A linked package may lie outside the workspace, and then so do the files that it names. */
function isInProject({ path, from }: PathUse, root: string): boolean {
  const isInside = (file: string): boolean => !isAbsolute(displayPath(file, root));
  return !path.includes(`${sep}node_modules${sep}`) && (isInside(path) || !isInside(from));
}

function isMeant(file: string, { kind, takesJson }: PathUse): boolean {
  if (!SOURCE_FILE.test(file)) return takesJson === true && file.endsWith(".json");
  if (kind !== "mention") return true;
  // A path may reach `new Worker` by ways that cannot be followed, so a file that looks like a worker is taken for one.
  return (
    (TYPESCRIPT_FILE.test(file) && /worker/i.test(basename(file))) ||
    /\bparentPort\b|\bworkerData\b/.test(readFileSync(file, "utf8"))
  );
}

async function matchesOf({ kind, path, from }: PathUse, root: string): Promise<string[]> {
  const { glob, escapePath } = await import("tinyglobby");
  const parts = relative(root, path).split(sep);
  const fixedCount = parts.findIndex((part) => part.includes(UNKNOWN) || (kind === "glob" && /[*{]/.test(part)));
  const folder = resolve(root, ...parts.slice(0, fixedCount));
  const rest = parts.slice(fixedCount).join("/");
  // Any file of the project would match. That is meant only by a glob, or by a file that lies there and loads its siblings.
  const isAtTop = `${root}${sep}`.startsWith(folder.endsWith(sep) ? folder : folder + sep);
  if (isAtTop && dirname(from) !== folder && (kind !== "glob" || folder !== root)) return [];

  const pattern = (kind === "glob" ? rest : rest.split(UNKNOWN).map(escapePath).join(UNKNOWN)).replace(/\0+/g, "*");
  // An unknown part may hold slashes, and the path may be one that Node or TypeScript would complete.
  const anyDepth = !isAtTop && rest.startsWith(UNKNOWN) ? `**/${pattern}` : pattern;
  const patterns =
    kind === "glob" ? [pattern] : [anyDepth, anyDepth.replace(/js$/, "ts"), `${anyDepth}{,/index}.{js,ts}`];
  const files = await glob(patterns, {
    cwd: folder,
    absolute: true,
    expandDirectories: false,
    ignore: ["**/node_modules"],
  });
  return files
    .map((file) => resolve(file))
    .filter((file) => file !== from && !NEVER_LOADED.test(basename(file)) && !(isAtTop && TOOL_SETTINGS.test(file)));
}
