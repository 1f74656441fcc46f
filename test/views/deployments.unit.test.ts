import assert from "node:assert/strict";
import type { DeploymentStatus, DeploymentSummary } from "../../runtime/contracts/deployments/status";
import { describeReplicas, replicaNotes } from "../../runtime/views/deployments";

/** Each word of `replicas` is a replica's state and version, as in "RUNNING:old". */
function summary(status: DeploymentStatus, targetReplicas: number, replicas: string, more = {}) {
  const infos = replicas
    .split(" ")
    .map((word) => ({ state: word.split(":")[0], version: word.split(":")[1] ?? "new" }));
  return { status, targetReplicas, version: "new", replicas: infos, ...more } as DeploymentSummary;
}

describe("the words on a deployment's replicas", () => {
  function check(expected: string, ...facts: Parameters<typeof summary>) {
    it(`read "${expected}"`, () => assert.equal(replicaNotes(summary(...facts)), expected));
  }
  check("2 replicas", "HEALTHY", 2, "RUNNING RUNNING");
  check("1 replica, autoscaled", "HEALTHY", 1, "RUNNING", { isAutoscaled: true });
  check("0 of 2 serving", "UPDATING", 2, "STARTING STARTING");
  check("1 of 2 serving", "UNHEALTHY", 2, "RUNNING STARTING");
  check("2 serving, 1 of 2 updated", "UPDATING", 2, "STOPPING:old RUNNING:old RUNNING STARTING");
  check("1 serving, scaling up to 2", "UPSCALING", 2, "RUNNING STARTING");
  check("1 serving, scaling down to 1", "DOWNSCALING", 1, "RUNNING STOPPING");
  // New arguments take new replicas, and leave the version as it is.
  check("1 serving, 0 of 1 updated", "UPDATING", 1, "RUNNING STARTING", { updatedReplicas: 0 });

  it("say in a status message first how many serve", () => {
    const counts = { status: "UPDATING", wanted: 3, serving: 3, updated: 1, stopping: 1 } as const;
    assert.equal(describeReplicas(counts), "3 replicas serving, 1 of 3 updated, 1 stopping.");
    assert.equal(
      describeReplicas({ status: "UPSCALING", wanted: 5, serving: 2, updated: 2, stopping: 0 }),
      "2 replicas serving, scaling up to 5.",
    );
  });
});
