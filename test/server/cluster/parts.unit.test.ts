import assert from "node:assert/strict";
import { planAllocations } from "../../../runtime/server/cluster/allocation-plan";
import { readNodes, readQueue } from "../../../runtime/server/cluster/providers/slurm-output";

describe("the plan of allocations", () => {
  const small = { CPU: 2 };
  const large = { CPU: 8 };
  const gpu = { CPU: 2, GPU: 1 };
  const plan = (input: object) =>
    planAllocations({
      allocations: [],
      stageNeeds: [],
      waiting: [],
      demand: [],
      shapes: [gpu, large, small],
      max: 4,
      ...input,
    });
  const existing = (id: string, isEmpty: boolean, free = small) => ({ id, shape: small, free, isEmpty });

  it("packs demand into the smallest shapes that hold it, up to the maximum", () => {
    assert.deepEqual(plan({ demand: [{ CPU: 1 }, { CPU: 1 }, { CPU: 1 }] }).launch, [small, small]);
    assert.deepEqual(plan({ demand: [{ CPU: 1 }, { CPU: 5 }, { GPU: 1 }, { CPU: 99 }] }).launch, [gpu, large]);
    assert.equal(plan({ demand: Array(50).fill(small) }).launch.length, 4);
    assert.deepEqual(plan({ shapes: undefined, waiting: [{ CPU: 0.5, GPU: 0 }, { GPU: 2 }] }).launch, [
      { CPU: 1 },
      { CPU: 1, GPU: 2 },
    ]);
  });

  it("keeps an allocation for each stage of a pipeline", () => {
    assert.deepEqual(plan({ stageNeeds: [{ CPU: 1 }, { GPU: 1 }], waiting: [{ CPU: 1 }], max: 1 }).launch, [gpu]);
  });

  it("counts what there is, and spares only what is empty and not asked for", () => {
    const allocations = [existing("idle", true), existing("busy", false, { CPU: 0 })];
    assert.deepEqual(plan({ allocations, demand: [small] }), { launch: [], spare: ["idle"] });
    assert.deepEqual(plan({ allocations, demand: [small], waiting: [{ CPU: 1 }] }), { launch: [], spare: [] });
    assert.deepEqual(plan({ allocations, waiting: [small, small] }), { launch: [small], spare: [] });
  });
});

describe("what Slurm prints", () => {
  it("expands ranges of pending jobs, and takes no unknown state for an end", () => {
    const rows = readQueue(
      "6_[0-1,4-8:2%2]|PENDING|0|JobArrayTaskLimit|\n7|SOMETHING_NEW|0|None|\n8|NODE_FAIL|1|NodeDown|\n",
    );
    assert.deepEqual(
      rows.map(({ id, phase }) => `${id} ${phase}`),
      [...[0, 1, 4, 6, 8].map((index) => `6_${index} pending`), "7 running", "8 lost"],
    );
  });

  it("reads a node's GPUs and partitions", () => {
    const row = (partition: string) =>
      `n1|${partition}|mixed|2/6/0/8|1024|512|gpu:a100:4(S:0-1),gpu:2|gpu:a100:1(IDX:0,2)|\n`;
    const [{ total, used, partitions }] = readNodes(row("a") + row("b")) as any;
    assert.deepEqual(
      [total, used, partitions],
      [{ CPU: 8, GPU: 6, memory: 2 ** 30 }, { CPU: 2, GPU: 1, memory: 2 ** 29 }, ["a", "b"]],
    );
  });
});
