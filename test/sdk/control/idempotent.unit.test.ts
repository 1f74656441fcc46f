import assert from "node:assert/strict";
import { controlMethods } from "../../../runtime/contracts/control";

describe("the control methods", () => {
  // Add a method here only if carrying it out twice is harmless.
  it("are idempotent only where that has been decided", () => {
    const idempotent = Object.entries(controlMethods).filter(([, method]) => method.idempotent);
    assert.deepEqual(idempotent.map(([name]) => name).sort(), [
      "actors.family",
      "actors.fate",
      "actors.get",
      "actors.list",
      "actors.locate",
      "batchers.get",
      "batchers.list",
      "cluster.cancel",
      "cluster.get",
      "cluster.list",
      "dashboard.get",
      "deployments.find",
      "deployments.routes",
      "deployments.settled",
      "deployments.status",
      "jobs.cancel",
      "jobs.get",
      "jobs.list",
      "jobs.poll",
      "jobs.wait",
      "logs.find",
      "pipelines.cancel",
      "pipelines.report",
      "pool.freeze",
      "pool.lease",
      "status.get",
      "status.subscribe",
    ]);
  });
});
