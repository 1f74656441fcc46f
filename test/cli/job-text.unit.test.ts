import assert from "node:assert/strict";
import { flagOf } from "../../runtime/cli/arguments";
import { FLAGGED_OPTIONS, jobWithFlagNames } from "../../runtime/cli/jobs/flag-names";
import { jobTable, latestJobsTable, memberTable } from "../../runtime/cli/jobs/job-tables";
import { createProgram } from "../../runtime/cli/program";
import { withLogTail } from "../../runtime/contracts/errors/explanation";
import { casesOf, type Grid, parseGrid } from "../../runtime/sdk/tools/grid";
import { jobInfo, RETRIED } from "../support/job-info";

const linesOf = (table: string) =>
  table
    .replace(/(\S) {2,}/g, "$1 | ")
    .split("\n")
    .slice(1);

describe("a grid", () => {
  it("gives each combination, with a value that is no list in all of them", () => {
    assert.deepEqual(casesOf(parseGrid('{"a": [1, 2], "fixed": "x", "b": [[3], null]}') as Grid), [
      { a: 1, fixed: "x", b: [3] },
      { a: 1, fixed: "x", b: null },
      { a: 2, fixed: "x", b: [3] },
      { a: 2, fixed: "x", b: null },
    ]);
  });

  it("says what is wrong with it", () => {
    const hundred = Array.from({ length: 100 }, (_, index) => index);
    const problems: [string, RegExp][] = [
      ["{rate: [1]}", /not valid JSON at column 2/],
      ["[1, 2]", /no object/],
      ["{}", /is empty/],
      ['{"a": [1], "b": []}', /^"b" has no values/],
      ['{"id": [12345678901234567891]}', /would be rounded/],
      [JSON.stringify({ a: hundred, b: hundred, c: hundred }), /100 × 100 × 100 cases, and an array can have 50,000/],
    ];
    for (const [text, expected] of problems) assert.match(parseGrid(text) as string, expected);
  });
});

describe("a job's message on the command line", () => {
  it("names flags that `job run` has", () => {
    const job = createProgram().program.commands.find((command) => command.name() === "job")!;
    const flags = job.commands.find((command) => command.name() === "run")!.options.map(({ long }) => long);
    for (const name of FLAGGED_OPTIONS) assert.ok(flags.includes(flagOf(name)), name);
  });

  it("keeps the user's own words, and those of troupe.json", () => {
    const words = 'Raise "timeoutMin".';
    const messageOf = (state, changes) => jobWithFlagNames(jobInfo("job-1", state, changes)).message;
    assert.equal(messageOf("TIMEOUT", withLogTail(words, words)), `Raise --timeout-min. The end of its log:\n${words}`);
    const waiting = (failure: string) => messageOf("QUEUED", { message: `Attempt 1 failed: ${failure} ${words}` });
    assert.match(waiting("Error: no."), /"timeoutMin"/);
    assert.match(waiting("it timed out after 1 s."), /--timeout-min/);
    assert.equal(messageOf("FAILED", { message: words }), words);
    assert.equal(messageOf("TIMEOUT", { message: words, schedule: "nightly" }), words);
  });
});

describe("the table of jobs", () => {
  const jobs = [
    jobInfo("job-1_0", "FAILED"),
    jobInfo("job-1_1", "DONE", RETRIED),
    jobInfo("job-2", "DONE", { schedule: "nightly" }),
    jobInfo("job-3", "DONE", { schedule: "nightly" }),
    jobInfo("job-4", "CANCELLED", { repeats: "job-1_0" }),
    jobInfo("job-5", "CANCELLED", { repeats: "job-0" }),
  ];

  it("has a debug run under what it repeats, unless that has been deleted", () => {
    assert.deepEqual(linesOf(jobTable(jobs)), [
      "job-1 | FAILED | a.ts:fit | 1 failed, 1 of 2 done, 1 retried",
      "  job-4 | CANCELLED | debug run of job-1_0 | 1 ms",
      "job-2 | DONE | a.ts:fit | 1 ms | schedule nightly",
      "job-3 | DONE | a.ts:fit | 1 ms | schedule nightly",
      "job-5 | CANCELLED | a.ts:fit | 1 ms | debug run",
    ]);
  });

  it("leaves a schedule's earlier runs and ended debug runs out of the status", () => {
    assert.deepEqual(
      linesOf(latestJobsTable(jobs, 10)).map((line) => line.split(/ \||:/)[0]),
      ["job-1", "job-3", "job-5", "1 earlier"],
    );
  });

  it("has the attempts and the steps of a single job", () => {
    const latest = [
      { name: "load", state: "SKIPPED", durationMs: null },
      { name: "fit", state: "RUNNING", durationMs: null },
    ] as const;
    const job = jobInfo("job-1", "FAILED", { ...RETRIED, steps: { done: 4, latest } });
    assert.deepEqual(linesOf(memberTable([job], [job])), [
      "job-1 | FAILED | 1 ms | RangeError: no · step fit cut short · 4 steps done · attempt 2",
      "  attempt 1 | FAILED | RangeError: no",
      "  3 earlier steps | DONE",
      "  step load | DONE | kept from an earlier attempt",
      "  step fit | CANCELLED | cut short",
    ]);
  });
});
