import assert from "node:assert/strict";
import { portableBundle } from "../../runtime/code/portable-bundle";
import { Project } from "../support/project";

const FILES = {
  "package.json": '{ "imports": { "#lib/*": "./lib/*.js", "#reader": "reader" } }',
  "bin/www": `#!/usr/bin/env node
    const path = require("path");
    let optional = "missing";
    try { optional = require("not-installed"); } catch {}
    console.log(JSON.stringify([
      require.main === module, !module.parent, path.basename(__filename), optional,
      require("../lib/sloppy"), require("../lib/implicit").count(), require("#lib/helper"), require("../lib/this"),
    ]));`,
  "lib/helper.js": `module.exports = [require.main !== module, Boolean(module.parent), require("path").basename(require.main.filename), module.filename];`,
  "lib/this.js": "this.self = this === exports;",
  "lib/sloppy.js": `var package = 010;
    with ({ a: 1 }) exports.values = [a, package, require("./helper").length, require.main === module];
    exports.line = /sloppy\\.js:\\d+:\\d+/.exec(new Error().stack)[0];
    return;`,
  "lib/implicit.js": `function other() { var i; }
    exports.count = function () { for (i = 0; i < 3; i++); return [i, (function () { return this === globalThis; })()]; };`,
  "node_modules/reader/package.json": '{ "type": "module", "exports": "./index.js" }',
  "node_modules/reader/index.js": "export const seen = [process.env.ONE, process.env.TWO]; export default 1;",
  "node_modules/setter/config.js": 'process.env.ONE = "package";',
  "env.mjs": 'process.env.TWO = "project";',
  "ordered.mjs": `import "setter/config.js";
    import "./env.mjs";
    import one, {
      seen as values,
    } from "#reader";
    import * as all from "reader";
    console.log(JSON.stringify([one, values, all.seen]));`,
};

describe("a project that was written for plain Node", () => {
  let project: Project;
  before(() => void (project = new Project(FILES)));
  after(() => project[Symbol.asyncDispose]());

  async function check(file: string) {
    const [alone, bundled] = await Promise.all([project.startNode([file]).ended, project.cli("run", file)]);
    assert.equal(alone.code, 0, alone.stderr);
    assert.deepEqual(bundled, alone);
  }

  it("runs its CommonJS, sloppy or not, with a main module that has no extension", () => check("bin/www"));

  it("loads a package that is an ES module after what is imported before it", () => check("ordered.mjs"));

  it("gets a package's default import of CommonJS as Node gives it, also in a bundle for a cluster", async () => {
    project.write({
      "node_modules/outer/package.json": '{ "type": "module", "main": "index.js" }',
      "node_modules/outer/index.js": 'import whole from "./marked.cjs"; export const { word } = whole;',
      "node_modules/outer/marked.cjs": 'exports.__esModule = true; exports.word = "whole";',
      "frozen/bundle.mjs": 'import { word } from "../node_modules/outer/index.js"; console.log(word);',
      "frozen/bundle.mjs.map": '{ "version": 3, "sources": [], "sourcesContent": [], "mappings": "" }',
    });
    project.write({ "portable.mjs": (await portableBundle(project.path("frozen", "bundle.mjs"))).code });
    assert.equal((await project.startNode(["portable.mjs"]).ended).stdout, "whole\n");
  });

  it("is outdated when its compiled file changes, and not because that file's source is absent", async () => {
    const map = { version: 3, sources: ["../src/main.ts"], sourcesContent: ["// gone"], mappings: "AAIA,uCAAA" };
    const code = `exports.Main = class { fail() { throw new Error("no"); } };\n//# sourceMappingURL=main.js.map`;
    project.write({ "dist/main.js": code, "dist/main.js.map": JSON.stringify(map) });
    const troupe = await project.connect();
    const main = await troupe.actors.spawn<any>("dist/main.js:Main");
    await assert.rejects(main.fail(), { stack: /src.main\.ts:5/ });
    const isOutdated = async () => (await troupe.status()).actors[0]!.isOutdated;
    assert.equal(await isOutdated(), false);
    project.write({ "dist/main.js": `${code}\n` });
    assert.equal(await isOutdated(), true);
  });
});
