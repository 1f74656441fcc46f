import assert from "node:assert/strict";
import { Project } from "../../support/project";
import { until } from "../../support/wait";

const WORK = `import { readFileSync } from "node:fs";
export function look() {
  console.log("out");
  console.error("err");
  return { pid: process.pid, input: readFileSync(0, "utf8"), args: process.argv.slice(2), zone: new Date(0).getHours() };
}`;

describe("the runner that waits for the next job", () => {
  it("takes a job with the same environment as any other runner would, and no job with another", async () => {
    await using project = new Project({ "work.ts": WORK });
    const run = async (TZ: string) => {
      const { stdout, stderr } = await project.startCli(["--json", "job", "run", "work.ts:look"], { env: { TZ } })
        .ended;
      const { pid, ...seen } = JSON.parse(stdout);
      return { pid, seen, logs: stderr.match(/^(out|err)$/gm) };
    };
    const spare = () => until(() => project.processes().find(({ command }) => command.includes("--spare"))?.pid);

    const first = await run("UTC");
    const waiting = await spare();
    assert.deepEqual(await run("UTC"), { ...first, pid: waiting });

    const unsuited = await spare();
    const { pid, seen } = await run("Asia/Tokyo");
    assert.deepEqual([pid === unsuited, seen.zone], [false, 9]);
  });
});
