import assert from "node:assert/strict";
import { isRunning } from "../../../runtime/base/is-running";
import { isAlive } from "../../support/processes";
import { Project } from "../../support/project";
import { COUNTER } from "../../support/sources";
import { until } from "../../support/wait";

describe("a shutdown of the machine", () => {
  it("is no crash for an actor on a local cluster, whose worker gets the signal first", async () => {
    const config = JSON.stringify({ clusters: { here: { type: "local" } } });
    await using project = new Project({ "counter.ts": COUNTER, "troupe.json": config });
    const troupe = await project.connect();
    const hits = await troupe.actors.spawn("counter.ts:Counter", { name: "hits", cluster: "here" });
    const workerPid = await hits.pid!();
    const runtimePid = project.runtime.pid;
    process.kill(workerPid, "SIGTERM");
    // The second signal has to follow within half a second, which leaves no time to run `ps`.
    await until(() => !isRunning(workerPid));
    process.kill(runtimePid, "SIGTERM");
    await until(() => !isAlive(runtimePid));
    assert.equal(await hits.add!(1), 1);
  });
});
