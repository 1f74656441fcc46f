import assert from "node:assert/strict";
import fc from "fast-check";
import { Batcher, type BatcherInterface, ShufflingBatcher } from "../../runtime/data/batching";
import { ascending, range } from "../support/rows";

const FORMS = {
  rows: { blockOf: (rows: number[]) => Object.freeze(rows), rowsOf: (batch) => batch },
  columns: {
    blockOf: (rows: number[]) => ({
      n: Float64Array.from(rows),
      big: BigInt64Array.from(rows, BigInt),
      text: Object.freeze(rows.map(String)),
    }),
    rowsOf({ n, big, text }) {
      assert.deepEqual(
        [[...big].map(Number), text.map(Number)],
        [[...n], [...n]],
        "The columns of a row must stay together.",
      );
      return [...n];
    },
  },
};

/** Feeds blocks of these sizes, taking batches either as soon as they are ready or only when it has to. */
function feed(batcher: BatcherInterface<any>, sizes: number[], { blockOf, rowsOf }, isEager = true) {
  const batches: number[][] = [];
  let added = 0;
  for (const size of sizes) {
    const block = blockOf(range(added, added + size));
    added += size;
    while (isEager ? batcher.hasBatch() : !batcher.canAdd(block)) batches.push(batcher.nextBatch());
    batcher.add(block);
  }
  batcher.doneAdding();
  while (batcher.hasAny()) batches.push(batcher.nextBatch());
  return { batches: batches.map(rowsOf) as number[][], added };
}

const blockSizes = fc.array(fc.nat(40), { maxLength: 20 });
const batchSizes = fc.integer({ min: 1, max: 25 });

function assertSizes(batches: number[][], batchSize: number) {
  for (const batch of batches.slice(0, -1)) assert.equal(batch.length, batchSize);
  assert.ok(batches.every(({ length }) => length >= 1 && length <= batchSize));
}

for (const [name, form] of Object.entries(FORMS)) {
  describe(`batchers of ${name}`, () => {
    it("give every row once, in order, with only the last batch short", () => {
      fc.assert(
        fc.property(blockSizes, batchSizes, fc.boolean(), (sizes, batchSize, isEager) => {
          const { batches, added } = feed(new Batcher({ batchSize }), sizes, form, isEager);
          assert.deepEqual(batches.flat(), range(0, added));
          assertSizes(batches, batchSize);
        }),
      );
    });

    it("shuffle every row out once, and alike for one seed", () => {
      fc.assert(
        fc.property(
          blockSizes,
          batchSizes,
          fc.nat(60),
          fc.integer(),
          fc.boolean(),
          (sizes, batchSize, shuffleBufferMinSize, shuffleSeed, isEager) => {
            const run = (used = form) =>
              feed(new ShufflingBatcher({ batchSize, shuffleBufferMinSize, shuffleSeed }), sizes, used, isEager);
            const { batches, added } = run();
            assert.deepEqual(ascending(batches.flat()), range(0, added));
            assertSizes(batches, batchSize);
            assert.deepEqual(run(FORMS.rows as never).batches, batches);
          },
        ),
      );
    });
  });
}

describe("Batcher", () => {
  it("gives views within a block, and whole blocks uncopied when it has no size", () => {
    const block = { x: Float32Array.of(1, 2, 3) };
    const batcher = new Batcher<typeof block>({ batchSize: 2 });
    batcher.add(block);
    assert.equal(batcher.nextBatch().x.buffer, block.x.buffer);

    const whole = new Batcher({ batchSize: null });
    const blocks = [[1], [], [2, 3]];
    for (const each of blocks) whole.add(each);
    assert.ok(whole.nextBatch() === blocks[0] && whole.nextBatch() === blocks[2] && !whole.hasAny());
  });

  for (const Class of [Batcher, ShufflingBatcher]) {
    it(`refuses, as a ${Class.name}, bad sizes and blocks, and is unchanged by them`, () => {
      for (const batchSize of [0, -1, 1.5, NaN, undefined, "2"])
        assert.throws(() => new Class({ batchSize } as never), /"batchSize" must be/);
      const batcher = new Class<any>({ batchSize: 5 });
      batcher.add({ a: [1], b: [2] });
      for (const block of [
        [1],
        { a: [1] },
        { a: [1], b: [] },
        { a: [1], c: [2] },
        { a: Int8Array.of(1), b: [2] },
        { a: 1 },
        "ab",
        null,
        new Set(),
      ])
        assert.throws(() => batcher.add(block), { code: "INVALID_ARGUMENT" });
      batcher.add({ b: [2], a: [1] });
      batcher.doneAdding();
      assert.deepEqual(batcher.nextBatch(), { a: [1, 1], b: [2, 2] });
    });
  }
});

describe("ShufflingBatcher", () => {
  const shuffle = (rows: number, options) =>
    feed(
      new ShufflingBatcher({ batchSize: 2, shuffleBufferMinSize: rows, ...options }),
      [rows],
      FORMS.rows,
    ).batches.flat();
  const chiSquared = (counts: number[]) => {
    const expected = counts.reduce((sum, count) => sum + count) / counts.length;
    return counts.reduce((sum, count) => sum + (count - expected) ** 2 / expected, 0);
  };

  it("needs a size, takes 0 for a seed, and is fresh without one", () => {
    assert.throws(() => new ShufflingBatcher({ batchSize: null as never }), /"batchSize"/);
    assert.deepEqual(shuffle(50, { shuffleSeed: 0 }), shuffle(50, { shuffleSeed: 0 }));
    assert.notDeepEqual(shuffle(50, { shuffleSeed: 0 }), shuffle(50, { shuffleSeed: 2 ** 32 }));
    assert.notDeepEqual(shuffle(50, {}), shuffle(50, {}));
  });

  // The seeds are fixed, so these never fail by chance. The bounds are the 0.1% and 99.9% points of the distribution.
  it("makes each of the 120 orders of five rows equally likely", () => {
    const counts = new Map<string, number>();
    for (const shuffleSeed of range(0, 24_000)) {
      const order = shuffle(5, { shuffleSeed }).join();
      counts.set(order, (counts.get(order) ?? 0) + 1);
    }
    const statistic = chiSquared([...counts.values()]);
    assert.ok(counts.size === 120 && statistic > 77 && statistic < 173, `χ² is ${statistic} for ${counts.size} orders`);
  });

  it("draws old and new rows alike while blocks keep coming", () => {
    const batcher = new ShufflingBatcher<number[]>({ batchSize: 1, shuffleBufferMinSize: 49, shuffleSeed: 1 });
    const held = [] as number[];
    const countsByAge = Array<number>(50).fill(0);
    for (const row of range(0, 50_000)) {
      held.push(row);
      batcher.add([row]);
      if (!batcher.hasBatch()) continue;
      const age = held.indexOf(batcher.nextBatch()[0]!);
      held.splice(age, 1);
      countsByAge[age]!++;
    }
    assert.ok(chiSquared(countsByAge) > 24 && chiSquared(countsByAge) < 86, `χ² is ${chiSquared(countsByAge)}`);
  });
});
