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
});
