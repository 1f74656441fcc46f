import assert from "node:assert/strict";
import { encodeValue } from "../../../runtime/contracts/values/value-writer";
import { randomDraws } from "../../../runtime/data/batching/random";
import { Journal } from "../../../runtime/storage/journal";
import { ascending, range } from "../../support/rows";
import { HostedBatcher, hostedBatcher } from "./hosted-batcher";

const KB = "x".repeat(1000);

describe("a batcher's deliveries", () => {
  for (const shuffleBufferMinSize of [undefined, 6]) {
    it(`count a release, a closed connection and a kill${shuffleBufferMinSize ? ", with a shuffle" : ""}`, async () => {
      using batcher = await hostedBatcher({ batchSize: 3, maxDeliveries: 3, shuffleBufferMinSize }, range(0, 12));
      await batcher.call("done");
      const first = await batcher.take();
      await batcher.call("release", first.lease);
      await batcher.start();
      assert.deepEqual((await batcher.take()).rows, first.rows);
      await batcher.start();
      const consumer = batcher.connect();
      assert.deepEqual((await consumer.call("take", true)).rows, first.rows);
      await consumer.close();
      assert.match(batcher.notes.join(), /"q" set aside batch \w+ of 3 rows after 3 deliveries: .* connection/);

      await batcher.start();
      assert.deepEqual([batcher.report.batcher!.rows, batcher.report.batcher!.failedBatches], [9, 1]);
      assert.deepEqual(ascending([...first.rows, ...(await batcher.drain()).flat()]), range(0, 12));
      assert.equal(await batcher.call("take", true), null);
      const [{ id, deliveries }] = await batcher.call("failed");
      assert.deepEqual([deliveries, await batcher.call("failedRows", id, 0)], [3, first.rows]);

      assert.equal(await batcher.call("requeue"), 1);
      await batcher.start();
      await batcher.call("release", (await batcher.take()).lease);
      assert.deepEqual(await batcher.drain(), [first.rows]);
    });
  }

  it("keep a short batch as it was when more rows have come", async () => {
    using batcher = await hostedBatcher({ batchSize: 3, maxDeliveries: 2, maxWaitS: 5 }, [0]);
    await batcher.clock.advance(5000);
    await batcher.take();
    await batcher.call("add", [1, 2, 3]);
    await batcher.start();
    assert.deepEqual(await batcher.drain(), [[0], [1, 2, 3]]);
  });

  it("do not count an orderly stop, an uncounted release, or a consumer that left while it waited", async () => {
    using batcher = await hostedBatcher({ batchSize: 1, maxDeliveries: 1 });
    const gone = batcher.connect();
    gone.call("take", true).catch(() => {});
    await gone.close();
    await batcher.call("add", ["row"]);
    await batcher.call("release", (await batcher.take()).lease, false);
    await batcher.take();
    await batcher.start("stop");
    assert.deepEqual(await batcher.drain(), [["row"]]);
  });

  it("accept the finish of a consumer that has outlived the host, but not one that follows its release", async () => {
    using batcher = await hostedBatcher({ batchSize: 1, maxDeliveries: 1 }, [0, 1]);
    const held = await batcher.take();
    await batcher.start();
    await batcher.call("finish", held.lease);
    const released = await batcher.take();
    await batcher.call("release", released.lease, false);
    await batcher.call("finish", released.lease);
    assert.deepEqual([await batcher.call("failed"), await batcher.drain()], [[], [[1]]]);
  });

  it("leave room for producers when a batch is set aside, and discard only what is named", async () => {
    using batcher = await hostedBatcher({ batchSize: 1, maxDeliveries: 1, maxRows: 2 }, [0, 1]);
    const waiting = batcher.call("add", [2]);
    for (let batch = 0; batch < 2; batch++) await batcher.call("release", (await batcher.take()).lease);
    await waiting;
    const [first, second] = await batcher.call("failed");
    await assert.rejects(batcher.call("discard", [first.id, "other"]), /no batch "other"/);
    assert.equal(await batcher.call("discard", [first.id]), 1);
    await batcher.start();
    assert.deepEqual(await batcher.call("failed"), [second]);
    assert.deepEqual((await batcher.call("peek", 0, 10)).rows, [2]);
  });
});

