import assert from "node:assert/strict";
import { Project } from "../support/project";

const COMMONJS = 'const fs = require("fs"), path = require("path");';
const NOISY_PACKAGE = {
  "node_modules/noisy/package.json": '{ "type": "module", "main": "index.js" }',
  "node_modules/noisy/index.js": 'console.log("The package has been loaded.");',
};

/** Runs the first file under Node and under Troupe. Each gets a project of its own, since a program may change its files. */
async function check(files: Record<string, string>) {
  const [main = ""] = Object.keys(files);
  await using forNode = new Project(files);
  await using forTroupe = new Project(files);
  const [alone, bundled] = await Promise.all([forNode.startNode([main]).ended, forTroupe.cli("run", main)]);
  assert.equal(alone.code, 0, alone.stderr);
  assert.deepEqual(bundled, alone);
}

describe("an unusual program", () => {
  it("keeps its own variables that are named like Node's", () =>
    check({
      "main.mjs": `import "./own.cjs";
        import "./sloppy.cjs";
        import "./sub/loader.mjs";
        for (const [, module] of [["a", { id: 7, path: "/a", parent: "root" }]]) console.log(module.id, module.path, module.parent);
        class URL { constructor(href) { this.href = href; } }
        class Worker { constructor(file) { console.log(file); } }
        new Worker(new URL("./worker.ts", import.meta.url).href);
        new Worker("./broken.ts");`,
      "own.cjs": `console.log([{ id: 1 }].map((module = {}) => module.id), module.filename === __filename);
        try { throw { id: 2 }; } catch (module) { console.log(module.id); }
        { const require = { main: 3 }, process = { mainModule: 4 }; console.log(require.main, process.mainModule); }
        module.path = "assigned";
        console.log(module.path, { filename: __filename, pool: "piscina" }.filename === __filename);`,
      "sloppy.cjs": `name = "./broken.ts";
        ((require, __dirname) => console.log(require("./broken.ts"), require(\`./\${name}\`), __dirname))(String, 5);`,
      "sub/loader.mjs": `import { createRequire } from "node:module";
        const require = createRequire(process.cwd() + "/");
        const file = "./place.cjs";
        console.log(require(file));`,
      "place.cjs": 'module.exports = "top";',
      "sub/place.cjs": 'module.exports = "sub";',
      "broken.ts": "((",
      "worker.ts": 'import "noisy";',
      ...NOISY_PACKAGE,
    }));

  it("loads the current text of the files that it reloads", () =>
    check({
      "main.cjs": `${COMMONJS}
        const flags = path.join(__dirname, "flags.cjs");
        for (const value of [1, 2]) {
          fs.writeFileSync(flags, "exports.value = " + value);
          delete require.cache[flags];
          console.log(require(flags).value);
        }
        const imported = require.resolve("./imported.cjs");
        console.log(require("./imported.cjs"), require(imported));
        fs.writeFileSync(imported, "module.exports = 3");
        if (require.cache[imported]) delete require.cache[imported];
        console.log(require(imported));`,
      "flags.cjs": "exports.value = 0;",
      "imported.cjs": "module.exports = 0;",
    }));

  it("loads what it has generated, and none of the files that only lie beside what it loads", () =>
    check({
      "main.cjs": `${COMMONJS}
        const { save } = require("./save.cjs");
        const plugin = (name) => require(path.join(__dirname, "plugins", name));
        const data = (name) => require("./data/" + name);
        save("plugins/generated.cjs", "module.exports = 1");
        save("data/a.json", "2");
        console.log(plugin("generated.cjs"), require(path.join(__dirname, "data/a.json")), data("b.json"), plugin("sloppy.cjs"));
        import(path.join(__dirname, "compiled.cjs")).then((module) => {
          console.log(module.default.default);
          new (require("node:worker_threads").Worker)(path.join(__dirname, "thread.cjs"));
        });`,
      "save.cjs": 'exports.save = (file, text) => require("fs").writeFileSync(file, text);',
      "plugins/generated.cjs": "module.exports = 0;",
      "plugins/sloppy.cjs": "const frozen = Object.freeze({ a: 1 }); frozen.a = 2; module.exports = frozen;",
      "plugins/broken.cjs": "((",
      "plugins/unused.mjs": 'import "noisy";',
      "plugins/unused.ts": 'import "noisy";',
      "data/a.json": "0",
      "data/b.json": "3",
      "compiled.cjs": 'Object.defineProperty(exports, "__esModule", { value: true }); exports.default = 4;',
      "thread.cjs": "console.log(process.argv[1] === __filename);",
      ...NOISY_PACKAGE,
    }));

  it("imports the SDK and TypeScript from sloppy CommonJS, and a test that a pattern spells out", async () => {
    await using project = new Project({
      "sloppy.cjs": `name = "a";
        module.exports = Promise.all([import("troupe"), import("./typed.ts"), import(\`./cases/\${name}.spec.ts\`)]);`,
      "typed.ts": "export default 1 as number;",
      "cases/a.spec.ts": "export default 2 as number;",
    });
    const found = await project.run(`
      import { connect } from "troupe";
      import loading from "./sloppy.cjs";
      const [sdk, typed, spec] = await loading;
      console.log(JSON.stringify([sdk.connect === connect, typed.default, spec.default]));`);
    assert.deepEqual(found, [true, 1, 2]);
  });

  it("loads what it has written, also as an actor", async () => {
    await using project = new Project({
      "writer.cjs": `${COMMONJS}
        const file = path.join(__dirname, "generated.cjs");
        exports.Writer = class { run() { fs.writeFileSync(file, "module.exports = 1"); return require(file); } };`,
      "generated.cjs": "module.exports = 0;",
    });
    const troupe = await project.connect();
    const writer = await troupe.actors.spawn<any>("writer.cjs:Writer");
    assert.equal(await writer.run(), 1);
  });
});
