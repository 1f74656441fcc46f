import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { OWN_MOUNTS } from "../support/processes";

async function losesNothing(script: string) {
  const program = [process.execPath, ...process.execArgv, join(__dirname, script)];
  const { stdout } = await promisify(execFile)("unshare", [...OWN_MOUNTS, ...program]);
  assert.equal(stdout, "Nothing was lost.\n");
}

describe("a full disk", () => {
  it("refuses every kind of change, keeps the old state whole, and takes changes again once there is room", () =>
    losesNothing("full-disk.ts"));

  it("lets a batcher be drained, restarted and deleted, and gets the room of its rows back", () =>
    losesNothing("full-batcher.ts"));
});
