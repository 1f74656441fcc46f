import assert from "node:assert/strict";
import { Project } from "../../support/project";
import { jsonLines, range } from "../../support/rows";

const ROWS = 300;
const input = (firstId = 0) => `id\n${range(firstId, firstId + ROWS).join("\n")}\n`;
const version = (name: string) => `export const VERSION = "${name}";`;

/** Throws at the row whose id is in the file "stop". */
const TAG = `import { readFileSync } from "node:fs";
import { VERSION } from "./version";
export function tagRow({ id }) {
  if (id === Number(readFileSync("stop", "utf8"))) throw new Error("stop");
  return { id, version: VERSION };
}
export class Tag {
  run(rows) { return rows.map(tagRow); }
}
`;
const COMMAND = ["data", "in.csv", "--map=tag.ts:Tag", "--batch-size=10", "--concurrency=1", "--out=out.jsonl"];
const FILES = { "in.csv": input(), "tag.ts": TAG, "version.ts": version("old"), stop: "200" };

describe("a write that resumes after a change", () => {
  it("warns of changed code before it does a row, and knows of every version that has made rows", async () => {
    await using project = new Project(FILES);
    const dryRun = (...flags: string[]) => project.json(...COMMAND, "--dry-run", ...flags);
    assert.deepEqual(await dryRun(), { savedRows: 0, isCodeChanged: false, discardedRows: 0 });
    await project.error(...COMMAND);
    const { savedRows, isCodeChanged } = await dryRun();
    assert.ok(savedRows > 0 && savedRows <= 200 && !isCodeChanged);

    project.write({ "version.ts": version("new"), stop: "299" });
    assert.deepEqual(await dryRun(), { savedRows, isCodeChanged: true, discardedRows: 0 });
    // Blocks begin at one batch, so with small batches the new code saves some rows before it stops.
    const { stderr } = await project.cli(...COMMAND, "--batch-size=1");
    const warning = `Resuming after ${savedRows} rows, which an earlier version of the code had done.`;
    assert.ok(stderr.startsWith(`troupe: ${warning} To start over, run it with --no-resume.\nerror:`), stderr);

    project.write({ "version.ts": version("old"), stop: "-1" });
    assert.equal((await dryRun()).isCodeChanged, true);
    assert.match((await project.cli(...COMMAND)).stdout, /^Wrote 300 rows .* It resumed after \d+ rows\.$/m);
    assert.match((await project.cli("status")).stdout, /DONE +300 rows · resumed after \d+ · /);
  });

  it("says in a dry run what it would discard, and that the input must be there and unchanged", async () => {
    await using project = new Project(FILES);
    await project.error(...COMMAND);
    const { savedRows } = await project.json(...COMMAND, "--dry-run");
    for (const flag of ["--args=[1]", "--limit=250", "--no-resume"]) {
      const saved = await project.json(...COMMAND, "--dry-run", flag);
      assert.deepEqual(saved, { savedRows: 0, isCodeChanged: false, discardedRows: savedRows });
    }
    assert.match((await project.cli(...COMMAND, "--dry-run", "--no-resume")).stdout, /This discards \d+ rows/);
    assert.match((await project.cli(...COMMAND, "--dry-run")).stdout, /as far as the input is unchanged/);
    assert.equal((await project.error(...COMMAND, "--dry-run", "missing.csv")).code, "FILE_NOT_FOUND");
  });

  it("notices a change in a source that the bundler inlines", async () => {
    await using project = new Project({
      ...FILES,
      "version.ts": `import { Level } from "./level"; import tags from "./tags.json"; export const VERSION = tags[Level.Low];`,
      "level.ts": "export const enum Level { Low = 0 }",
      "tags.json": '["a", "b"]',
    });
    await project.error(...COMMAND);
    const isChangedBy = async (name: string, text: string) => {
      const before = project.read(name);
      project.write({ [name]: text });
      const { isCodeChanged } = await project.json(...COMMAND, "--dry-run");
      project.write({ [name]: before });
      return isCodeChanged;
    };
    assert.equal(await isChangedBy("level.ts", "export const enum Level { Low = 1 }"), true);
    assert.equal(await isChangedBy("tags.json", '["b", "a"]'), true);
  });

  it("says why it starts over for another input or other arguments", async () => {
    await using project = new Project(FILES);
    await project.error(...COMMAND);
    project.write({ "in.csv": input(1000) });
    const { resumedRows, warnings } = await project.json(...COMMAND);
    assert.equal(resumedRows, 0);
    assert.match(warnings.join(), /^Starting over, since the input, or how it is read, has changed/);

    project.write({ stop: "1200" });
    await project.error(...COMMAND);
    project.write({ stop: "-1" });
    assert.match((await project.json(...COMMAND, "--args=[1]")).warnings.join(), /other stages or arguments/);
  });

  it("notices a change in a file that a closure calls", async () => {
    await using project = new Project({
      ...FILES,
      "main.ts": `import { connect } from "troupe";
import { tagRow } from "./tag";
await (await connect()).data.read("in.csv").map((row) => tagRow(row)).write("out.jsonl");`,
    });
    await project.cli("run", "main.ts");
    project.write({ "version.ts": version("new"), stop: "-1" });
    assert.match((await project.cli("run", "main.ts")).stderr, /an earlier version of the code.*resume: false/);
    assert.equal(jsonLines(project.read("out.jsonl")).length, ROWS);
    const [{ source }] = (await project.json("status")).pipelines;
    assert.deepEqual([source.file, source.line], [project.path("main.ts"), 3]);
  });
});

describe("the place of a pipeline", () => {
  it("is the throw, or else the line of the input, or else the step", async () => {
    await using project = new Project({
      "in.csv": input(),
      "steps.ts": `export const throws = () => { throw new Error("no"); };
export function throwsText(rows) { if (rows.some(({ id }) => id === 5)) throw "no"; return rows; }
export async function returnsNothing() {}`,
    });
    const placeAfter = async (field: string, ...flags: string[]) => {
      await project.cli("data", "in.csv", "--out=out.jsonl", ...flags);
      const { file, line } = (await project.json("status")).pipelines[0][field];
      return `${file.slice(project.root.length + 1)}:${line}`;
    };
    assert.equal(await placeAfter("location", "--map=steps.ts:throws"), "steps.ts:1");
    assert.equal(await placeAfter("location", "--map=steps.ts:throwsText"), "in.csv:7");
    assert.equal(await placeAfter("source"), "in.csv:1");
    await project.cli("data", "in.csv", "--out=out.jsonl", "--map=steps.ts:returnsNothing");
    const [{ location, source, target }] = (await project.json("status")).pipelines;
    assert.deepEqual([location, source, target], [undefined, undefined, "steps.ts:returnsNothing"]);
  });
});
