import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { OWN_MOUNTS } from "../support/processes";

describe("a full disk", () => {
  it("refuses every kind of change, keeps the old state whole, and takes changes again once there is room", async () => {
    const program = [process.execPath, ...process.execArgv, join(__dirname, "full-disk.ts")];
    const { stdout } = await promisify(execFile)("unshare", [...OWN_MOUNTS, ...program]);
    assert.equal(stdout, "Nothing was lost.\n");
  });
});
