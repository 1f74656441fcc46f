import assert from "node:assert/strict";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { availableParallelism } from "node:os";
import { FailedJobError, FailedSubmissionError, type Troupe, UncompletedJobError } from "troupe";
import { isAlive } from "../../support/processes";
import { Project, REPOSITORY } from "../../support/project";
import { GATE } from "../../support/sources";
import { failureOf, until } from "../../support/wait";

const JOBS = `export async function fail(limit: number) {
  await null;
  throw Object.assign(new RangeError("over " + limit), { code: "E_LIMIT" });
}
import { spawn } from "node:child_process";
${GATE}
export function echo(value: unknown) { console.log("out"); console.error("err"); return value; }
export function surroundings() { return [process.cwd(), process.env.TOKEN, process.env.ELECTRON_RUN_AS_NODE ?? null]; }
export async function gated(name: string) { await gate(name); return name; }
export function exit() { console.log("last words"); process.exit(3); }
export function never() { return new Promise(() => {}); }
export function late() { setTimeout(() => { throw new Error("from a timer"); }); return gate("never"); }
export function oddStack() { throw new Error("child failed:\\n    at main (file://server/share/tool.mjs:3:9)"); }
export async function poller() {
  const child = await (await require("troupe").connect()).executor().submit(echo, "child");
  while (!(await child.done())) await new Promise((resolve) => setTimeout(resolve, 20));
  return child.result();
}
export async function parent() { return (await (await require("troupe").connect()).executor().submit(echo, "child")).result(); }
export function unsendable() { return { f() {} }; }
export function stubborn() { process.on("SIGINT", () => {}); console.log(spawn("sleep", ["600"]).pid); return gate("never"); }`;

describe("jobs", () => {
  let project: Project;
  let troupe: Troupe;
  before(async () => {
    project = new Project({ "jobs.ts": JOBS, "elsewhere/.keep": "" });
    troupe = await project.connect();
  });
  after(() => project[Symbol.asyncDispose]());

  const submit = (name: string, ...args: unknown[]) => troupe.executor("local").submit(`jobs.ts:${name}`, ...args);
  // Such a job takes the whole machine, so the next one has to queue.
  const submitWide = (gate: string) =>
    troupe.executor("local", { cpus: availableParallelism() }).submit("jobs.ts:gated", `${project.root}/${gate}`);

  it("give their result, state and both logs, and can be found again by id", async () => {
    const value = { when: new Date(0), sizes: new Map([["a", 1n]]) };
    const job = await troupe.jobs.get((await submit("echo", value)).jobId);
    assert.deepEqual(await job.result(), value);
    assert.deepEqual(
      [job.state, await job.done(), await job.exception(), await job.stdout(), await job.stderr()],
      ["DONE", true, null, "out\n", "err\n"],
    );
  });

  it("fail with the error that they threw, and its line", async () => {
    const job = await submit("fail", 3);
    await job.wait();
    const error = await failureOf(job.result());
    assert.ok(error instanceof FailedJobError && error instanceof UncompletedJobError);
    assert.match(error.message, /RangeError: over 3 \(jobs\.ts:3:23\)/);
    assert.deepEqual([job.state, (error.cause as any).code], ["FAILED", "E_LIMIT"]);
  });

  const endings = {
    exit: ["JOB_UNCOMPLETED", /exited with code 3[^]*last words/],
    never: ["JOB_FAILED", /promise that nothing is left to settle/],
    oddStack: ["JOB_FAILED", /child failed/],
    unsendable: ["JOB_FAILED", /\.f is a function/],
  } as const;
  for (const [name, [code, message]] of Object.entries(endings)) {
    it(`explain the ending of "${name}"`, async () => assert.rejects((await submit(name)).result(), { code, message }));
  }

  it("fail on an error thrown outside their own promise", async () => {
    assert.match((await project.error("job", "run", "jobs.ts:late")).message, /from a timer/);
  });

  it("run in the submitter's folder and environment, which stays out of the state file", async () => {
    const options = { cwd: project.path("elsewhere"), env: { TOKEN: "hunter2", ELECTRON_RUN_AS_NODE: "1" } };
    const { stdout } = await project.startCli(["job", "run", "../jobs.ts:surroundings", "--json"], options).ended;
    assert.deepEqual(JSON.parse(stdout), [project.path("elsewhere"), "hunter2", null]);
    assert.ok(!project.read(".troupe/jobs.journal").includes("hunter2"));
  });

  it("are cancelled together with their children, even if they ignore the signal", async () => {
    const { id } = await project.json("job", "run", "jobs.ts:stubborn", "--detach");
    const job = await troupe.jobs.get(id);
    const child = Number(await until(() => job.stdout()));
    await job.cancel();
    assert.equal(job.state, "CANCELLED");
    await until(() => !isAlive(child));
    await assert.rejects(
      job.result(),
      (error) => error instanceof UncompletedJobError && !(error instanceof FailedJobError),
    );
  });

  it("queue for CPUs, and run the code as it was when they were submitted", async () => {
    const blocker = await submitWide("wide");
    project.write({ "word.ts": 'export default () => "submitted";' });
    const queued = await troupe.executor().submit("word.ts");
    const cancelled = await troupe.executor().submit("word.ts");
    project.write({ "word.ts": 'export default () => "edited";' });
    await cancelled.cancel();
    assert.deepEqual(
      [(await queued.getInfo()).state, await queued.stdout(), cancelled.state],
      ["QUEUED", null, "CANCELLED"],
    );
    project.write({ "wide.open": "" });
    await blocker.wait();
    assert.equal(await queued.result(), "submitted");
  });

  it("lend their CPUs to the jobs that they wait for", async () => {
    const executor = troupe.executor("local", { cpus: availableParallelism() });
    for (const name of ["parent", "poller"])
      assert.equal(await (await executor.submit(`jobs.ts:${name}`)).result(), "child");
  });

  it("are refused at once if they could never fit", async () => {
    await assert.rejects(troupe.executor("local", { cpus: 100_000 }).submit("jobs.ts:echo"), FailedSubmissionError);
  });

  it("survive a crash of the runtime, running or queued, and a waiting caller gets the result", async () => {
    const running = await submitWide("crash");
    const results = Promise.all([running.result(), (await submit("echo", "queued")).result()]);
    const first = Number(await project.untilWritten("crash.reached"));
    await project.killRuntime();
    await until(() => !isAlive(first));
    project.write({ "crash.open": "" });
    assert.deepEqual(await results, [`${project.root}/crash`, "queued"]);
    assert.match((await running.stderr())!, /pre-empted, and runs again from the start/);
  });

  it("can be run from their folder alone, with no runtime", async () => {
    const job = await submit("echo", "again");
    await job.wait();
    const result = readFileSync(job.paths.result);
    await project.json("stop");
    rmSync(job.paths.result);
    assert.equal((await project.startNode([`${REPOSITORY}/dist/job.js`, job.paths.folder]).ended).code, 0);
    assert.deepEqual(
      [readFileSync(job.paths.result), existsSync(project.path(".troupe/runtime.json"))],
      [result, false],
    );
  });
});
