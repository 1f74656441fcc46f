import assert from "node:assert/strict";
import { availableParallelism } from "node:os";
import { JobEnvironment, type Troupe } from "troupe";
import { Project } from "../../support/project";
import { CONTRACT_JOBS, executorContract } from "./contract";

for (const name of ["local", "debug"] as const) {
  describe(`the ${name} executor`, () => {
    const subject = {
      project: undefined as never as Project,
      troupe: undefined as never as Troupe,
      executor: () => subject.troupe.executor(name, { cpus: availableParallelism() }),
    };
    before(async () => {
      subject.project = new Project({ "contract.ts": CONTRACT_JOBS });
      subject.troupe = await subject.project.connect();
    });
    after(() => subject.project[Symbol.asyncDispose]());
    executorContract(name, subject);
  });
}

describe("only the debug executor", () => {
  let project: Project;
  let troupe: Troupe;
  before(async () => (troupe = await (project = new Project({ "contract.ts": CONTRACT_JOBS })).connect()));
  after(() => project[Symbol.asyncDispose]());
  const submit = <T>(job: () => T) => troupe.executor("debug", { nonsense: true } as never).submit(job);

  it("is lazy, runs a closure once, and shares values and errors by reference", async () => {
    const shared = { method() {} };
    const error = new Error("original");
    let runs = 0;
    const job = await troupe.executor("debug").submit((value: typeof shared) => (runs++, value), shared);
    assert.deepEqual([job.state, (await job.getInfo()).state, await job.stdout(), runs], ["QUEUED", "QUEUED", null, 0]);
    assert.ok(
      (await job.result()) === shared &&
        (await job.result()) === shared &&
        runs === 1 &&
        job.jobId.startsWith("DEBUG_"),
    );

    const failing = await submit(() => {
      process.env.LEFT_BEHIND = String(++runs);
      throw error;
    });
    assert.ok((await failing.exception()) === error && (await failing.exception()) === error && Number(runs) === 2);
    assert.deepEqual([process.env.LEFT_BEHIND, process.env.TROUPE_DEBUG_JOB_ID], [undefined, undefined]);
    assert.ok((await failing.stderr())!.includes("original") && (await failing.stdout())!.includes("original"));
  });

  it("runs jobs one at a time, and one that another awaits within that one", async () => {
    const events: string[] = [];
    const step = (name: string, inside?: () => Promise<unknown>) =>
      submit(async () => {
        const { jobId } = new JobEnvironment();
        events.push(`${name} begins`);
        await (inside?.() ?? new Promise((resolve) => setImmediate(resolve)));
        events.push(`${name} ends${new JobEnvironment().jobId === jobId ? "" : " as another"}`);
      });
    const inner = await step("inner");
    const jobs = [await step("a", () => inner.result()), await step("b"), inner];
    await Promise.all(jobs.map((job) => job.result()));
    assert.deepEqual(events, ["a begins", "inner begins", "inner ends", "a ends", "b begins", "b ends"]);
    const selfish = await submit(() => selfish.wait());
    await assert.rejects(selfish.result(), { code: "CALL_CYCLE" });
  });

  it("prints to the console as well, keeps its caller's prints out of the log, and serves the command line", async () => {
    project.write({
      "main.ts": `import { connect } from "troupe";
        import { once } from "node:events";
        export async function speak() { console.log("inside"); process.emit("begun"); await once(process, "printed"); }
        const job = await (await connect()).executor("debug").submit("main.ts:speak");
        const printed = once(process, "begun").then(() => { console.log("outside"); process.emit("printed"); });
        await Promise.all([job.wait(), printed]);
        console.log(JSON.stringify(await job.stdout()));`,
    });
    assert.deepEqual((await project.cli("run", "main.ts")).stdout.split("\n").sort(), [
      "",
      '"inside\\n"',
      "inside",
      "outside",
    ]);
    assert.equal(await project.json("job", "run", "contract.ts:talk", "--executor", "debug"), null);
    assert.equal((await project.error("job", "run", "contract.ts:fail", "1", "--executor", "debug")).code, "E_LIMIT");
  });
});
