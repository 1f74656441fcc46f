import assert from "node:assert/strict";
import { mkdirSync, renameSync, symlinkSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { Project } from "../support/project";

describe("running a project's own code", () => {
  it("takes TypeScript, ES modules, CommonJS, JSON and tsconfig paths together", async () => {
    await using project = new Project({
      "tsconfig.json": '{ "compilerOptions": { "paths": { "@lib/*": ["./lib/*"] } } }',
      "lib/typed.ts": "export enum Size { Small = 1 }",
      "lib/modern.mjs": "export const modern = await Promise.resolve(2);",
      "lib/old.cjs": 'module.exports = { old: require("./data.json").n };',
      "lib/data.json": '{ "n": 3 }',
    });
    const values = await project.run(`
      import { Size } from "@lib/typed";
      import { modern } from "./lib/modern.mjs";
      import { old } from "./lib/old.cjs";
      console.log(JSON.stringify([Size.Small, modern, old]));`);
    assert.deepEqual(values, [1, 2, 3]);
  });

  it("keeps each file's own import.meta and __dirname, and makes only the program main", async () => {
    await using project = new Project(
      {
        "deep/place.ts": `export const place = [import.meta.url, __dirname, __filename, import.meta.main, require.resolve("./data.json")];`,
        "deep/data.json": "1",
      },
      "spaces, accénts & #signs 100%",
    );
    const values = await project.run(
      `import { place } from "./deep/place"; console.log(JSON.stringify([...place, import.meta.main]));`,
    );
    const file = project.path("deep", "place.ts");
    assert.deepEqual(values, [
      pathToFileURL(file).href,
      project.path("deep"),
      file,
      false,
      project.path("deep", "data.json"),
      true,
    ]);
  });

  it("leaves packages where they are, each resolved from the file that imports it", async () => {
    await using project = new Project({
      "node_modules/dep/index.js":
        'for (const name of ["which"]) exports[name] = () => "outer " + require("path").basename(__dirname);',
      "inner/node_modules/dep/package.json": '{ "type": "module", "exports": { "import": "./esm.js" } }',
      "inner/node_modules/dep/esm.js": 'export const which = () => "inner " + import.meta.url.split("/").at(-1);',
      "inner/use.ts": 'export { which as inner } from "dep";',
      "packages/linked/index.ts": "export const linked: string = 'linked';",
    });
    symlinkSync(project.path("packages", "linked"), project.path("node_modules", "linked"), "junction");
    const values = await project.run(`
      import { which } from "dep";
      import { linked } from "linked";
      import { inner } from "./inner/use";
      console.log(JSON.stringify([which(), inner(), linked]));`);
    assert.deepEqual(values, ["outer dep", "inner esm.js", "linked"]);
  });

  it("runs targets from CommonJS files, by name and as values", async () => {
    await using project = new Project({
      "named.cjs": "exports.double = (n) => n * 2;",
      "whole.cjs": "module.exports = function triple(n) { return n * 3; };",
    });
    assert.equal(await project.json("job", "run", "whole.cjs", "2"), 6);
    const doubled = await project.run(`
      import { connect } from "troupe";
      import { double } from "./named.cjs";
      console.log(await (await (await connect()).executor().submit(double, 4)).result());`);
    assert.equal(doubled, 8);
  });

  it("runs what was submitted, after an edit, a restart and a move of the folder", async () => {
    await using project = new Project({
      "a/node_modules/dep/index.js": 'exports.suffix = "!";',
      "a/word.ts": 'import { suffix } from "dep"; export class Word { say() { return "old" + suffix; } }',
    });
    await project.json("--workspace", "a", "actor", "register", "word.ts:Word", "--name", "first");
    project.write({ "a/word.ts": 'export class Word { say() { return "new"; } }' });
    await project.json("--workspace", "a", "actor", "register", "word.ts:Word", "--name", "second");
    await project.json("--workspace", "a", "stop");
    mkdirSync(project.path("moved"));
    renameSync(project.path("a"), project.path("moved", "b"));

    const say = (name: string) => project.json("--workspace", "moved/b", "actor", "call", name, "say");
    assert.deepEqual([await say("first"), await say("second")], ["old!", "new"]);
    await project.json("--workspace", "moved/b", "stop");
  });

  it("passes a program its arguments, and passes on its exit code and its error's line", async () => {
    await using project = new Project({
      "args.ts": "console.log(process.argv.slice(2).join()); process.exitCode = 7;",
      "throws.ts": "interface Unused {}\n\nthrow new Error('top');",
    });
    assert.deepEqual(await project.cli("run", "args.ts", "--", "--json", "x"), {
      stdout: "--json,x\n",
      stderr: "",
      code: 7,
    });
    const { stderr, code } = await project.cli("run", "throws.ts");
    assert.equal(code, 1);
    assert.match(stderr, /Error: top\n.*throws\.ts:3:7/);
  });

  it("refuses work that a target's top level creates, and shows the fix", async () => {
    const source = (guard: string) => `
      import { connect } from "troupe";
      export class Self { hi() { return 1; } }
      ${guard} { console.log(await (await (await connect()).actors.spawn(Self)).hi()); }`;
    await using project = new Project({ "unguarded.ts": source("") });
    const { stderr, code } = await project.cli("run", "unguarded.ts");
    assert.equal(code, 1);
    assert.match(stderr, /unguarded\.ts tries to create an actor while it is being loaded.*if \(import\.meta\.main\)/);
    assert.equal(await project.run(source("if (import.meta.main)")), 1);
  });

  it("refuses a closure, and a class from code that it did not compile, each with the way out", async () => {
    await using project = new Project();
    const message = await project.run(`
      import { connect } from "troupe";
      await (await connect()).executor().submit(() => 1).catch((error) => console.log(JSON.stringify(error.message)));`);
    assert.match(message, /closure runs where it was written/);
    const troupe = await project.connect();
    await assert.rejects(troupe.actors.spawn(class Local {}), {
      code: "UNKNOWN_ORIGIN",
      message: /"path\/file.ts:Local"/,
    });
  });
});
