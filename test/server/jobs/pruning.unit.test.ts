import assert from "node:assert/strict";
import { expiredJobs } from "../../../runtime/server/jobs/pruning";

describe("the choice of jobs to prune", () => {
  it("drops what is too old or too far down the list, takes an array for one job, and spares the unfinished", () => {
    const day = 24 * 60 * 60 * 1000;
    const job = (id: string, endedDay: number | null) => ({
      id,
      array: id.includes("_") ? { id: id[0] } : undefined,
      state: endedDay === null ? "RUNNING" : "DONE",
      endedAtMs: endedDay && endedDay * day,
    });
    const jobs = [job("a", 1), job("b_0", 1), job("b_1", null), job("c_0", 1), job("c_1", 39), job("d", 38)] as never;
    const expired = (rule) =>
      expiredJobs(jobs, rule, 40 * day)
        .map(({ id }) => id)
        .sort();
    assert.deepEqual(
      [expired(undefined), expired({ keepDays: 50 }), expired({ keepLatest: 1 })],
      [["a"], [], ["a", "d"]],
    );
  });

  it("keeps a frequent schedule from pushing out other jobs, another schedule's runs or its own failures", () => {
    const job = (id: string, endedAtMs: number, schedule?: string, state = "DONE") => ({
      id,
      state,
      endedAtMs,
      schedule,
    });
    const ticks = Array.from({ length: 1500 }, (_, index) => job(`tick-${index}`, 10 + index, "tick"));
    const jobs = [job("mine", 1), job("nightly", 2, "nightly"), job("failed", 3, "tick", "FAILED"), ...ticks];
    const kept = (rule) => {
      const expired = new Set<unknown>(expiredJobs(jobs as never, rule, 2000));
      return jobs.filter((each) => !expired.has(each)).map(({ id }) => id);
    };
    assert.deepEqual(kept(undefined), ["mine", "nightly", "failed", ...ticks.slice(-100).map(({ id }) => id)]);
    assert.deepEqual(kept({ keepLatest: 1 }), ["mine", "nightly", "failed", "tick-1499"]);
  });
});
