import assert from "node:assert/strict";
import { readdirSync, rmSync, writeFileSync } from "node:fs";
import type { Troupe } from "troupe";
import { SweepFeed } from "../../extension/dashboard/sweep-feed";
import { Client } from "../../runtime/sdk/tools/connection";
import { appendMetrics } from "../../runtime/storage/job-metrics";
import { groupJobs } from "../../runtime/views/jobs";
import { Project } from "../support/project";
import { until } from "../support/wait";

const TRAIN = `import { JobEnvironment } from "troupe";
export async function train({ rate, apiKey }: any) {
  new JobEnvironment().logMetrics({ step: 1, accuracy: rate });
  if (rate === 3) throw new RangeError("diverged with " + apiKey);
  if (rate === 4) await new Promise((resolve) => setTimeout(resolve, 600_000));
  return { test: { loss: [0.1 + 0.2, NaN, -1e-7][rate] }, note: rate === 0 ? "=1+1" : null };
}
export const heavy = () => ({ loss: 1, weights: new Uint8Array(9 * 2 ** 20) });
export function odd(password: string, seed: bigint) {
  const wide = Object.fromEntries(Array.from({ length: 30 }, (_, index) => ["c" + index, index]));
  return { isGood: true, at: new Date(0), text: "\\x1b[31m" + "x".repeat(100_000), list: [1, Infinity], ...wide };
}`;

