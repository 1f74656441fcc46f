import assert from "node:assert/strict";
import { cpSync, renameSync } from "node:fs";
import { join } from "node:path";
import { Project } from "../support/project";
import { collect } from "../support/rows";
import { until } from "../support/wait";

describe("a project that an earlier release left behind", () => {
  it("opens whole from format 1, and runs the code that was frozen then", async () => {
    await using project = new Project();
    cpSync(join(__dirname, "format-1"), project.root, { recursive: true });
    // Under its own name it would hide from git.
    renameSync(project.path("state"), project.path(".troupe"));
    const source = project.read("work.ts");
    project.write({ "work.ts": "", go: "" });
    const troupe = await project.connect({ namespace: "shop" });
    const { actors, deployments, batchers, jobs } = await project.connect();

    const keeper = await troupe.actors.get("keeper");
    await until(async () => (await keeper.show!()).alarms.length > 0);
    const { label, alarms, value } = await keeper.show!();
    const { handle, url, ...plain } = value;
    assert.deepEqual(
      [label, alarms, (await handle.show()).label, url.href],
      ["kept", ["overdue"], "world", "http://localhost/a"],
    );
    assert.deepEqual(plain, {
      text: "é😀",
      big: 2n ** 70n,
      date: new Date(0),
      map: new Map([[1, new Set([null, undefined, -0.5, true, false])]]),
      floats: new Float64Array([1.5]),
      buffer: Buffer.from("ab"),
      pattern: /a+/g,
      sparse: Object.assign([], { 2: 1 }),
    });
    assert.equal((await project.json("actor", "call", "rooms", "show", "--key", "a/b")).value, 1);
    assert.equal(await (await fetch(await deployments.url("greeting"))).text(), "hello world!");

    const rows = await batchers.get("rows");
    await rows.done();
    assert.deepEqual(await collect(rows), [[3, { n: 4 }], [5]]);

    const [done, failed] = await jobs.getArray("job-1");
    assert.deepEqual([await done!.result(), await done!.stdout()], [0.25, "inverting 4\n"]);
    assert.ok(((await failed!.exception()) as Error).cause instanceof RangeError);
    assert.match((await project.cli("job", "report", "job-1_1")).stdout, /work\.ts:36.*numerator/s);
    assert.equal(await (await jobs.get("job-2")).result(), 2);
    assert.equal(await project.json("job", "rerun", "job-1_0", "--frozen"), 0.25);
    assert.deepEqual(
      (await troupe.status()).pipelines.map(({ state, failedRows }) => [state, failedRows]),
      [["DONE", 1]],
    );

    project.write({ "work.ts": source });
    await project.json("deploy");
    assert.deepEqual((await actors.list()).sort(), ["declared", "rooms"]);
    assert.deepEqual((await troupe.status()).runtime!.warnings, []);
  });

  it("resumes the writes that were interrupted in format 1", async () => {
    await using project = new Project();
    cpSync(join(__dirname, "format-1-writes"), project.root, { recursive: true });
    const { stdout } = await project.cli("run", "write.mjs");
    const summaries = stdout
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    assert.deepEqual(
      summaries.map(({ rows, resumedRows }) => [rows, resumedRows > 0]),
      [
        [20, true],
        [20, true],
      ],
    );
    const expected = Array.from({ length: 20 }, (_, index) => `{"id":${500 * index}}\n`).join("");
    for (const name of ["plain", "shuffled"]) assert.equal(project.read(`${name}.jsonl`), expected);
  });
});
