import assert from "node:assert/strict";
import { capped, type Operator } from "../../runtime/data/autoscaling/autoscaling";
import { createClusterAutoscaler } from "../../runtime/data/autoscaling/create-autoscaler";
import { TaskRequests } from "../../runtime/server/cluster/task-requests";

/** An autoscaler on a clock that the test sets, with what it has asked for. */
function autoscaler(version: string | undefined, given: object = {}) {
  const sent: any[] = [];
  const manager: any = {
    clockS: 0,
    operators: [] as Operator[],
    limits: {},
    usage: {},
    budget: {},
    view: {
      nodes: [],
      shapes: [],
      total: { CPU: 8 },
      allocated: [{ CPU: 2 }, { CPU: 1, GPU: 1 }],
      privileged: {},
      settings: {},
    },
    nowS: () => manager.clockS,
    requestResources: (request) => sent.push(request),
    cancelRequest: (id) => sent.push(`cancel ${id}`),
    requestTasks: (id, bundles) => sent.push([id, bundles]),
    ...given,
  };
  if (version !== undefined) process.env.TROUPE_CLUSTER_AUTOSCALER = version;
  try {
    const made = createClusterAutoscaler({ operators: () => manager.operators }, manager, { executionId: "run" });
    const at = (clockS: number, changes = {}) => {
      Object.assign(manager, { clockS }, changes);
      made.tryTriggerScaling();
      return sent.splice(0);
    };
    return { made, manager, sent, at };
  } finally {
    delete process.env.TROUPE_CLUSTER_AUTOSCALER;
  }
}

describe("cluster autoscalers", () => {
  it("are V1 unless the variable says exactly V2", () => {
    assert.deepEqual(
      [undefined, "V1", "V2"].map((version) => autoscaler(version).made.getTotalResources()),
      [{ CPU: 8 }, { CPU: 8 }, { CPU: 3, GPU: 1 }],
    );
    for (const value of ["", "v2", "V3"])
      assert.throws(() => autoscaler(value), {
        message: new RegExp(`TROUPE_CLUSTER_AUTOSCALER is "${value}".*V1 or V2`),
      });
  });

  it("keep all that is active, and of the rest the smallest that the limits allow", () => {
    const pending = [{ CPU: 4 }, { CPU: 1, GPU: 1 }, { CPU: 2 }, { CPU: 1 }];
    assert.deepEqual(capped([{ CPU: 9 }], pending, {}), [{ CPU: 9 }, ...pending]);
    assert.deepEqual(capped([{ CPU: 9 }], pending, { CPU: 4 }), [{ CPU: 9 }]);
    assert.deepEqual(capped([{ CPU: 1, GPU: 1 }], pending, { CPU: 5, GPU: 1 }), [
      { CPU: 1, GPU: 1 },
      { CPU: 1 },
      { CPU: 2 },
    ]);
  });

  describe("V1", () => {
    const stalled = { running: 2, hasQueuedInput: true, canRun: false, taskNeeds: { CPU: 0.5, GPU: 0 } };

    it("asks for one more task only when stalled, at most every 20 s, and for nothing at the end", () => {
      const { made, sent, at } = autoscaler("V1");
      assert.deepEqual(at(0, { operators: [{ ...stalled, hasQueuedInput: false }] }), []);
      assert.deepEqual(at(1, { operators: [stalled, { ...stalled, canRun: true }] }), []);
      const operators = [stalled, { ...stalled, running: 1, hasQueuedInput: false, taskNeeds: { GPU: 1 } }];
      const request = ["run", [{ CPU: 1 }, { CPU: 1 }, { GPU: 1 }, { CPU: 1 }]];
      assert.deepEqual([at(2, { operators }), at(21.9), at(22)], [[request], [], [request]]);
      made.onExecutorShutdown();
      assert.deepEqual(sent, [["run", []]]);
    });

    it("has its requests joined, padded past the cluster's CPUs, and dropped after a minute", () => {
      let nowS = 0;
      const requests = new TaskRequests(() => nowS);
      requests.set("a", [{ CPU: 2 }, { CPU: 2 }]);
      nowS = 30;
      requests.set("b", [{ CPU: 2 }]);
      assert.deepEqual([requests.demand(8).length, requests.demand(5).length], [3 + 4, 3]);
      nowS = 61;
      assert.deepEqual(requests.demand(1), [{ CPU: 2 }]);
    });
  });

  describe("V2", () => {
    const node = { CPU: 4, GPU: 0, memory: 0 };
    const request = (resources: object[]) => [
      { requesterId: "data-run", resources, expireAfterS: 180, requestRemaining: true },
    ];
    const twoNodes = (limits = {}) => {
      const subject = autoscaler("V2", { limits, budget: { CPU: 8 } });
      subject.manager.view.nodes = [{ CPU: 4 }, { CPU: 4.5 }];
      assert.deepEqual(subject.sent.splice(0), request([]));
      return subject;
    };

    it("asks for one more node of each shape at 75%, within its limits", () => {
      const { at, manager } = twoNodes();
      assert.deepEqual([at(9, { usage: { CPU: 6 } }), at(10)], [[], request([node, node, node])]);
      manager.view.shapes = [{ CPU: 4 }, { CPU: 8, GPU: 1 }];
      assert.deepEqual(at(20), request([node, node, node, { CPU: 8, GPU: 1, memory: 0 }]));
      assert.deepEqual(twoNodes({ CPU: 10 }).at(10, { usage: { CPU: 6 } }), request([node, node]));
    });

    it("goes by the mean of its window, renews with nothing below the threshold, and cancels at the end", () => {
      const { at, made, sent } = twoNodes();
      at(5, { usage: { CPU: 0 } });
      assert.deepEqual(at(10, { usage: { CPU: 8 } }), request([]));
      assert.deepEqual(at(20), request([node, node, node]));
      made.onExecutorShutdown();
      assert.deepEqual(sent, ["cancel data-run"]);
    });
  });
});
