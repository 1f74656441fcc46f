import assert from "node:assert/strict";
import { FailureList } from "../../extension/failures/failure-list";
import { rowsOf } from "../../extension/tree/rows";
import { healthOf } from "../../runtime/views/health";
import { formatRunTime } from "../../runtime/views/schedules";

const AT_MS = Date.parse("2030-03-31T01:00Z");
const SCHEDULE = {
  name: "tick",
  state: "ACTIVE",
  cron: "0 3 * * *",
  timeZone: "Europe/Oslo",
  target: "work.ts:work",
  nextRunAtMs: AT_MS,
  lastRun: null,
  failedRun: null,
  skippedRuns: 0,
  lastSkippedAtMs: null,
  impairment: null,
  warning: "",
};

const job = (number: number, state: string, schedule: string | null = "tick") => ({
  id: `job-${number}`,
  array: null,
  target: "work.ts:work",
  state,
  schedule,
  repeats: null,
  message: state === "FAILED" ? "Error: no data" : "",
  attempt: 1,
  earlierAttempts: [],
  steps: null,
  submittedAtMs: AT_MS,
  startedAtMs: null,
  endedAtMs: AT_MS,
});

const statusWith = (changes: object, jobs: object[] = []): any => ({
  runtime: { warnings: [] },
  applications: [],
  actors: [],
  batchers: [],
  pipelines: [],
  clusters: [],
  sharedValues: [],
  schedules: [{ ...SCHEDULE, ...changes }],
  jobs,
});

describe("a schedule in the views", () => {
  it("holds its runs, which leave one failure to see even after a success, and bury no other job", () => {
    const failed = Array.from({ length: 150 }, (_, index) => job(index + 2, "FAILED"));
    const lastRun = { jobId: "job-200", atMs: AT_MS, state: "DONE" };
    const status = statusWith({ lastRun, skippedRuns: 2 }, [job(1, "DONE", null), ...failed, job(200, "DONE")]);
    const [schedules, jobs] = rowsOf(status);
    const row = schedules!.children![0]!;
    assert.match(row.description, /^next Mar 31 (2030 )?03:00.* · 2 skipped/);
    const [last, earlier, ...others] = row.children!;
    assert.deepEqual([last!.id, earlier!.description, earlier!.isCollapsed, others], ["job/job-200", "150", true, []]);
    assert.equal(jobs!.children!.length, 1);
    assert.deepEqual(
      new FailureList(status).open.map(({ title }) => title),
      ["tick failed in job-151"],
    );
  });

  it("needs attention after a run that could not start, is unhealthy while impaired, and is neither while paused", () => {
    const run = { jobId: null, atMs: AT_MS, state: "FAILED", message: "There is no file work.ts." };
    const failed = { lastRun: run, failedRun: run };
    const impaired = { impairment: { kind: "FAILING", message: "it can start no run." } };
    const cases = [{}, failed, impaired, { ...failed, ...impaired, state: "PAUSED" }];
    const states = cases.map((changes) => healthOf(statusWith(changes)).state);
    assert.deepEqual(states, ["HEALTHY", "NEEDS_ATTENTION", "UNHEALTHY", "HEALTHY"]);

    const row = rowsOf(statusWith(failed))[0]!.children![0]!;
    assert.deepEqual([row.icon, row.children![0]!.description], ["warning", `could not start · ${run.message}`]);
  });

  it("has times in its own zone, with the second and the year only where they are needed", () => {
    assert.match(formatRunTime(AT_MS, "Europe/Oslo", AT_MS), /^Mar 31 03:00( GMT\+2)?$/);
    assert.match(formatRunTime(AT_MS + 5000, "Asia/Kathmandu", 0), /^Mar 31 2030 06:45:05( GMT\+5:45)?$/);
  });
});
