import assert from "node:assert/strict";
import { readdirSync, statSync } from "node:fs";
import { Project } from "../../support/project";
import { until } from "../../support/wait";

const range = (from: number, to: number) => Array.from({ length: to - from }, (_, index) => from + index);

async function drain(batcher: AsyncIterable<any[]>) {
  const batches: any[][] = [];
  for await (const batch of batcher) batches.push(batch);
  return batches;
}

describe("named batchers", () => {
  it("give full batches in order across additions, and the short one only when done", async () => {
    await using project = new Project();
    const troupe = await project.connect();
    const batcher = await troupe.batchers.create("rows", { batchSize: 3 });
    const consumer = drain(await troupe.batchers.create("rows", { batchSize: 3 }));
    await Promise.all([[0, 1], [], [[2], new Date(3), 4, 5, 6], [7]].map((rows) => batcher.add(rows)));
    await until(async () => (await troupe.batchers.list())[0]!.rows === 2);
    assert.equal(await batcher.next(), null);
    await batcher.done();
    assert.deepEqual(await consumer, [
      [0, 1, [2]],
      [new Date(3), 4, 5],
      [6, 7],
    ]);
    await assert.rejects(batcher.add([8]), { code: "BATCHER_DONE" });
  });

  it("hand each row to exactly one of several consumers", async () => {
    await using project = new Project();
    const batcher = await (await project.connect()).batchers.create("rows", { batchSize: 7 });
    const consumers = Promise.all([drain(batcher), drain(batcher), drain(batcher)]);
    for (let start = 0; start < 1000; start += 50) await batcher.add(range(start, start + 50));
    await batcher.done();
    assert.deepEqual(
      (await consumers).flat(2).sort((a, b) => a - b),
      range(0, 1000),
    );
  });

  it("keep their rows in a journal and not in the state file, and lose none to a crash", async () => {
    await using project = new Project();
    const troupe = await project.connect();
    const batcher = await troupe.batchers.create("rows", { batchSize: 2 });
    await batcher.add(["needle-1", "needle-2", "needle-3"]);
    await batcher.done();
    assert.deepEqual(await batcher.next(), ["needle-1", "needle-2"]);
    await project.killRuntime();

    assert.ok(
      project.read(".troupe/state.json").includes('"rows"') && !project.read(".troupe/state.json").includes("needle"),
    );
    assert.deepEqual(await troupe.batchers.list(), [
      { name: "rows", batchSize: 2, rows: 1, done: true, state: "ALIVE", message: "" },
    ]);
    assert.deepEqual(await drain(batcher), [["needle-3"]]);
  });

  it("shrink their journal as rows are taken, without losing their place", async () => {
    await using project = new Project();
    const troupe = await project.connect();
    const batcher = await troupe.batchers.create<{ n: number; padding: string }>("rows", { batchSize: 7 });
    const padding = "x".repeat(10_000);
    for (let start = 0; start < 500; start += 10)
      await batcher.add(range(start, start + 10).map((n) => ({ n, padding })));
    for (let taken = 0; taken < 63; taken++) await batcher.next();
    const folder = project.path(".troupe", "batchers");
    assert.ok(statSync(`${folder}/${readdirSync(folder)[0]}`).size < 2_500_000);

    await project.killRuntime();
    await troupe.status();
    await batcher.done();
    assert.deepEqual(
      (await drain(batcher)).flat().map(({ n }) => n),
      range(441, 500),
    );
    await troupe.batchers.delete("rows");
    assert.deepEqual(readdirSync(folder), []);
  });

  it("leave the others alone when one is deleted, and end its waiting consumer", async () => {
    await using project = new Project();
    const troupe = await project.connect();
    const [doomed, other] = await Promise.all(
      ["doomed", "other"].map((name) => troupe.batchers.create(name, { batchSize: 1 })),
    );
    const waiting = drain(doomed!).catch((error) => error.message);
    await other!.add([1]);
    await troupe.batchers.delete("doomed");
    assert.match(await waiting, /"doomed" is dead: it was deleted/);
    assert.deepEqual(await other!.next(), [1]);
  });

  it("refuse a size that could never give a batch", async () => {
    await using project = new Project();
    const troupe = await project.connect();
    for (const batchSize of [0, -1, 1.5, Infinity])
      await assert.rejects(troupe.batchers.create("rows", { batchSize }), /"batchSize"/);
  });
});
