import assert from "node:assert/strict";
import { utimesSync } from "node:fs";
import { Project } from "../support/project";
import { range } from "../support/rows";
import { until } from "../support/wait";

describe("the commands on a batcher", () => {
  it("say exactly how many rows went in when a wait for room is interrupted", async () => {
    await using project = new Project({ "many.jsonl": range(0, 15_000).join("\n") });
    const troupe = await project.connect();
    await troupe.batchers.create("rows", { batchSize: 2, maxRows: 10 });
    const { child, ended } = project.startCli(["--json", "batcher", "add", "rows", "many.jsonl"]);
    await until(async () => (await troupe.batchers.list())[0]!.waitingProducers === 1);
    child.kill("SIGINT");
    const { error } = JSON.parse((await ended).stdout);
    assert.equal(error.message, 'Interrupted. The first 10,000 of 15,000 rows were added to "rows".');
    await until(async () => (await troupe.batchers.list())[0]!.waitingProducers === 0);
    assert.equal((await troupe.batchers.list())[0]!.rows, 10_000);
  });

  it("name the skipped rows in their answer, and once in the status", async () => {
    await using project = new Project({ "some.jsonl": "1\n{\n2\n" });
    await project.json("batcher", "create", "rows", "--batch-size", "2");
    const { added, warnings, failuresFile } = await project.json(
      "batcher",
      "add",
      "rows",
      "some.jsonl",
      "--on-error=skip",
    );
    assert.equal(added, 2);
    assert.match(warnings.join(), /1 row was skipped/);
    const { pipelines } = await project.json("status");
    assert.deepEqual(
      pipelines.map((pipeline) => pipeline.failuresFile),
      [failuresFile],
    );
  });

  it("warn once of the skipped rows, although they read the file twice", async () => {
    await using project = new Project({ "some.jsonl": "1\n{\n2\n" });
    await project.json("batcher", "create", "rows", "--batch-size", "2");
    const { stderr } = await project.cli("batcher", "add", "rows", "some.jsonl", "--on-error=skip");
    assert.equal(stderr.match(/was skipped/g)?.length, 1);
  });

  it("show the output of the batchers' process, and keep a batcher's log among many newer ones", async () => {
    const names = range(0, 201).map((n) => `.troupe/logs/ended-${n}.log`);
    await using project = new Project(Object.fromEntries(names.map((name) => [name, ""])));
    const tomorrowS = Date.now() / 1000 + 86_400;
    names.forEach((name, n) => utimesSync(project.path(name), tomorrowS, tomorrowS + n));
    project.write({ ".troupe/logs/batchers.log": "Something was garbled.\n" });
    utimesSync(project.path(".troupe/logs/batchers.log"), tomorrowS, tomorrowS + 1000);
    await project.json("batcher", "create", "rows", "--batch-size", "2");
    await until(() => !project.has(names[0]!));
    const { text } = await project.json("logs", "rows");
    assert.match(text, /^\[all batchers\] Something was garbled\.\n.*Created with/);
  });

  it("show a log of that batcher alone, which sums what happens to every batch", async () => {
    await using project = new Project();
    const troupe = await project.connect();
    await troupe.batchers.create("other", { batchSize: 7 });
    const batcher = await troupe.batchers.create("rows", { batchSize: 1, maxDeliveries: 3 });
    for (const row of range(0, 21)) await batcher.add([row]);
    await batcher.done();
    for (let delivery = 0; delivery < 3; delivery++) await (await batcher.take())!.release();
    while (await batcher.next());
    await batcher.discard();

    const { text } = await project.json("logs", "rows");
    assert.deepEqual(
      text
        .replace(/^\[.*?\] /gm, "")
        .replace(/batch \w{8} of/g, "batch ID of")
        .trim()
        .split("\n"),
      [
        "Created with a batch size of 1 and maxDeliveries 3.",
        "Started with 0 rows.",
        "Added 1 row.",
        "Added 20 rows.",
        "Marked done, with 21 rows left.",
        "A batch went back in line 1 time: its consumer threw, left its loop or released it.",
        "A batch went back in line 1 time: its consumer threw, left its loop or released it.",
        'Batcher "rows" set aside batch ID of 1 row after 3 deliveries: its consumer threw, left its loop or released it. See "troupe batcher failed rows".',
        "Consumers finished 1 row.",
        "Consumers finished 19 rows.",
        "Discarded batch ID of 1 row.",
      ],
    );
  });

  it("take the default of maxRows, when it is named, for the same option", async () => {
    await using project = new Project();
    const { batchers } = await project.connect();
    await batchers.create("rows", { batchSize: 2 });
    await batchers.create("rows", { batchSize: 2, maxRows: 1_000_000 });
    await assert.rejects(batchers.create("rows", { batchSize: 2, maxRows: 10 }), { code: "BATCHER_CONFLICT" });
  });
});
