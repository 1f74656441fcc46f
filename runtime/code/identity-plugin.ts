import { dirname, resolve } from "node:path";
import type { Plugin } from "esbuild";
import { displayPath } from "../contracts/errors/stack";
import { HOST } from "./packages-plugin";
import type { SourceLoader } from "./source-loader";

/** Replaces `import.meta`, `__dirname` and the like by properties of `__troupe`, which `TRAILER` imports into each file. */
export const IDENTITY_DEFINES = {
  "import.meta": "__troupe.meta",
  __dirname: "__troupe.dirname",
  __filename: "__troupe.filename",
  "require.resolve": "__troupe.resolve",
};

// Added to each source file. Imports are hoisted, so they can stand at the end, where they move no line or column. The
// bare import is for a file that never uses `__troupe`: TypeScript drops an unused import, and the registration with it.
const TRAILER = `\n;import "troupe:self"; import __troupe from "troupe:self";\n`;

/**
 * Lets each source file keep its identity inside a bundle: its own `import.meta` and `__dirname`, and a registration
 * of its exports, by which a class or function passed to the SDK is traced to its file.
 *
 * For each file, `troupe:self` is a generated module that registers the file with the host. That module in turn imports
 * the file as `troupe:owner`.
 */
export function identityPlugin(root: string, files: SourceLoader): Plugin {
  return {
    name: "identity",
    setup(build) {
      // A file with no extension, such as `bin/www`, is JavaScript.
      build.onLoad({ filter: /\.([cm]?[jt]s|[jt]sx|json)$|[\\/][^.\\/]+$/, namespace: "file" }, async ({ path }) => {
        const { code, loader } = await files.load(path);
        return { contents: path.endsWith(".json") ? code : code + TRAILER, loader };
      });

      build.onResolve({ filter: /^troupe:self$/ }, ({ importer }) => ({
        path: displayPath(importer, root),
        namespace: "self",
      }));
      build.onResolve({ filter: /^troupe:owner$/ }, ({ importer }) => ({ path: resolve(root, importer) }));

      build.onLoad({ filter: /./, namespace: "self" }, async ({ path }) => {
        const file = resolve(root, path);
        const register = (exports: string): string =>
          `export default ${HOST}.module(${JSON.stringify(path)}, () => ${exports});`;
        const contents = (await files.load(file)).hasCommonJsExports
          ? register(`require("troupe:owner")`)
          : `import * as owner from "troupe:owner"; ${register("owner")}`;
        return { contents, resolveDir: dirname(file) };
      });
    },
  };
}
