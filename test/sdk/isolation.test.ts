import assert from "node:assert/strict";
import { mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { Project, REPOSITORY } from "../support/project";
import { until } from "../support/wait";

const SDK = JSON.stringify(join(REPOSITORY, "dist", "index.js"));

const PROGRAM = `const { connect } = require(${SDK});
delete require.cache[${SDK}];
const otherCopy = require(${SDK});
const codeOf = (promise) => promise.then(() => "connected", (error) => error.code);
const pidOf = async (troupe) => (await troupe.status()).runtime.pid;
const options = { temporary: true, asDefault: true };

async function main() {
  const opening = connect(options);
  const second = await codeOf(otherCopy.connect(options));
  const troupe = await opening;
  const cached = await otherCopy.connect();
  const named = await connect({ workspace: "." });
  const runtimes = new Set(await Promise.all([troupe, cached, named].map(pidOf))).size;
  await troupe.close();
  const late = [await codeOf(connect()), await codeOf(otherCopy.connect()), await codeOf(cached.status())];
  const notTemporary = await codeOf(connect({ asDefault: true }));

  await connect(options);
  console.log(JSON.stringify({ second, runtimes, late, notTemporary, isBack: (await pidOf(cached)) > 0 }));
  process.kill(process.pid, "SIGKILL");
}
main();`;

describe("a temporary runtime that is the default", () => {
  it("gets every connection, refuses late ones, and leaves nothing behind even after a kill", async () => {
    await using project = new Project({ "main.cjs": PROGRAM });
    const temporary = project.path("..", "tmp");
    mkdirSync(temporary);
    const { stdout, stderr } = await project.startNode(["main.cjs"], { env: { TMPDIR: temporary } }).ended;
    assert.equal(stderr, "");
    assert.deepEqual(JSON.parse(stdout), {
      second: "INVALID_ARGUMENT",
      runtimes: 1,
      late: ["CLOSED", "CLOSED", "CLOSED"],
      notTemporary: "INVALID_ARGUMENT",
      isBack: true,
    });
    await until(() => project.processes().length === 0);
    const left = readdirSync(temporary).filter((name) => name.startsWith("troupe-temporary"));
    assert.deepEqual([project.has(".troupe"), left], [false, []]);
  });
});
