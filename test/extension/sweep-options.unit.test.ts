import assert from "node:assert/strict";
import { sweepCommand } from "../../extension/commands/jobs/sweep-options";

describe("the command that submits a sweep", () => {
  const commandWith = (options: object) =>
    sweepCommand({ target: "a.ts:f", cases: { each: "c.csv" }, cluster: "local", options })
      .slice(5)
      .join(" ");

  it("has a flag for each option that is set", () => {
    const options = { maxParallel: 2, cpus: 3, gpus: 0, memoryGb: 0.5, timeoutMin: 4, maxNumTimeout: 0 };
    assert.equal(
      commandWith({ ...options, captureLocals: false }),
      "--max-parallel=2 --cpus=3 --gpus=0 --timeout-min=4 --max-num-timeout=0 --memory-gb=0.5 --no-locals -- a.ts:f",
    );
    assert.equal(commandWith({ captureLocals: true, memoryGb: 0 }), "-- a.ts:f");
  });

  it("spells out the backoff, and repeats --after", () => {
    assert.equal(
      commandWith({ retries: -1, backoff: { maxS: 5 }, after: ["job-1", "job-2"], envFile: ".env" }),
      "--retries=-1 --env-file=.env --backoff-max-s=5 --after=job-1 --after=job-2 -- a.ts:f",
    );
  });

  it("passes arguments as JSON, so that a text stays a text", () => {
    assert.equal(commandWith({ args: ["1", -1, { a: null }] }), `-- a.ts:f "1" -1 {"a":null}`);
  });
});
