import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import type { Troupe } from "troupe";
import { Project } from "../../support/project";
import { GATE } from "../../support/sources";
import { failureOf, until } from "../../support/wait";

const jobs = (broken: number) => `import { JobEnvironment, step } from "troupe";
${GATE}
export function square(n: number) { if (n === ${broken}) throw new Error("no " + n); return n * n; }
export const sum = (numbers: number[]) => numbers.reduce((a, b) => a + b);
export const echo = (value: unknown) => value;
export async function gated(name: string) {
  const attempt = await step("before", () => new JobEnvironment().attempt);
  await step("gate", () => gate(name));
  return "prepared in " + attempt;
}
export function throws(hints: object) { throw Object.assign(new Error("refused"), hints); }
export function crashOnce() {
  const job = new JobEnvironment();
  job.logMetrics({ ["of" + job.attempt]: 1 });
  if (job.attempt === 1) process.kill(process.pid, "SIGKILL");
  return "alive";
}
export const link = () => "https://example.test/" + process.env.API_KEY;
export function leak() { const host = process.env.WAREHOUSE; throw new Error("cannot reach " + host); }`;

describe("jobs that are retried, or wait for each other", () => {
  let project: Project;
  let troupe: Troupe;
  before(async () => {
    project = new Project({ "jobs.ts": jobs(2) });
    troupe = await project.connect();
  });
  after(() => project[Symbol.asyncDispose]());

  const submit = (options: object, name: string, ...args: unknown[]) =>
    troupe.executor("local", options).submit(`jobs.ts:${name}`, ...args);
  const infoOf = async (id: string) => (await troupe.jobs.get(id)).getInfo();

  it("retries only an array's failures, and with them the jobs that had failed for lack of those", async () => {
    const squares = await troupe.executor().mapArray("jobs.ts:square", [1, 2]);
    const arrayId = squares[0]!.jobId.replace(/_0$/, "");
    const total = await submit({}, "sum", squares);
    const last = await submit({}, "echo", total);
    project.write({ "gone.ts": "export default () => 1;" });
    const orphan = await troupe.executor("local", { after: arrayId }).submit("gone.ts");
    rmSync(project.path("gone.ts"));
    assert.match((await failureOf(last.result())).message, new RegExp(`it depends on ${arrayId}_1`));
    await squares[0]!.wait();

    project.write({ "jobs.ts": "export function square( {" });
    await assert.rejects(troupe.jobs.retry(arrayId), /jobs\.ts/);
    assert.deepEqual([(await infoOf(`${arrayId}_1`)).state, (await infoOf(`${arrayId}_1`)).attempt], ["FAILED", 1]);

    project.write({ "jobs.ts": jobs(-1) });
    const retried = await troupe.jobs.retry(arrayId);
    assert.deepEqual(
      retried.map(({ jobId }) => jobId),
      [`${arrayId}_1`],
    );
    assert.equal(await (await troupe.jobs.get(last.jobId)).result(), 5);
    assert.equal((await infoOf(last.jobId)).attempt, 1);
    assert.match((await infoOf(orphan.jobId)).message, /could not be queued again .* no file gone\.ts/);
    await assert.rejects(troupe.jobs.retry(arrayId), /nothing to retry/);

    // The members shared one bundle, and the member that was done must still have the code that it ran.
    assert.match(project.read(`.troupe/jobs/${arrayId}_0/bundle.mjs`), /n === 2/);
    await troupe.jobs.delete(arrayId);
    assert.equal(await (await troupe.jobs.rerun(total.jobId))[0]!.result(), 5);
  });

  it("retries a crash, but not an error that is not retryable", async () => {
    const options = { retries: 3, backoff: { initialS: 0 } };
    const crashing = await submit(options, "crashOnce");
    const refused = await submit(options, "throws", { retryable: false });
    await crashing.wait();
    assert.deepEqual(await troupe.jobs.table(crashing.jobId), [
      { id: crashing.jobId, state: "DONE", result: "alive", of2: 1 },
    ]);
    assert.match((await crashing.report({ attempt: 1 }))!.error.message, /SIGKILL/);
    await refused.wait();
    assert.equal((await refused.getInfo()).attempt, 1);
  });

  it("keeps steps, a wait after a failure and a wait for a job through a crash of the runtime", async () => {
    const waiting = await submit({ retries: 1 }, "throws", { retryAfterS: 3600 });
    const dependent = await submit({ after: waiting }, "echo", 1);
    const first = await submit({}, "gated", project.path("first"));
    const second = await submit({}, "echo", first);
    await until(async () => (await waiting.getInfo()).attempt === 2);
    const steps = async () => (await first.getInfo()).steps?.latest.map(({ state }) => state).join();
    await until(async () => (await steps()) === "DONE,RUNNING");
    await project.killRuntime();

    project.write({ "first.open": "" });
    assert.equal(await second.result(), "prepared in 1");
    const [backoff, held] = [await infoOf(waiting.jobId), await infoOf(dependent.jobId)];
    assert.match(backoff.message, /^To be retried after a wait of 1 h 0 min\. Attempt 1 failed: Error: refused/);
    assert.deepEqual(
      [held.state, held.pid, held.message],
      ["QUEUED", null, `Waiting for ${waiting.jobId} to be done.`],
    );

    const third = await submit({ after: [first, waiting] }, "echo", 1);
    await assert.rejects(troupe.jobs.delete(first.jobId), new RegExp(`${third.jobId} depends on ${first.jobId}`));
    await third.cancel();
    await waiting.cancel();
    assert.match((await failureOf(dependent.result())).message, new RegExp(`${waiting.jobId} was cancelled`));
    assert.deepEqual([third.state, (await waiting.report({ attempt: 1 }))!.error.message], ["CANCELLED", "refused"]);
  });

  it("refuses what no job could wait for, and a job as anything but a job's argument", async () => {
    await assert.rejects(submit({ after: "job-999" }, "echo"), /no such job or array/);
    await assert.rejects(submit({ after: Promise.resolve() }, "echo"), /Put "await" before submit/);
    await assert.rejects(submit({}, "echo", await troupe.executor("debug").submit(() => 1)), /runs in this process/);
    const job = await submit({}, "echo", 1);
    await assert.rejects(troupe.remote("jobs.ts:echo")({ job }), /args\[0\]\.job is a Job, which only another job/);
    await job.wait();
  });

  it("reads the envFile for each attempt, and neither stores nor shows its values", async () => {
    await assert.rejects(submit({ envFile: "config/prod.env" }, "leak"), /Cannot read the envFile .*prod\.env/);
    project.write({ "config/prod.env": "\uFEFFWAREHOUSE=db.internal.example\r\n" });
    const job = await submit({ envFile: "config/prod.env" }, "leak");
    assert.equal((await failureOf(job.result())).cause.message, "cannot reach db.internal.example");
    const shown = JSON.stringify([await job.getInfo(), await job.report(), await job.stderr()]);
    assert.doesNotMatch(shown + project.read(`.troupe/jobs/${job.jobId}/environment.json`), /db\.internal/);

    project.write({ "config/prod.env": "WAREHOUSE=other.internal.example" });
    const [retried] = await troupe.jobs.retry(job.jobId);
    assert.equal((await failureOf(retried!.result())).cause.message, "cannot reach other.internal.example");

    project.write({ "config/prod.env": "API_KEY=sk-0123456789abcdef" });
    const linked = await submit({ envFile: "config/prod.env" }, "link");
    await linked.wait();
    assert.equal((await troupe.jobs.table(linked.jobId))[0]!.result, "https://example.test/$API_KEY");
  });
});
