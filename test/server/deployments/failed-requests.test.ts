import assert from "node:assert/strict";
import { Project } from "../../support/project";
import { until } from "../../support/wait";

const SOURCE = `export class Service {
  fetch() {
    setTimeout(() => process.kill(process.pid, "SIGKILL"), 100);
    return new Response("busy", { status: 503 });
  }
}`;

describe("a failed request", () => {
  it("is kept with its status, although its replica dies a moment later", async () => {
    await using project = new Project({ "service.ts": SOURCE });
    const troupe = await project.connect();
    await troupe.deployments.deploy("service.ts:Service");
    const application = async () => (await troupe.status()).applications[0]!;
    assert.equal((await fetch((await application()).url)).status, 503);
    await until(async () => (await application()).deployments[0]!.restarts === 1);
    const { failedRequests, metrics } = (await application()).deployments[0]!;
    assert.match(failedRequests[0]!.message, /^Status 503/);
    assert.equal(metrics.errors, 1);
  });
});
