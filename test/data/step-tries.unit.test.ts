import assert from "node:assert/strict";
import type { StepRules } from "../../runtime/data/execute/step-call";
import { StepRun } from "../../runtime/data/execute/step-run";

const busy = () => Object.assign(new Error("Busy."), { retryAfterS: 0 });
const broken = () => Object.assign(new Error("Broken."), { retryable: false });

/** Passes the rows 1 to 4 through `work`, which also gets the number of its call. Lists are joined, to be read at a glance. */
async function run(
  rules: Partial<StepRules>,
  work: (input: any, call: number) => unknown,
  rows: unknown[] = [1, 2, 3, 4],
) {
  const calls: string[] = [];
  const failed: unknown[] = [];
  const warnings: string[] = [];
  const defaults = {
    kind: "mapBatches",
    name: "work",
    batchSize: 4,
    format: "rows",
    skips: false,
    retries: 0,
  } as const;
  const step = new StepRun(
    (input) => work(input, calls.push([input].flat().join(""))),
    ({ row }) => failed.push(row),
    {
      rules: { ...defaults, backoff: { initialS: 0 }, ...rules },
      signal: new AbortController().signal,
      warn: (_, text) => warnings.push(text),
    },
  );
  await step.apply({ rows, origins: rows.map((_, index) => index + 1) });
  const { block } = step.output;
  return {
    summary: `calls ${calls.join(" ")}; out ${block.rows.join("")}; failed ${failed.join("")}`,
    block,
    warnings,
  };
}

async function check(rules: Partial<StepRules>, work: (input: any, call: number) => unknown, expected: string) {
  assert.equal((await run(rules, work)).summary, expected);
}

function raise(error: Error): never {
  throw error;
}

describe("the tries of a step", () => {
  it("repeat only the row that has failed, unless its error forbids that", async () => {
    const rules = { kind: "map", retries: 2, skips: true } as const;
    await check(rules, (n, call) => (call === 2 ? raise(busy()) : n), "calls 1 2 2 3 4; out 1234; failed ");
    await check(rules, (n) => (n === 2 ? raise(busy()) : n), "calls 1 2 2 2 3 4; out 134; failed 2");
    await check(rules, (n) => (n === 2 ? raise(broken()) : n), "calls 1 2 3 4; out 134; failed 2");
    await check(
      { ...rules, retries: -1 },
      (n, call) => (call < 5 ? raise(busy()) : n),
      "calls 1 1 1 1 1 2 3 4; out 1234; failed ",
    );
  });

  it("wait as long as an error says, in place of the backoff", async () => {
    const rules = { retries: 1, backoff: { initialS: 3600 } };
    await check(rules, (batch, call) => (call === 1 ? raise(busy()) : batch), "calls 1234 1234; out 1234; failed ");
  });

  it("never halve a batch for a service that is busy", async () => {
    await check({ retries: 1 }, () => raise(busy()), "calls 1234 1234; out ; failed 1");
    await check({ retries: 1, skips: true }, () => raise(busy()), "calls 1234 1234; out ; failed 1234");
  });

  it("halve a batch after its retries, and retry a half only for a passing fault", async () => {
    const rules = { retries: 1, skips: true };
    const plain = (batch: number[]) => (batch.includes(1) ? raise(new Error("Bad.")) : batch);
    await check(rules, plain, "calls 1234 1234 12 1 1 2 34; out 234; failed 1");
    const mixed = (batch: number[], call: number) =>
      batch.includes(1) ? raise(broken()) : call === 5 ? raise(busy()) : batch;
    await check(rules, mixed, "calls 1234 12 1 2 34 34; out 234; failed 1");
  });

  it("retry the rows in whose places a batch has errors, and put them back in order", async () => {
    const flaky = (batch: number[], call: number) => batch.map((n) => (n % 2 === 1 && n >= call ? busy() : n));
    const { summary, block } = await run({ retries: 3 }, flaky);
    assert.equal(summary, "calls 1234 13 3 3; out 1234; failed ");
    assert.deepEqual(block.origins, [1, 2, 3, 4]);
    const once = (batch: number[], call: number) => batch.map((n) => (n % 2 === 1 && call === 1 ? busy() : n));
    await check({ retries: 1 }, once, "calls 1234 13; out 1234; failed ");
  });

  it("stop at or skip a row whose error stays", async () => {
    const work = (batch: number[]) => batch.map((n) => (n === 2 ? broken() : n === 4 ? busy() : n));
    await check({}, work, "calls 1234; out 1; failed 2");
    await check({ retries: 1 }, work, "calls 1234; out 1; failed 2");
    await check({ skips: true }, work, "calls 1234; out 13; failed 24");
    await check({ skips: true, retries: 1 }, work, "calls 1234 4; out 13; failed 24");
  });

  it("pass an error on as a row if it came in as one, or if it is in no row's place", async () => {
    const error = new Error("A row.");
    const passed = await run({}, (batch) => batch, [1, error]);
    assert.deepEqual([passed.block.rows, passed.warnings], [[1, error], []]);
    const stray = await run({}, () => [error]);
    assert.deepEqual(stray.block.rows, [error]);
    assert.match(stray.warnings[0]!, /return one entry for each row/);
  });
});
