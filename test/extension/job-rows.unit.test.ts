import assert from "node:assert/strict";
import { stripsOf } from "../../extension/dashboard/strips";
import { FailureList } from "../../extension/failures/failure-list";
import { jobEntries } from "../../extension/tree/job-rows";
import { Paging } from "../../extension/tree/paging";
import type { Row } from "../../extension/tree/row";
import type { JobInfo } from "../../runtime/contracts/jobs/status";
import { groupJobs, latestSubmission } from "../../runtime/views/jobs";
import { jobInfo, RETRIED } from "../support/job-info";

const outline = (rows: readonly Row[], depth = 0): string[] =>
  rows.flatMap((row) => [
    `${" ".repeat(depth)}${row.label} (${row.context})`,
    ...outline(row.children ?? [], depth + 1),
  ]);

function treeOf(jobs: JobInfo[], filter = "") {
  const paging = Object.assign(new Paging(), { filter });
  return outline(jobEntries(jobs, paging).map(({ row }) => row()));
}

function failuresOf(jobs: JobInfo[], seen = {}) {
  const empty = { applications: [], actors: [], batchers: [], schedules: [], pipelines: [], clusters: [] };
  return new FailureList({ ...empty, runtime: {}, jobs } as any, seen);
}

describe("the rows of jobs", () => {
  const debugged = [
    jobInfo("job-1", "FAILED"),
    jobInfo("job-2", "FAILED", { repeats: "job-1" }),
    jobInfo("job-3", "DONE", { repeats: "job-0" }),
  ];

  it("have a debug run under the job that it repeats, unless that has been deleted", () => {
    const nested = ["job-1 fit (job-failed-retryable)", " job-2 fit (debug run) (job-failed)"];
    assert.deepEqual(treeOf(debugged), ["job-3 fit (debug run) (job-ended)", ...nested]);
    assert.deepEqual(treeOf(debugged, "job-2"), nested);
    assert.deepEqual(
      stripsOf(groupJobs(debugged), undefined)[0]!.bars.map(({ title }) => title),
      ["a.ts:fit · 1 debug run", "a.ts:fit · debug run"],
    );
  });

  it("keep a retried member in its place, with its steps and earlier attempts", () => {
    const steps = { done: 1, latest: [{ name: "load", state: "SKIPPED", durationMs: null }] } as const;
    const states = ["DONE", "DONE", "FAILED", "DONE"] as const;
    const jobs = states.map((state, index) =>
      jobInfo(`job-1_${index}`, state, index === 1 ? { ...RETRIED, steps } : {}),
    );
    assert.deepEqual(treeOf(jobs).slice(0, 6), [
      "job-1 fit (array-ended-rerunnable-failures-retryable)",
      " 1: 1 (job-ended)",
      "  load (step)",
      "  Attempt 1 (attempt-failed)",
      " 2: 2 (job-failed-retryable)",
      " Done (fold)",
    ]);
  });

  it("gather the runs of a schedule, whose failures count once", () => {
    const schedule = "nightly";
    const jobs = [
      jobInfo("job-1", "FAILED", { schedule }),
      jobInfo("job-2", "DONE"),
      jobInfo("job-3", "FAILED", { schedule }),
    ];
    assert.deepEqual(treeOf(jobs), [
      "Runs of nightly (runs)",
      " job-3 fit (job-failed-retryable)",
      " job-1 fit (job-failed-retryable)",
      "job-2 fit (job-ended)",
    ]);
    assert.equal(failuresOf(jobs).openCount, 1);
  });
});

describe("a retry", () => {
  const failed = failuresOf([jobInfo("job-1_0", "FAILED"), jobInfo("job-1_1", "FAILED")]);
  const seen = failed.seenWith(failed.all);
  const openCount = (...jobs: JobInfo[]) => failuresOf(jobs, seen).openCount;

  it("takes its failure away, and does not make the others new", () => {
    assert.equal(openCount(jobInfo("job-1_0", "QUEUED", RETRIED), jobInfo("job-1_1", "FAILED")), 0);
    assert.deepEqual(failuresOf([jobInfo("job-1", "QUEUED", RETRIED)]).all, []);
  });

  it("is a new failure if it fails, even with no status in between", () => {
    const again = jobInfo("job-1_0", "FAILED", { ...RETRIED, endedAtMs: 500 });
    assert.equal(openCount(again, jobInfo("job-1_1", "DONE", RETRIED)), 1);
  });

  it("makes an old job the one that CodeLens shows", () => {
    const later = jobInfo("job-2", "DONE", { submittedAtMs: 5 });
    const latestWith = (job: JobInfo) => latestSubmission([job, later])?.id;
    assert.equal(latestWith(jobInfo("job-1", "FAILED")), "job-2");
    assert.equal(latestWith(jobInfo("job-1", "QUEUED", RETRIED)), "job-1");
    assert.equal(latestWith(jobInfo("job-1", "DONE", { ...RETRIED, startedAtMs: 6, endedAtMs: 7 })), "job-1");
  });
});