describe("a batcher's rows", () => {
  it("are not added later for a producer that left while it waited", async () => {
    using batcher = await hostedBatcher({ batchSize: 1, maxRows: 1 }, ["first"]);
    const staying = batcher.call("add", ["stays"]);
    const gone = batcher.connect();
    for (const method of ["add", "add", "done"]) gone.call(method, ["never"]).catch(() => {});
    await batcher.call("failed");
    await gone.close();
    assert.deepEqual(await batcher.drain(), [["first"], ["stays"]]);
    await staying;
    assert.equal(batcher.report.batcher!.done, false);
  });

  it("come out however deep a call allows, and one that cannot be stored fails no other", async () => {
    using batcher = await hostedBatcher({ batchSize: 2 });
    const nested = (levels: number) => range(0, levels).reduce<unknown>((inner) => [inner], 0);
    const adds = [[nested(998)], [nested(1000)], [1]].map((rows) =>
      batcher.call("add", rows).catch(({ code }) => code),
    );
    assert.deepEqual(await Promise.all(adds), [undefined, "NOT_SENDABLE", undefined]);
    assert.equal(JSON.stringify(await batcher.drain()), JSON.stringify([[nested(998), 1]]));
  });

  it("are set aside, without their neighbours, if they cannot be decoded", async () => {
    using batcher = new HostedBatcher({ batchSize: 3 });
    const unreadable = Buffer.from(encodeValue([["add", [null]]], ""));
    unreadable[unreadable.length - 1] = 0xfe;
    const journal = Journal.open(batcher.journal, () => {});
    for (const record of [encodeValue([["add", [0]]], ""), unreadable, encodeValue([["add", [2, 3]], ["done"]], "")])
      journal.append(record);
    journal.close();
    await batcher.start();
    assert.deepEqual(await batcher.drain(), [[0, 2], [3]]);
    await batcher.start();
    const [{ id, rowCount, reason }] = await batcher.call("failed");
    assert.match(reason, /cannot be read.*unknown kind/);
    assert.deepEqual([rowCount, await batcher.call("failedRows", id, 0)], [1, []]);
    await batcher.call("discard");
    await batcher.start();
    assert.deepEqual([batcher.report.batcher!.done, await batcher.call("failed")], [true, []]);
  });

  it("give their room back, even where batches that are set aside lie among them", async () => {
    using batcher = await hostedBatcher({ batchSize: 40, maxDeliveries: 1 });
    for (const start of range(0, 40))
      await batcher.call(
        "add",
        range(start * 100, start * 100 + 100).map((n) => ({ n, KB })),
      );
    for (let batch = await batcher.take(); batch; batch = await batcher.take())
      await batcher.call(batch.rows[0].n % 400 === 0 ? "release" : "finish", batch.lease);
    assert.ok(batcher.diskBytes < 1_800_000, `${batcher.diskBytes} bytes`);
    await batcher.start();
    await batcher.call("requeue");
    assert.deepEqual(
      (await batcher.drain()).flat().map(({ n }) => n),
      range(0, 4000).filter((n) => n % 400 < 40),
    );
    await batcher.clock.advance(2000);
    assert.ok(batcher.diskBytes < 150_000, `${batcher.diskBytes} bytes`);
  });

  for (const shuffleBufferMinSize of [undefined, 20]) {
    it(`are each finished once through random calls and restarts${shuffleBufferMinSize ? ", with a shuffle" : ""}`, async () => {
      using batcher = await hostedBatcher({ batchSize: 4, maxDeliveries: 2, shuffleBufferMinSize });
      const draw = randomDraws(1);
      const owed = new Set<number>();
      let held: { lease: string; rows: { n: number }[] }[] = [];
      let next = 0;
      const settle = (rows: { n: number }[]) => rows.forEach(({ n }) => assert.ok(owed.delete(n), `${n} came twice`));
      for (let step = 0; step < 1000; step++) {
        const choice = draw(100);
        if (choice < 20) {
          const numbers = range(next, (next += 1 + draw(9)));
          numbers.forEach((n) => owed.add(n));
          await batcher.call(
            "add",
            numbers.map((n) => ({ n, padding: KB.repeat(n % 7) })),
          );
        } else if (choice < 56) {
          held.push(...[await batcher.take()].filter(Boolean));
        } else if (choice < 97) {
          const [batch] = held.splice(draw(held.length || 1), 1);
          if (batch) await batcher.call(choice < 85 ? "finish" : "release", batch.lease);
          if (batch && choice < 85) settle(batch.rows);
        } else if (choice < 98) {
          await batcher.call("requeue");
        } else {
          await batcher.clock.advance(2000);
          await batcher.start(choice === 98 ? "kill" : "stop");
          held = [];
        }
      }
      await batcher.start();
      await batcher.call("done");
      await batcher.call("requeue");
      assert.equal(batcher.report.batcher!.rows, owed.size);
      settle((await batcher.drain()).flat());
      assert.equal(owed.size, 0);
    });
  }
});
