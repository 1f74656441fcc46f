import assert from "node:assert/strict";
import { Project } from "../../support/project";
import { failureOf } from "../../support/wait";

const FLAKY = `import { appendFileSync, readFileSync } from "node:fs";
export class Flaky {
  constructor() {
    appendFileSync("tries", "x");
    if (readFileSync("tries", "utf8").length < 4) throw new Error("not yet");
  }
  ping() { return "pong"; }
}`;

describe("maxConstructorRetryCount", () => {
  it("is how many starts may fail before a deploy does, counted anew for each deploy", async () => {
    await using project = new Project({ "flaky.ts": FLAKY });
    const troupe = await project.connect();
    const deploy = () => troupe.deployments.deploy("flaky.ts:Flaky", { maxConstructorRetryCount: 2 });

    const error = await failureOf(deploy());
    assert.equal(error.code, "DEPLOY_FAILED");
    assert.match(error.message, /not yet[^]*Gave up after 2 tries/);
    assert.equal(project.read("tries"), "xx");

    const flaky = await deploy();
    assert.equal(await flaky.ping(), "pong");
    assert.equal(project.read("tries"), "xxxx");
  });
});
