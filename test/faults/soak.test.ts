import assert from "node:assert/strict";
import { soak } from "./soak";

describe("actors, a deployment, a batcher, a pipeline and jobs under faults", () => {
  it("lose nothing, hang nobody, leave nothing behind, and end with a true status", async () => {
    const { faults } = await soak(1, 40);
    assert.equal(Object.keys(faults).length, 8, "This seed no longer gives every kind of fault.");
  }).timeout(300_000);
});
