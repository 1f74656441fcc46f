import { isBuiltin } from "node:module";
import { relative, resolve, sep } from "node:path";
import { unescape } from "node:querystring";
import type { Metafile } from "esbuild";
import type { BundleText, Edit } from "./bundle-text";
import { textIfFile } from "./source-file";

/** An import that is there for its effect, or code that sets up the environment. */
const PREPARATION = /^\s*import\s*["']|["']dotenv["'/]|\bloadEnvFile\b|\bprocess\.env\.\w+\s*(\?\?|\|\|)?=(?!=)/m;
/** As esbuild prints it: a default name, a namespace, a list of names, and the specifier. */
const IMPORT = /^import (?:([^\s,{*"]+),? )?(?:\* as (\S+) |\{([^}]*)\} )?(?:from )?("[^"\n]+");$/gm;

/** Whether a file may prepare something that a package reads as it loads. */
export function preparesForPackages(text: string): boolean {
  return PREPARATION.test(text);
}

/**
 * Node loads all that a bundle imports before it runs any of the bundle's code. So a package that is an ES module would
 * get ahead of `import "dotenv/config"` or `import "./tracing"`. These edits load each such package where its import stands.
 */
export function packagesInOrder(bundle: BundleText, { outputs }: Metafile, outFolder: string): Edit[] {
  const paths = new Set(Object.values(outputs).flatMap(({ imports }) => imports.map(({ path }) => path)));
  const movable = [...paths].filter((path) => !isBuiltin(path) && !exportsVariable(path, outFolder));
  return importsInPlace(bundle, new Set(movable));
}

/** Turns the import statements of `specifiers` into awaited calls of `import()`. */
export function importsInPlace(bundle: BundleText, specifiers: ReadonlySet<string>): Edit[] {
  const quoted = new Set([...specifiers].map((specifier) => JSON.stringify(specifier)));
  return [...bundle.code.matchAll(IMPORT)].flatMap((match) => {
    const [statement, defaultName, namespace, list, specifier = ""] = match;
    if (!quoted.has(specifier)) return [];
    const names = (list ?? "").split(",").map((name) => name.trim().replace(" as ", ": "));
    if (defaultName) names.unshift(`default: ${defaultName}`);
    const pattern = `{ ${names.filter(Boolean).join(", ")} }`;
    const loading = `await import(${specifier})`;
    const text = namespace
      ? `var ${namespace} = ${loading}, ${pattern} = ${namespace};`
      : `var ${pattern} = ${loading};`;
    const line = bundle.code.slice(0, match.index).split("\n").length - 1;
    return statement
      .split("\n")
      .map((old, index) => ({ line: line + index, column: 0, text: index === 0 ? text : "", removed: old.length }));
  });
}

/** The packages that are loaded as soon as a bundle starts, because `file` or what it leads to imports them. */
export function importedPackages({ inputs }: Metafile, file: string, root: string): string[] {
  const reached = new Set([relative(root, file).replaceAll(sep, "/")]);
  const packages: string[] = [];
  for (const input of reached) {
    for (const { path, kind, external } of inputs[input]?.imports ?? []) {
      if (!external) reached.add(path);
      else if (kind === "import-statement" && !isBuiltin(path)) packages.push(path);
    }
  }
  return packages;
}

/** Only a true import follows a variable when the package assigns to it later. */
function exportsVariable(specifier: string, outFolder: string): boolean {
  return /^export let\b/m.test(textIfFile(resolve(outFolder, unescape(specifier))) ?? "");
}
