import assert from "node:assert/strict";
import { SourceMap } from "node:module";
import { posix } from "node:path";
import { runInNewContext } from "node:vm";
import { parse } from "@babel/parser";
import { REPORT_KEY } from "../../runtime/vite/module-report";
import { troupe } from "../../runtime/vite/plugin";
import { reportOn, type TransformContext, withReport } from "../../runtime/vite/transform";

const FILE = "/app/src/room.ts";
const REPORT = { id: FILE, imports: [], hasInlineTests: false };

const context: TransformContext = {
  parse: (code) => parse(code, { sourceType: "module", plugins: ["estree"], createImportExpressions: true }),
  resolve: async (specifier, importer) =>
    specifier.startsWith(".") ? { id: posix.join(importer, "..", `${specifier}.ts`) } : null,
};

describe("the Vite plugin's transform", () => {
  it("lists each kind of import, and nothing that only looks like one", async () => {
    const code = `import a from "./a"; import "missing";
      export * from "./b"; export { c as d } from "./c"; export { a };
      export const load = (name) => [import("./e"), import(name), 'import("./f")'];`;
    const report = await reportOn(code, FILE, context);
    assert.deepEqual(
      report!.imports.map(({ kind, id }) => `${kind} ${id}`),
      [
        "static /app/src/a.ts",
        "static missing",
        "reexport /app/src/b.ts",
        "reexport /app/src/c.ts",
        "dynamic /app/src/e.ts",
      ],
    );
  });

  it("leaves a syntax error for Vite to report", async () => {
    assert.deepEqual(await reportOn("export class {", FILE, context), REPORT);
  });

  for (const id of ["/app/node_modules/x/index.js", "/app/a.ts?raw", "/app/a.json", "/app/a.vue", "\0virtual.js"]) {
    it(`leaves ${JSON.stringify(id)} alone`, async () => {
      assert.equal(await reportOn("export default 1;", id, context), undefined);
    });
  }

  it("reports before the file's own code runs, and needs nobody to listen", () => {
    const { code } = withReport('#!/usr/bin/env node\nseen.push("body");', REPORT);
    const seen: string[] = [];
    const receiver = { report: (report: typeof REPORT, exports: string) => seen.push(report.id, exports) };
    runInNewContext(code, { seen, __vite_ssr_exports__: "exports", [Symbol.for(REPORT_KEY)]: receiver });
    runInNewContext(code, { seen, __vite_ssr_exports__: "exports" });
    assert.deepEqual(seen, [FILE, "exports", "body", "body"]);
  });

  it("maps the code that it moves back to its place", () => {
    const { code, map } = withReport("const first = 1;\nconst second = 2;", REPORT);
    const entry = new SourceMap(JSON.parse(map)).findEntry(0, code.indexOf("first"));
    assert.deepEqual(entry, { ...entry, originalLine: 0, originalColumn: 6 });
    assert.equal(code.split("\n")[1], "const second = 2;");
  });
});

describe("the Vite plugin", () => {
  const configs = {
    "a dev server": { plugins: [] },
    "Vitest's browser mode": { plugins: [{ name: "vitest" }], test: { browser: { enabled: true } } },
  };
  for (const [name, config] of Object.entries(configs)) {
    it(`changes no code in ${name}`, async () => {
      const [plugin, lastStep] = troupe() as any[];
      plugin.configResolved({ root: "/app", ...config });
      await plugin.transform.call(context, "export class Room {}", FILE);
      assert.equal(lastStep.transform.handler("export class Room {}", FILE), undefined);
    });
  }

  it("refuses an option that it does not have", () => {
    assert.throws(() => troupe({ isolated: false } as any), { code: "INVALID_ARGUMENT", message: /"isolate"/ });
  });
});
