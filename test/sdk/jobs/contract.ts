// What every executor does. It is run once for each.
import assert from "node:assert/strict";
import { hostname } from "node:os";
import {
  asCompleted,
  CallTimeoutError,
  type Executor,
  type Job,
  JobEnvironment,
  type Troupe,
  UncompletedJobError,
} from "troupe";
import { jobPaths } from "../../../runtime/storage/job-folder";
import { readMetrics } from "../../../runtime/storage/job-metrics";
import type { Project } from "../../support/project";
import { collect, withWarnings } from "../../support/rows";
import { GATE } from "../../support/sources";
import { failureOf, until } from "../../support/wait";

export const CONTRACT_JOBS = `import { JobEnvironment, step } from "troupe";
export function fail(limit: number) { throw Object.assign(new RangeError("over " + limit), { code: "E_LIMIT" }); }
${GATE}
export const add = async (a: number, b: number) => a + b;
export const one = () => 1;
export class Doubler { factor = 0; onStart() { this.factor = 2; } run(n = 1) { return n * this.factor; } }
export function talk() { console.log("said"); console.error("warned"); }
export function variable() { const seen = process.env.CONTRACT; process.env.CONTRACT = "the job's"; return seen; }
export const environment = () => ({ ...new JobEnvironment() });
export async function gated(name: string) { new JobEnvironment().reportProgress(0.25, "waiting"); await gate(name); return name; }
export async function measured(name: string) { const job = new JobEnvironment(); job.logMetrics({ loss: NaN }); await gate(name); return job.attempt; }
export const touch = (name: string) => writeFileSync(name, "");
export const report = (whole: number, { parts }: { parts: number[] }) => [whole, parts, process.env.FROM_FILE];
export async function flaky(lastBad: number) {
  const job = new JobEnvironment();
  const preparedIn = await step("prepare", () => job.attempt);
  job.logMetrics({ step: job.attempt, loss: 1 / job.attempt });
  console.log("attempt", job.attempt);
  if (job.attempt <= lastBad) throw new Error("bad " + job.attempt);
  return { preparedIn, version: "broken" };
}
`;

export interface Subject {
  readonly project: Project;
  readonly troupe: Troupe;
  /** It must run no more than one job at a time. */
  executor(): Executor;
}

