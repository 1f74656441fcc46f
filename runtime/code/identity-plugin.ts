import { readFile } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import type { Plugin } from "esbuild";
import { displayPath } from "../contracts/errors/stack";
import { HOST } from "./packages-plugin";

/** Turns what a file knows of itself into properties of the import that the plugin gives it. */
export const IDENTITY_DEFINES = {
  "import.meta": "__troupe.meta",
  __dirname: "__troupe.dirname",
  __filename: "__troupe.filename",
  "require.resolve": "__troupe.resolve",
};

// Imports are hoisted, so these can stand at the end of a file, where they move no line or column.
const TRAILER = `\n;import "troupe:self"; import __troupe from "troupe:self";\n`;

/**
 * Lets each source file keep its identity inside a bundle: its own `import.meta` and `__dirname`, and a registration
 * of its exports, by which a class or function passed to the SDK is traced to its file. The text of every file that
 * was read is put into `sources`.
 */
export function identityPlugin(root: string, sources: Map<string, string>): Plugin {
  return {
    name: "identity",
    setup(build) {
      build.onLoad({ filter: /\.([cm]?[jt]s|[jt]sx|json)$/, namespace: "file" }, async ({ path }) => {
        const text = await readFile(path, "utf8");
        sources.set(path, text);
        return { contents: path.endsWith(".json") ? text : text + TRAILER, loader: "default" };
      });

      build.onResolve({ filter: /^troupe:self$/ }, ({ importer }) => ({
        path: displayPath(importer, root),
        namespace: "self",
      }));
      build.onResolve({ filter: /^troupe:owner$/ }, ({ importer }) => ({ path: resolve(root, importer) }));

      build.onLoad({ filter: /./, namespace: "self" }, ({ path }) => {
        const file = resolve(root, path);
        const register = (exports: string): string =>
          `export default ${HOST}.module(${JSON.stringify(path)}, () => ${exports});`;
        const contents = isCommonJs(sources.get(file) ?? "")
          ? register(`require("troupe:owner")`)
          : `import * as owner from "troupe:owner"; ${register("owner")}`;
        return { contents, resolveDir: dirname(file) };
      });
    },
  };
}

/** A wrong guess only means that the file's exports have to be passed as target strings. */
function isCommonJs(text: string): boolean {
  const hasEsExport = /^\s*export\s+(?!=|type\b|interface\b)/m.test(text);
  return !hasEsExport && /^[ \t]*(module\.exports\b|exports\.[\w$]+\s*=|export\s*=)/m.test(text);
}