describe("job table", () => {
  let project: Project;
  let troupe: Troupe;
  const idsOf = (rows: any[]) => rows.map(({ id }) => id.slice(-1)).join("");

  before(async () => {
    project = new Project({ "train.ts": TRAIN });
    troupe = await project.connect();
    const cases = [0, 1, 2, 3, 4].map((rate) => ({ rate, apiKey: "hunter2", maxTokens: 4096 }));
    const jobs = await troupe.executor().mapArray("train.ts:train", cases);
    for (const job of jobs.slice(0, 4)) await job.wait();
    await until(async () => (await troupe.jobs.table("job-1_4"))[0]!.accuracy === 4);
    await troupe.jobs.cancel("job-1");
    await (await troupe.executor().submit("train.ts:odd", "hunter2", 2n ** 70n)).wait();
  });
  after(() => project[Symbol.asyncDispose]());

  it("has a flat row for each job, with the error of a failed one and the last metrics of a cancelled one", async () => {
    const rows = await project.json("job", "table", "job-1", "--sort", "test.loss");
    const row = (rate: number, state: string, rest: object) => {
      return {
        id: `job-1_${rate}`,
        state,
        rate,
        apiKey: "[masked]",
        maxTokens: 4096,
        step: 1,
        accuracy: rate,
        ...rest,
      };
    };
    assert.match(rows[3].error, /^RangeError: diverged with \[masked\]/);
    assert.deepEqual(rows, [
      row(2, "DONE", { "test.loss": -1e-7, note: null }),
      row(0, "DONE", { "test.loss": 0.1 + 0.2, note: "=1+1" }),
      row(1, "DONE", { "test.loss": "NaN", note: null }),
      row(3, "FAILED", { error: rows[3].error }),
      row(4, "CANCELLED", {}),
    ]);
  });

  it("gives a program the values with their types, sorted and filtered", async () => {
    assert.equal(idsOf(await troupe.jobs.table("job-1", { sort: "test.loss", descending: true })), "02134");
    assert.equal(idsOf(await troupe.jobs.table("job-1", { filter: "accuracy > 1, state != failed" })), "24");
    const [row] = await troupe.jobs.table("job-2");
    assert.deepEqual(
      [row!.password, row!.seed, row!.isGood, row!.at, (row!.text as string).length, row!.list, row!.c29],
      ["[masked]", 2n ** 70n, true, new Date(0), 100_005, [1, Infinity], 29],
    );
    await assert.rejects(
      troupe.jobs.table("job-1", { sort: "loss" }),
      /no column "loss".* id, state, rate, .*test\.loss/,
    );
    await assert.rejects(troupe.jobs.table("job-1", { order: "x" } as any), /no option "order"/);
    await assert.rejects(troupe.jobs.table("job-9"), { code: "JOB_NOT_FOUND" });
  });

  it("names a job or a shared value among the arguments", async () => {
    const given = { after: await troupe.jobs.get("job-2"), data: await troupe.put([1]) };
    const job = await troupe.executor().submit("train.ts:train", given);
    const [row] = await troupe.jobs.table(job.jobId);
    assert.match(`${row!.after} ${row!.data}`, /^job-2 \[SharedValue of \d+ bytes\]$/);
  });

  it("says that the terminal's table is shortened, and keeps escape sequences out of it", async () => {
    const { stdout, stderr } = await project.cli("job", "table", "job-2");
    assert.match(
      stdout,
      /^id +state +password +seed .*\njob-2 +DONE +\[masked\] +1180591620717411303424 +true +1970.* x+… /,
    );
    assert.match(stderr, /shortened/);
  });

  it("writes each format, with formulas as text and negative numbers as numbers", async () => {
    const write = (file: string, filter = "rate < 3") =>
      project.json("job", "table", "job-1", "--sort", "test.loss", "--filter", filter, "--out", `out/${file}`);
    const [summary] = await Promise.all([
      write("a.csv"),
      write("a.json"),
      write("a.parquet"),
      write("none.tsv", "rate > 9"),
    ]);
    assert.deepEqual(summary, { path: project.path("out", "a.csv"), rows: 3 });
    assert.deepEqual(project.read("out/a.csv").split("\n"), [
      "id,state,rate,apiKey,maxTokens,test.loss,note,step,accuracy,error",
      "job-1_2,DONE,2,[masked],4096,-1e-7,,1,2,",
      "job-1_0,DONE,0,[masked],4096,0.30000000000000004,'=1+1,1,0,",
      "job-1_1,DONE,1,[masked],4096,NaN,,1,1,",
      "",
    ]);
    const lossesOf = (rows: any[]) => rows.map((row) => row["test.loss"]);
    assert.deepEqual(lossesOf(JSON.parse(project.read("out/a.json"))), [-1e-7, 0.1 + 0.2, "NaN"]);
    assert.deepEqual(lossesOf(await troupe.data.read(project.path("out/a.parquet")).take(9)), [-1e-7, 0.1 + 0.2, NaN]);
    assert.match(project.read("out/none.tsv"), /^id\tstate\t.*error\n$/);
  });

  it("leaves the old file alone if it cannot write the new one", async () => {
    project.write({ "kept/old.parquet": "old" });
    const [tooBig, unknown] = await Promise.all([
      project.error("job", "table", "job-2", "--out", "kept/old.parquet"),
      project.error("job", "table", "job-2", "--out", "kept/new.xlsx"),
    ]);
    assert.match(tooBig.message, /"seed" holds an integer of more than 64 bits. Write .csv or .jsonl instead/);
    assert.match(unknown.message, /End its name in .csv/);
    assert.deepEqual([readdirSync(project.path("kept")), project.read("kept/old.parquet")], [["old.parquet"], "old"]);
  });

  it("tells the dashboard only what has changed, which includes a retry that has failed again unseen", async () => {
    const client = Client.at(project.root, { role: "program" });
    const feed = new SweepFeed(client, "job-1");
    const news = async (changes = {}) => {
      const jobs = await client.control.request("jobs.list", { id: "job-1" });
      const group = groupJobs(jobs.map((job, index) => (index === 4 ? { ...job, ...changes } : job)))[0]!;
      const told: string[] = [];
      await feed.update(group, { sweepId: "job-1", metric: "accuracy", jobs: ["job-1_4"] }, (message: any) =>
        told.push(message.sweep ? `rows ${idsOf(message.sweep.rows)}` : `curve ${message.curves.curves[0].values}`),
      );
      return told;
    };
    try {
      assert.deepEqual(await news(), ["rows 01234", "curve 4"]);
      assert.deepEqual(await news(), []);
      for (const job of await troupe.jobs.retry("job-1_3")) await job.wait();
      assert.deepEqual(await news({ state: "RUNNING" }), ["rows 34"]);
      assert.deepEqual(await news({ state: "RUNNING" }), []);
      const point = { attempt: 1, atMs: 0, values: { step: 2, accuracy: 5 } };
      appendMetrics(project.path(".troupe/jobs/job-1_4/metrics.jsonl"), point);
      assert.deepEqual(await news({ state: "RUNNING" }), ["rows 4", "curve 4,5"]);

      const heavy = await troupe.executor().submit("train.ts:heavy");
      await heavy.wait();
      const told: any[] = [];
      const group = groupJobs([await heavy.getInfo()])[0]!;
      await new SweepFeed(client, heavy.jobId).update(group, undefined, (message) => told.push(message));
      assert.equal(told[0].sweep.rows[0].isAbridged, true);
      assert.equal(((await troupe.jobs.table(heavy.jobId))[0]!.weights as Uint8Array).length, 9 * 2 ** 20);
    } finally {
      client.close();
    }
  });

  it("says in a job's row that its files are damaged or gone, and keeps the other rows", async () => {
    writeFileSync(project.path(".troupe/jobs/job-1_0/result.bin"), Buffer.of(200));
    rmSync(project.path(".troupe/jobs/job-1_1"), { recursive: true });
    const [damaged, gone, whole] = await troupe.jobs.table("job-1");
    assert.match(`${damaged!.rate} ${damaged!.error}`, /^0 .*result\.bin is damaged/);
    assert.match(String(gone!.error), /no longer in/);
    assert.equal(whole!["test.loss"], -1e-7);
  });
});
