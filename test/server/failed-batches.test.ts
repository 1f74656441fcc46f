import assert from "node:assert/strict";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { Project } from "../support/project";
import { collect, range } from "../support/rows";
import { until } from "../support/wait";

describe("a batch that its consumers cannot finish", () => {
  it("is set aside once its batcher gets a limit, and can be seen, requeued and discarded", async () => {
    await using project = new Project({
      "consumer.ts": `import { connect } from "troupe";
        for await (const batch of await (await connect()).batchers.get("rows")) process.kill(process.pid, "SIGKILL");`,
    });
    const troupe = await project.connect();
    const batcher = await troupe.batchers.create("rows", { batchSize: 2 });
    await batcher.add(["bad", 1, 2, 3]);
    await batcher.done();
    assert.deepEqual(await project.json("batcher", "peek", "rows", "--rows", "3"), ["bad", 1, 2]);

    await project.json("batcher", "create", "rows", "--batch-size", "2", "--max-deliveries", "2");
    // A producer that knows nothing of the limit leaves it alone.
    await troupe.batchers.create("rows", { batchSize: 2 });
    await project.cli("run", "consumer.ts");
    await project.killRuntime();
    await assert.rejects(async () => {
      for await (const batch of batcher) throw new Error(String(batch));
    }, /bad,1/);
    assert.deepEqual(await collect(batcher), [[2, 3]]);

    const [info] = await troupe.batchers.list();
    assert.deepEqual([info!.rows, info!.failedBatches, info!.maxDeliveries], [0, 1, 2]);
    const [failed] = await project.json("batcher", "failed", "rows");
    assert.deepEqual([failed.rows, failed.deliveries], [["bad", 1], 2]);
    assert.match(
      (await project.cli("batcher", "failed", "rows")).stdout,
      /2 deliveries: its consumer threw.*\n {2}"bad"\n {2}1\n$/,
    );
    await until(async () => (await project.json("logs", "rows")).text.includes(`set aside batch ${failed.id}`));

    assert.deepEqual(await project.json("batcher", "failed", "rows", "--requeue"), { name: "rows", requeued: 1 });
    for (let delivery = 0; delivery < 2; delivery++) await (await batcher.take())!.release();
    assert.deepEqual(await project.json("batcher", "failed", "rows", "--discard"), { name: "rows", discarded: 1 });
    assert.deepEqual([await batcher.failed(), await batcher.take()], [[], null]);
  });

  it("follows the limit in troupe.json, and keeps its batcher from being removed", async () => {
    await using project = new Project();
    const deploy = async (batchers: object) => {
      project.write({ "troupe.json": JSON.stringify({ http: { port: 0 }, batchers }) });
      return (await project.cli("deploy")).stderr;
    };
    await deploy({ rows: { batchSize: 1 } });
    const batcher = await (await project.connect()).batchers.get("rows");
    await batcher.add(["good", "bad"]);
    const held = await batcher.take();
    assert.match(await deploy({ rows: { batchSize: 1, maxDeliveries: 1 } }), /from no limit to 1/);
    await held!.finish();
    await (await batcher.take())!.release();
    assert.match(await deploy({}), /Kept batcher "rows", which has set 1 batch aside/);
    assert.deepEqual((await batcher.failed())[0]!.rows, ["bad"]);
  });
});

describe("a declared batcher that cannot start", () => {
  it("fails the deploy with the reason, and comes back with its rows at the deploy after its file is mended", async () => {
    await using project = new Project({
      "troupe.json": JSON.stringify({ http: { port: 0 }, batchers: { rows: { batchSize: 1 } } }),
      "rows.json": "[7]",
    });
    await project.json("deploy");
    await project.json("batcher", "add", "rows", "rows.json");
    await project.killRuntime();
    const journal = project.path(".troupe", "batchers", readdirSync(project.path(".troupe", "batchers"))[0]!);
    const backup = readFileSync(journal);
    writeFileSync(journal, "not a journal");
    assert.match((await project.error("deploy")).message, /rows.*is damaged at byte 0/s);
    writeFileSync(journal, backup);
    await project.json("deploy");
    assert.deepEqual(await project.json("batcher", "next", "rows"), [7]);
  });
});

describe("a batch that is too large for one piece", () => {
  it("comes out whole through peek, failed, the command line and next", async () => {
    await using project = new Project();
    const batcher = await (await project.connect()).batchers.create<string>("rows", { batchSize: 3, maxDeliveries: 1 });
    const rows = ["a", "b", "c"].map((letter) => letter.repeat(9 * 2 ** 20));
    const isWhole = (given: string[] | null) =>
      assert.ok(given?.length === 3 && rows.every((row, n) => row === given[n]));
    for (const row of [...rows, ...rows]) await batcher.add([row]);
    isWhole(await batcher.peek(3));
    await (await batcher.take())!.release();
    isWhole((await batcher.failed())[0]!.rows);
    isWhole(await project.json("batcher", "next", "rows"));
    await batcher.requeue();
    isWhole(await batcher.next());
  });
});

describe("batcher add", () => {
  it("warns once of skipped rows, and says how many were added when it fails half way", async () => {
    await using project = new Project({ "some.jsonl": "1\n{\n2\n", "many.jsonl": range(0, 15_000).join("\n") });
    const troupe = await project.connect();
    const batcher = await troupe.batchers.create("rows", { batchSize: 1, maxRows: 10 });
    const { stderr } = await project.cli("batcher", "add", "rows", "some.jsonl", "--on-error", "skip");
    assert.equal(stderr.match(/1 row was skipped/g)?.length, 1);

    const adding = project.startCli(["batcher", "add", "rows", "many.jsonl"]);
    await until(async () => (await troupe.batchers.list())[0]!.waitingProducers === 1);
    adding.child.kill("SIGINT");
    assert.match((await adding.ended).stderr, /The first 10,000 of 15,000 rows were added to "rows"/);
    await until(async () => (await troupe.batchers.list())[0]!.waitingProducers === 0);
    assert.equal((await batcher.peek(20_000)).length, 10_002);
  });
});