export function executorContract(cluster: string, subject: Subject) {
  const target = (name: string) => `contract.ts:${name}`;
  const metricsOf = (job: Job) => readMetrics(jobPaths(job.paths.folder).metrics).map(({ values }) => values);
  const resultsOf = (jobs) => Promise.all(jobs.map((job) => job.result()));

  it("runs a function or a class, and keeps the outcome", async () => {
    const job = await subject.executor().submit(target("add"), 2, 3);
    await until(() => job.done());
    assert.deepEqual(
      [job.state, await job.result(), await job.results(), await job.exception(), await job.report(), job.numTasks],
      ["DONE", 5, [5], null, null, 1],
    );
    assert.deepEqual(
      [String(job.submission().target).endsWith("contract.ts:add"), job.submission().args],
      [true, [2, 3]],
    );
    await job.cancel();
    assert.deepEqual([(await job.getInfo()).state, await job.result()], ["DONE", 5]);
    assert.equal(await (await subject.executor().submit(target("Doubler"), 21)).result(), 42);
  });

  it("fails with what the job threw, and neither waiting nor asking throws", async () => {
    const job = await subject.executor().submit(target("fail"), 3);
    await job.wait();
    assert.deepEqual([await job.done(), job.state], [true, "FAILED"]);
    const error = await failureOf(job.result());
    const thrown = error.cause ?? error;
    assert.deepEqual(
      [thrown.name, thrown.code, (await job.exception())!.message],
      ["RangeError", "E_LIMIT", error.message],
    );
    assert.match(thrown.stack, /contract\.ts:2/);
    assert.match((await job.getInfo()).message, /over 3 \(contract\.ts:2:\d+\)/);
    await assert.rejects(job.results());
  });

  it("keeps both logs", async () => {
    const job = await subject.executor().submit(target("talk"));
    await job.wait();
    assert.match((await job.stdout())!, /^said\n/);
    assert.equal(await job.stderr(), "warned\n");
  });

  it("gives the job the environment as at submission, and discards its changes", async () => {
    process.env.CONTRACT = "then";
    try {
      const submitting = subject.executor().submit(target("variable"));
      process.env.CONTRACT = "now";
      assert.deepEqual([await (await submitting).result(), process.env.CONTRACT], ["then", "now"]);
    } finally {
      delete process.env.CONTRACT;
    }
  });

  it("makes arrays in order, up to the shortest list, and warns of an empty one", async () => {
    const executor = subject.executor();
    const jobs = await executor.mapArray(target("add"), [1, 2, 3], new Set([10, 20]));
    assert.deepEqual([await resultsOf(jobs), jobs[1]!.jobId], [[11, 22], jobs[0]!.jobId.replace(/_0$/, "_1")]);
    assert.deepEqual(await resultsOf(await executor.submitArray([target("Doubler"), target("one")])), [2, 1]);
    const { value, warnings } = await withWarnings(async () => [
      await executor.mapArray(target("add"), [], [1]),
      await executor.submitArray([]),
      await executor.batch(() => 7),
    ]);
    assert.deepEqual([value, warnings.match(/is empty/g)!.length], [[[], [], 7], 3]);
  });

  it("tells a job about itself, and nobody else", async () => {
    const [, job] = await subject.executor().submitArray<any>([target("one"), target("environment")]);
    const { jobId, paths } = job!;
    const constants = {
      hostname: hostname(),
      hostnames: [hostname()],
      numTasks: 1,
      numNodes: 1,
      node: 0,
      globalRank: 0,
      localRank: 0,
    };
    const seen = await job!.result();
    assert.deepEqual(seen, {
      jobId,
      cluster,
      arrayJobId: jobId.slice(0, -2),
      arrayTaskId: 1,
      attempt: 1,
      // With no shared folder, a job works in one on its node.
      paths: cluster === "ray" ? seen.paths : paths,
      ...constants,
    });
    assert.throws(() => new JobEnvironment(), { code: "NO_CONTEXT" });
  });

  it("waits for the jobs in its arguments and in `after`, gets their results and its envFile, and names a failed one", async () => {
    subject.project.write({ "job.env": "FROM_FILE=read\n" });
    const executor = subject.executor();
    const sum = await executor.submit(target("add"), 2, 3);
    executor.updateParameters({ envFile: "job.env" });
    const reported = await executor.submit(target("report"), sum, { parts: [1, sum] });
    assert.deepEqual(await reported.result(), [5, [1, 5], "read"]);

    const failing = await executor.submit(target("fail"), 3);
    executor.updateParameters({ after: [sum, failing] });
    const never = await executor.submit(target("touch"), subject.project.path("too-soon"));
    const error = await failureOf(never.result());
    assert.match(error.message, new RegExp(`its dependency ${failing.jobId} failed: RangeError: over 3`));
    assert.deepEqual(
      [error.code, (await never.getInfo()).failedDependency, subject.project.has("too-soon")],
      ["JOB_FAILED", failing.jobId, false],
    );
  });

  if (cluster === "debug") {
    it("runs steps, and has only one attempt", async () => {
      const executor = subject.executor();
      executor.updateParameters({ retries: 1 });
      assert.deepEqual(await (await executor.submit(target("flaky"), 0)).result(), {
        preparedIn: 1,
        version: "broken",
      });
      await assert.rejects((await executor.submit(target("flaky"), 1)).result(), /bad 1/);
    });
  } else {
    it("retries by itself and then in place, on the current code, with the earlier steps, logs, metrics and reports", async () => {
      const { project, troupe } = subject;
      project.write({ "retried.ts": CONTRACT_JOBS });
      const executor = subject.executor();
      executor.updateParameters({ retries: 1, backoff: { initialS: 0.01 } });
      const failed = await executor.submit("retried.ts:flaky", 2);
      assert.equal((await failureOf(failed.result())).cause.message, "bad 2");

      project.write({ "retried.ts": CONTRACT_JOBS.replace('"broken"', '"mended"') });
      const [job] = await troupe.jobs.retry(failed.jobId);
      assert.deepEqual([job!.jobId, await job!.result()], [failed.jobId, { preparedIn: 1, version: "mended" }]);
      const { attempt, earlierAttempts, steps } = await job!.getInfo();
      assert.deepEqual([attempt, earlierAttempts.map((each) => each.attempt)], [3, [1, 2]]);
      assert.deepEqual(steps, { done: 1, latest: [{ name: "prepare", state: "SKIPPED", durationMs: null }] });
      assert.equal(await job!.stdout(), "attempt 1\nattempt 2\nattempt 3\n");
      const reports = [await job!.report({ attempt: 1 }), await failed.report(), await job!.report()];
      assert.deepEqual(
        reports.map((each) => each?.error.message),
        ["bad 1", "bad 2", undefined],
      );
      assert.deepEqual(
        metricsOf(job!).map(({ step }) => step),
        [1, 2, 3],
      );
    });

    it("keeps the metrics of a job that is cancelled, and retries that job", async () => {
      const { project, troupe } = subject;
      const cancelled = await subject.executor().submit(target("measured"), project.path("measured"));
      await until(async () => project.has("measured.reached") && (await cancelled.getInfo()).state === "RUNNING");
      await cancelled.cancel();
      assert.deepEqual(metricsOf(cancelled), [{ loss: NaN }]);
      project.write({ "measured.open": "" });
      const [job] = await troupe.jobs.retry(cancelled.jobId);
      assert.equal(await job!.result(), 2);
    });
  }

  it("holds a batch back until it ends, and sends none of one that throws", async () => {
    const executor = subject.executor();
    const jobs = await executor.batch(async () => {
      const first = await executor.submit(target("add"), 1, 2);
      assert.throws(() => first.jobId, { code: "JOB_HELD" });
      await assert.rejects(first.result(), { code: "JOB_HELD" });
      assert.throws(() => executor.updateParameters({ cpus: 1 }), /before batch/);
      await assert.rejects(
        executor.batch(() => {}),
        /do not nest/,
      );
      return [first, ...(await executor.mapArray(target("Doubler"), [5]))];
    });
    assert.deepEqual(await resultsOf(jobs), [3, 10]);

    const abandoned = executor.batch(async () => {
      await executor.submit(target("touch"), subject.project.path("abandoned"));
      throw new Error("changed my mind");
    });
    await assert.rejects(abandoned, /changed my mind/);
    await (await executor.submit(target("one"))).wait();
    assert.ok(!subject.project.has("abandoned"));
  });

  it("shows progress, never runs a job that is cancelled in the queue, and gives jobs as they end", async () => {
    const { project } = subject;
    const executor = subject.executor();
    const slow = await executor.submit(target("gated"), project.path("slow"));
    // An engine need not start jobs in the order in which they came.
    if (cluster !== "debug") await until(() => project.has("slow.reached"));
    const never = await executor.submit(target("touch"), project.path("never"));
    assert.deepEqual([never.state, await never.stdout()], ["QUEUED", null]);
    await never.cancel();
    const seen: unknown[] = [];
    await assert.rejects(async () => {
      for await (const job of asCompleted([slow, never], { timeoutS: 0.2 })) seen.push(job.jobId);
    }, CallTimeoutError);
    assert.deepEqual(
      [seen, await until(async () => (await slow.getInfo()).progress)],
      [[never.jobId], { fraction: 0.25, message: "waiting" }],
    );

    project.write({ "slow.open": "" });
    assert.deepEqual(
      (await collect(asCompleted([slow, never]))).map(({ state }) => state),
      ["CANCELLED", "DONE"],
    );
    await assert.rejects(
      never.result(),
      (error) => error instanceof UncompletedJobError && error.message.includes("cancelled"),
    );
    assert.deepEqual(
      [await never.done(), (await never.exception()) instanceof UncompletedJobError, project.has("never")],
      [true, true, false],
    );
  });
}
