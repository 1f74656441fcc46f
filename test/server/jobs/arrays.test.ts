import assert from "node:assert/strict";
import { cpSync, readdirSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { Project, REPOSITORY } from "../../support/project";
import { range } from "../../support/rows";
import { GATE } from "../../support/sources";
import { until } from "../../support/wait";

const DIVIDE = `export function divide(a: number, b: number) {
  if (b === 0) throw new RangeError("by zero");
  return a / b;
}`;

describe("job arrays", () => {
  it("run a file of cases, report the failures, and run only those again", async () => {
    await using project = new Project({
      "math.ts": DIVIDE,
      "cases.jsonl": "2\n0\n\n4\n0\n",
      "pairs.jsonl": "[6, 3]\n[1, 2]\n",
    });
    assert.deepEqual(await project.json("job", "run", "math.ts:divide", "--each", "pairs.jsonl"), [2, 0.5]);
    const { stderr, code } = await project.cli("job", "run", "math.ts:divide", "8", "--each", "cases.jsonl");
    assert.equal(code, 1);
    assert.match(
      stderr,
      /job-2_1 \(8, 0\) failed: RangeError: by zero[^]*2 of 4 jobs failed[^]*troupe job retry job-2/,
    );
    assert.match((await project.cli("job", "list")).stdout, /job-2 +FAILED +math\.ts:divide +2 failed, 2 of 4 done\n$/);
    assert.match((await project.cli("job", "list", "job-2")).stdout, /job-2_2 +DONE +8, 4 +\d.* → 2\n/);
    assert.match(
      (await project.cli("job", "report", "job-2")).stdout,
      /^job-2_1 .*\nRangeError: by zero\n\nArguments\n +a = 8\n +b = 0\n[^]*> 2 \| +if \(b === 0\)/,
    );

    project.write({ "math.ts": DIVIDE.replace('throw new RangeError("by zero")', "return -1") });
    assert.match((await project.error("job", "rerun", "job-2", "--failed", "--frozen")).message, /2 of 2 jobs failed/);
    assert.deepEqual(await project.json("job", "rerun", "job-2", "--failed", "--detach"), {
      id: "job-4",
      jobs: ["job-4_1", "job-4_3"],
    });
    assert.deepEqual(
      [await project.json("job", "result", "job-4"), await project.json("job", "rerun", "job-2_0")],
      [[-1, -1], 4],
    );
    assert.match((await project.error("job", "rerun", "job-1", "--failed")).message, /Nothing of job-1 has failed/);
  });

  it("stay within the CPUs, outlast a crash, and are cancelled and deleted whole", async () => {
    await using project = new Project({ "gate.ts": GATE });
    const troupe = await project.connect();
    const cpus = availableParallelism();
    const states = async () => (await troupe.jobs.list()).map(({ state }) => state);
    const [first] = await troupe.executor().mapArray(
      "gate.ts:gate",
      range(0, cpus + 30).map((n) => project.path(`${n}`)),
    );
    await until(() => project.has("0.reached"));
    await project.killRuntime();
    project.write({ "0.open": "" });
    await until(async () => (await states())[0] === "QUEUED" || (await first!.done()));
    assert.equal((await states()).filter((state) => state === "RUNNING").length, cpus);
    await assert.rejects(troupe.jobs.get("job-1"), /job-1 is an array\. Name one of its jobs, such as job-1_0/);
    await assert.rejects(troupe.jobs.delete("job-1"), /Cancel it first/);

    await troupe.jobs.cancel("job-1");
    await project.killRuntime();
    assert.ok((await states()).slice(1).every((state) => state === "CANCELLED"));
    await troupe.jobs.delete("job-1");
    await project.json("stop");
    assert.deepEqual([await states(), readdirSync(project.path(".troupe", "jobs"))], [[], []]);
    assert.equal((await troupe.executor().submit("gate.ts:gate", project.path("0"))).jobId, "job-2");
  });

  it("are stored whole or not at all, with the arguments as they were", async () => {
    await using project = new Project({ "echo.ts": "export default (value) => value;" });
    const troupe = await project.connect();
    await assert.rejects(troupe.executor().submitArray(["echo.ts", "missing.ts"]), { code: "FILE_NOT_FOUND" });
    await assert.rejects(
      troupe.executor().submit(() => 1),
      { code: "UNKNOWN_ORIGIN" },
    );
    await assert.rejects(
      troupe.executor("local", { timeout: 1 } as never).submit("echo.ts"),
      /did you mean "timeoutMin"/,
    );
    assert.deepEqual(await troupe.jobs.list(), []);
    const executor = troupe.executor();
    const value = { n: 1 };
    const jobs = await executor.batch(() => {
      const first = executor.submit("echo.ts", value);
      value.n++;
      return Promise.all([first, executor.submit("echo.ts", value)]);
    });
    assert.deepEqual(await Promise.all(jobs.map((job) => job.result())), [{ n: 1 }, { n: 2 }]);
  });

  it("are not made, and leave no folder, if their caller goes while they are stored", async () => {
    await using project = new Project({ "echo.ts": "export default () => 1;", "cases.jsonl": "1\n".repeat(20_000) });
    const caller = project.startCli(["job", "run", "echo.ts", "--each", "cases.jsonl", "--detach"]);
    await until(() => project.has(".troupe/jobs/job-1_1"));
    caller.child.kill("SIGKILL");
    await until(() => readdirSync(project.path(".troupe", "jobs")).length === 0);
    assert.deepEqual(await project.json("job", "list"), []);
  });

  it("have an example, in which one case diverges", async () => {
    await using project = new Project();
    cpSync(join(REPOSITORY, "examples", "sweep"), project.root, {
      recursive: true,
      filter: (path) => !path.includes(".troupe"),
    });
    const { stdout, stderr } = await project.cli("run", "main.ts");
    assert.match(stdout, /job-1_\d+ failed with[^]*loss = Infinity[^]*The best of 7 is/, stderr);
  });
});

describe("pruning jobs", () => {
  it("follows the rule in troupe.json", async () => {
    await using project = new Project({
      "one.ts": "export default () => 1;",
      "troupe.json": '{ "jobs": { "keepLatest": 1 } }',
    });
    for (let run = 0; run < 2; run++) await project.json("job", "run", "one.ts");
    await project.json("stop");
    await until(async () => (await project.json("job", "list")).length === 1 && !project.has(".troupe/jobs/job-1"));
  });
});
