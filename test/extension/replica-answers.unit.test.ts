import assert from "node:assert/strict";
import { parseReplicas, scalingEdits } from "../../extension/commands/deployments/replica-answers";

describe("a number of replicas", () => {
  it("is a whole number within the runtime's limit", () => {
    for (const text of ["", " ", "0", "-1", "1.5", "1e2", "0x10", "2 3", "1001", "9".repeat(400)]) {
      assert.equal(parseReplicas(text), undefined, text);
    }
    assert.deepEqual([" 3 ", "1000", " Auto"].map(parseReplicas), [3, 1000, "auto"]);
  });

  it("changes the scaling only if it differs, or the class does", () => {
    const autoscaled = { scaling: { maxReplicas: 5 } };
    assert.deepEqual(scalingEdits(undefined, autoscaled, false), {});
    assert.deepEqual(scalingEdits("auto", autoscaled, false), {});
    assert.deepEqual(scalingEdits(1, autoscaled, false), { numReplicas: 1 });
    assert.deepEqual(scalingEdits(undefined, autoscaled, true), { autoscaling: { maxReplicas: 5 } });
    assert.deepEqual(scalingEdits(3, { scaling: 3 }, false), {});
    assert.deepEqual(scalingEdits(3, { scaling: 3 }, true), { numReplicas: 3 });
    assert.deepEqual(scalingEdits("auto", { scaling: 3 }, false), { numReplicas: "auto" });
  });
});
