// Builds dist/. Each program is one CommonJS file, and the libraries that it loads late are in dist/vendor/, so the VSIX
// needs no node_modules. Troupe's own files all lie directly in dist/: they find each other by `__dirname`, and tell
// their stack frames from the user's by it.
import { execFileSync } from "node:child_process";
import { chmodSync, copyFileSync, cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { thirdPartyNotices } from "./notices.mjs";
import { realTimersPlugin } from "./real-timers.mjs";

const root = fileURLToPath(new URL("..", import.meta.url));

// Suites that run side by side must not replace the build under each other.
if (process.env.TROUPE_KEEP_BUILD) process.exit(0);

const ENTRY_POINTS = {
  extension: "extension/extension.ts",
  cli: "runtime/cli/main.ts",
  server: "runtime/server/main.ts",
  worker: "runtime/worker/main.ts",
  job: "runtime/worker/jobs/main.ts",
  "node-agent": "runtime/server/cluster/node-agent/main.ts",
  data: "runtime/data/batching/index.ts",
  serve: "runtime/sdk/deployments/serve.ts",
  vite: "runtime/vite/index.ts",
  "vite-setup": "runtime/vite/setup.ts",
  // This is no program. The others load it when they first need it; see runtime/data/load-engine.ts.
  "pipeline-engine": "runtime/data/pipeline-engine.ts",
  // A worker thread of the user's begins with this. It lies with what is loaded late, and so is kept and sent along with that.
  "vendor/thread-host": "runtime/sdk/bundled/thread-main.ts",
};

// Large libraries that most runs never use get files of their own, so that nothing reads them before it needs them.
const ON_DEMAND = {
  ws: "ws",
  esbuild: "esbuild",
  "@babel/parser": "babel-parser",
  "prom-client": "prom-client",
  hyparquet: "hyparquet",
  "hyparquet-compressors": "hyparquet-compressors",
  "hyparquet-writer": "hyparquet-writer",
  "@bokuweb/zstd-wasm": "zstd",
  "@uwdata/flechette": "flechette",
  fflate: "fflate",
  pidusage: "pidusage",
  lz4js: "lz4js",
  tinyglobby: "tinyglobby",
  croner: "croner",
};

const common = {
  absWorkingDir: root,
  outdir: "dist",
  bundle: true,
  platform: "node",
  format: "cjs",
  target: "node20",
  mainFields: ["module", "main"],
  metafile: true,
  logLevel: "warning",
};

/** Keeps what is loaded on demand out of the programs. */
const onDemandPlugin = {
  name: "on-demand",
  setup(builder) {
    // An `import()` of an external file would start Node's ES module loader, which is slow. So it gets a bundled stub,
    // which requires the file from wherever Troupe's files are by then.
    builder.onResolve({ filter: /^[^.]/ }, ({ path }) =>
      Object.hasOwn(ON_DEMAND, path) ? { path, namespace: "vendor" } : undefined,
    );
    builder.onLoad({ filter: /./, namespace: "vendor" }, ({ path }) => ({
      contents: `const { relocatedPath } = require("./runtime/contracts/programs");
        module.exports = require(relocatedPath("vendor/${ON_DEMAND[path]}.js") ?? "./vendor/${ON_DEMAND[path]}.js");`,
      resolveDir: root,
    }));
  },
};

/** Troupe and its libraries read only the version from their package.json files, which are large. */
const versionOnlyPlugin = {
  name: "version-only",
  setup(builder) {
    builder.onLoad({ filter: /package\.json$/ }, ({ path }) => {
      const { version } = JSON.parse(readFileSync(path, "utf8"));
      return { contents: JSON.stringify({ version }), loader: "json" };
    });
  },
};

rmSync(join(root, "dist"), { recursive: true, force: true });
const results = await Promise.all([
  build({ ...common, entryPoints: ENTRY_POINTS, external: ["vscode"], plugins: [onDemandPlugin, versionOnlyPlugin] }),
  // These two run inside the user's test runner.
  build({
    ...common,
    entryPoints: { index: "runtime/sdk/index.ts", testing: "runtime/testing/index.ts" },
    plugins: [realTimersPlugin, onDemandPlugin, versionOnlyPlugin],
  }),
  build({
    ...common,
    entryPoints: ["webview/main.tsx", "webview/dashboard.css"],
    outdir: "dist/webview",
    platform: "browser",
    format: "iife",
    target: "es2023",
    minify: true,
  }),
  build({
    ...common,
    entryPoints: { "vendor/typescript": "runtime/code/typescript/main.ts" },
    define: { STANDARD_LIBRARY: JSON.stringify(standardLibrary()) },
    external: ["source-map-support"],
    minify: true,
  }),
  ...Object.entries(ON_DEMAND).map(([name, file]) =>
    build({
      ...common,
      stdin: { contents: `module.exports = require("${name}");`, resolveDir: root },
      outdir: undefined,
      outfile: `dist/vendor/${file}.js`,
      external: ["bufferutil", "utf-8-validate", "pnpapi"],
      minify: true,
      logOverride: { "require-resolve-not-external": "silent" },
    }),
  ),
]);
writeFileSync(join(root, "dist/troupe.schema.json"), JSON.stringify(await configSchema(), undefined, 2));
copyFileSync(join(root, "node_modules/@bokuweb/zstd-wasm/dist/common/zstd.wasm"), join(root, "dist/vendor/zstd.wasm"));
cpSync(join(root, "examples/quickstart"), join(root, "dist/sample"), {
  recursive: true,
  filter: (path) => !basename(path).startsWith("."),
});
chmodSync(join(root, "dist/cli.js"), 0o755);
const bundledFiles = results.flatMap(({ metafile }) => Object.keys(metafile.inputs));
writeFileSync(join(root, "dist/THIRD-PARTY-NOTICES.txt"), thirdPartyNotices(root, bundledFiles));
execFileSync(process.execPath, ["node_modules/typescript/bin/tsc", "-p", "tsconfig.types.json"], {
  cwd: root,
  stdio: "inherit",
});

/** TypeScript's declarations of JavaScript's own globals, as one text without comments. */
function standardLibrary() {
  const folder = join(root, "node_modules/typescript/lib");
  const names = readdirSync(folder).filter((name) => /^lib\.(es|decorators)(?!.*\.full\.)/.test(name));
  const text = names.map((name) => readFileSync(join(folder, name), "utf8")).join("\n");
  return text.replace(/\/\*[^]*?\*\/|^\/\/\/.*/gm, "").replace(/^\s+/gm, "");
}

/** The JSON Schema of troupe.json. Its source is TypeScript, so that is bundled in memory and imported from there. */
async function configSchema() {
  const contents = 'export { configJsonSchema } from "./runtime/contracts/config";';
  const { outputFiles } = await build({
    ...common,
    stdin: { contents, resolveDir: root },
    format: "esm",
    write: false,
  });
  const base64 = Buffer.from(outputFiles[0].contents).toString("base64");
  const { configJsonSchema } = await import(`data:text/javascript;base64,${base64}`);
  return { ...configJsonSchema(), allowTrailingCommas: true };
}
