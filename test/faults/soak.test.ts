import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";

describe("actors, alarms, a deployment, a batcher, a pipeline and jobs under faults", () => {
  it("lose nothing, hang nobody, leave nothing behind, and end with a true status", async () => {
    const args = [...process.execArgv, join(__dirname, "main.ts"), "--seed", "1", "--faults", "40"];
    const { stdout } = await promisify(execFile)(process.execPath, args);
    assert.match(stdout, /Every kind of fault has struck/);
  }).timeout(300_000);
});
