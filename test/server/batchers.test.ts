import assert from "node:assert/strict";
import { readdirSync, statSync } from "node:fs";
import { encodeValue } from "../../runtime/contracts/values/value-writer";
import { Journal } from "../../runtime/storage/journal";
import { Project } from "../support/project";
import { ascending, collect, range } from "../support/rows";
import { until } from "../support/wait";

const drain = collect<any[]>;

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
    // A list waits up to 3 s for batchers that are starting. Only after that long may it show one as pending.
    const listed = await until(async () => {
      const askedMs = performance.now();
      const all = await troupe.batchers.list();
      return (all[0]!.state !== "PENDING" || performance.now() - askedMs < 2900) && all;
    });
    assert.deepEqual(
      listed.map(({ rows, done, state }) => [rows, done, state]),
      [[1, true, "ALIVE"]],
    );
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
    assert.ok(statSync(`${folder}/${readdirSync(folder)[0]}`).size < 3_500_000);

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

  it("deliver a batch again if its consumer throws, is killed, or outlives the runtime without finishing it", async () => {
    await using project = new Project({
      "consumer.ts": `import { connect } from "troupe";
        for await (const batch of await (await connect()).batchers.get("rows")) if (batch[0] === 2) process.kill(process.pid, "SIGKILL");`,
    });
    const troupe = await project.connect();
    const batcher = await troupe.batchers.create("rows", { batchSize: 2 });
    await batcher.add(range(0, 8));
    await batcher.done();
    await assert.rejects(async () => {
      for await (const batch of batcher) throw new Error(String(batch));
    }, /0,1/);
    await project.cli("run", "consumer.ts");
    await until(async () => (await troupe.batchers.list())[0]!.unfinishedBatches === 0);

    const held = await batcher.take();
    const later = await batcher.take();
    assert.deepEqual(
      [held!.rows, later!.rows],
      [
        [2, 3],
        [4, 5],
      ],
    );
    await later!.finish();
    await project.killRuntime();
    assert.deepEqual((await drain(batcher)).flat(), [2, 3, 6, 7]);
  });

  it("keep consumers waiting at the end for as long as a batch could come back", async () => {
    await using project = new Project();
    const batcher = await (await project.connect()).batchers.create("rows", { batchSize: 1 });
    await batcher.add(["only"]);
    await batcher.done();
    const held = await batcher.take();
    const other = drain(batcher);
    assert.equal(await batcher.next(), null);
    await held!.release();
    assert.deepEqual(await other, [["only"]]);
  });

  it("make producers wait in order while they are full, and show that", async () => {
    await using project = new Project();
    const troupe = await project.connect();
    const batcher = await troupe.batchers.create("rows", { batchSize: 2, maxRows: 3 });
    await batcher.add([0, 1, 2, 3]);
    const impatient = new AbortController();
    const withdrawn = batcher.add(["never"], { signal: impatient.signal }).catch(({ name }) => name);
    const waiting = Promise.all([batcher.add([4]), batcher.add([5]), batcher.done()]);
    const info = await until(async () =>
      (await troupe.batchers.list()).find(({ waitingProducers }) => waitingProducers === 4),
    );
    assert.deepEqual([info.rows, info.maxRows, info.done], [4, 3, false]);
    impatient.abort();
    assert.deepEqual([await withdrawn, (await drain(batcher)).flat()], ["AbortError", range(0, 6)]);
    await waiting;
    assert.ok((await troupe.batchers.list())[0]!.finishedPerS > 0);
  });

  it("stay open if a done() that waits behind a producer is given up", async () => {
    await using project = new Project();
    const { batchers } = await project.connect();
    const batcher = await batchers.create("rows", { batchSize: 2, maxRows: 2 });
    const untilWaiting = (calls: number) => until(async () => (await batchers.list())[0]!.waitingProducers === calls);
    await batcher.add([0, 1]);
    const adding = batcher.add([2]);
    const impatient = new AbortController();
    const marking = batcher.done({ signal: impatient.signal });
    await untilWaiting(2);
    impatient.abort();
    await assert.rejects(marking, { name: "AbortError" });
    await untilWaiting(1);
    await batcher.next();
    await adding;
    assert.equal((await batchers.list())[0]!.done, false);
  });

  for (const shuffleBufferMinSize of [undefined, 100]) {
    it(`release a short batch after the longest wait${shuffleBufferMinSize ? ", also when they shuffle" : ""}`, async () => {
      await using project = new Project();
      const { batchers } = await project.connect();
      const [quick, slow] = await Promise.all(
        [0.05, 3600].map((maxWaitS) =>
          batchers.create<number>(`${maxWaitS}`, { batchSize: 10, maxWaitS, shuffleBufferMinSize }),
        ),
      );
      const waiting = quick!.take();
      await Promise.all([slow!.add([1, 2]), quick!.add([1, 2])]);
      assert.deepEqual([ascending((await waiting)!.rows), await slow!.next()], [[1, 2], null]);
    });
  }

  it("shuffle by their seed, however the rows arrive, and lose or repeat none across compactions and a crash", async () => {
    await using project = new Project();
    const troupe = await project.connect();
    const options = { batchSize: 10, shuffleBufferMinSize: 30, shuffleSeed: 0 };
    const [a, b] = await Promise.all(["a", "b"].map((name) => troupe.batchers.create(name, options)));
    const rows = range(0, 600).map((n) => ({ n, padding: "x".repeat(10_000) }));
    const numbers = (batches) => batches.flat().map(({ n }) => n);
    await a!.add(rows.slice(0, 39));
    assert.equal(await a!.next(), null);
    await a!.add(rows.slice(39));
    await a!.done();
    const order = numbers(await drain(a!));
    assert.notDeepEqual(order, range(0, 600));

    const taken: unknown[] = [];
    for (let start = 0; start < 600; start += 5) {
      await b!.add(rows.slice(start, start + 5));
      taken.push((await b!.next()) ?? []);
    }
    assert.deepEqual(numbers(taken), order.slice(0, 570));
    await project.killRuntime();
    await b!.done();
    assert.deepEqual(ascending(numbers([...taken, ...(await drain(b!))])), range(0, 600));
    await assert.rejects(troupe.batchers.create("a", { batchSize: 10 }), {
      code: "BATCHER_CONFLICT",
      message: /shuffleBufferMinSize 30/,
    });
  });

  it("read a journal whose rows were taken by count", async () => {
    await using project = new Project();
    const batcher = await (await project.connect()).batchers.create("rows", { batchSize: 2 });
    await project.killRuntime();
    const folder = project.path(".troupe", "batchers");
    const journal = Journal.open(`${folder}/${readdirSync(folder)[0]}`, () => {});
    for (const entry of [["add", [0, 1, 2]], ["take", 2], ["add", [3, 4, 5, 6]], ["take", 2], ["done"]])
      journal.append(encodeValue([entry], ""));
    journal.close();
    assert.deepEqual(await drain(batcher), [[4, 5], [6]]);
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
    await assert.rejects(
      troupe.batchers.create("rows", { batchSize: 2, shuffleBufferMinSize: 5, maxRows: 6 }),
      /"maxRows" must be at least 7/,
    );
  });
});
