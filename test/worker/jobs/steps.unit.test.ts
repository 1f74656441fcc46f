import assert from "node:assert/strict";
import { appendFileSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { deferred } from "../../../runtime/base/deferred";
import { jobPaths, type JobPaths } from "../../../runtime/storage/job-folder";
import { Steps } from "../../../runtime/worker/jobs/steps";

describe("the steps of a job", () => {
  let paths: JobPaths;
  let attempts: Steps[];
  beforeEach(() => {
    paths = jobPaths(mkdtempSync(join(tmpdir(), "troupe-test-")));
    attempts = [];
  });
  afterEach(() => {
    for (const steps of attempts) steps.flush();
    rmSync(paths.folder, { recursive: true });
  });

  /** Begins an attempt, and gives its `step`. */
  function attempt({ hasResumed = false } = {}) {
    const steps = new Steps(paths, (ref) => ref, { hasResumed, isInUse: () => false });
    attempts.push(steps);
    return (name: string, work: () => unknown) => steps.run(name, work) as Promise<any>;
  }
  const never = () => assert.fail("The step ran again.");
  const fail = () => Promise.reject(new Error("down"));
  const summary = () => (attempts.at(-1)!.flush(), JSON.parse(readFileSync(paths.stepSummary, "utf8")));

  it("skips by name and occurrence, runs again what threw, and ignores a record that a kill cut short", async () => {
    const first = attempt();
    await first("page", () => new Map([["a", new Date(0)]]));
    await first("page", () => undefined);
    await assert.rejects(first("page", fail));
    appendFileSync(paths.steps, "TRJ2");

    const second = attempt();
    const results = [await second("page", never), await second("page", never), await second("page", () => "up")];
    assert.deepEqual(results, [new Map([["a", new Date(0)]]), undefined, "up"]);
    assert.deepEqual([summary().done, summary().latest.map(({ state }) => state)], [3, ["SKIPPED", "SKIPPED", "DONE"]]);
  });

  it("skips the concurrent steps of one name that began before another of them threw", async () => {
    const first = attempt();
    await Promise.allSettled([first("part", fail), first("part", () => "b")]);
    const second = attempt();
    assert.deepEqual(await Promise.all([second("part", () => "a"), second("part", never)]), ["a", "b"]);
  });

  it("gives no call another's result after a throw that was caught has shifted the count", async () => {
    const first = attempt();
    await first("fetch", fail).catch(() => first("fetch", () => "a"));
    await first("fetch", () => "b");
    await first("save", () => "saved b");
    const second = attempt();
    const results = [
      await second("fetch", () => "a"),
      await second("save", () => "saved a"),
      await second("fetch", () => "b"),
    ];
    assert.deepEqual(results, ["a", "saved a", "b"]);
  });

  it("after a throw that was caught, skips the steps with names of their own and runs the others", async () => {
    const first = attempt();
    await first("fetch a", fail).catch(() => {});
    await first("fetch b", () => "b");
    for (const item of ["b", "c"]) await first("store", () => item);
    const second = attempt();
    const results = [
      await second("fetch a", () => "a"),
      await second("fetch b", never),
      await second("store", () => "a"),
    ];
    assert.deepEqual(results, ["a", "b", "a"]);
  });

  it("gives concurrent chains that share their names their own results, whichever ended first", async () => {
    const chain = async (step, fetch, store) => step("store", store(await step("fetch", fetch)));
    const first = attempt();
    const slow = deferred<string>();
    const stored = (item: string) => () => `stored ${item}`;
    const slowChain = chain(first, () => slow.promise, stored);
    await chain(first, () => "b", stored);
    slow.resolve("a");
    await slowChain;

    const second = attempt();
    const results = await Promise.all([0, 1].map(() => chain(second, never, () => never)));
    assert.deepEqual(results, ["stored a", "stored b"]);
  });

  it("counts the steps within a step apart, so that skipping the outer one shifts nothing", async () => {
    const first = attempt();
    await first("outer", () => first("load", () => "inner"));
    await first("load", () => "top");
    const second = attempt();
    assert.deepEqual([await second("outer", never), await second("load", never)], ["inner", "top"]);
  });

  it("after a checkpoint, skips a name that was used once, runs a repeated one again, and fails if the first turns out to be repeated", async () => {
    const first = attempt();
    await first("prepare", () => "data");
    await first("epoch", () => first("inner", () => 0));
    void first("epoch", () => new Promise(() => {}));

    const resumed = attempt({ hasResumed: true });
    assert.equal(await resumed("prepare", never), "data");
    assert.equal(await resumed("epoch", () => resumed("inner", () => 1)), 1);
    await assert.rejects(resumed("prepare", never), { message: /Put the round in the name/, retryable: false });
  });

  it("after the job's own checkpoint, runs the steps of the last round again, and skips those before and after", async () => {
    const first = attempt();
    await first("prepare", () => "data");
    attempts[0]!.endRound();
    await first("epoch", () => 0);
    attempts[0]!.endRound();
    await first("upload", () => "sent");

    const resumed = attempt({ hasResumed: true });
    const results = [await resumed("prepare", never), await resumed("epoch", () => 1), await resumed("upload", never)];
    assert.deepEqual([...results, await resumed("epoch", () => 2)], ["data", 1, "sent", 2]);
  });

  it("gives the first attempt a copy too, and names a step whose result cannot be stored", async () => {
    const step = attempt();
    const value = { rows: [1] };
    assert.notEqual(await step("copy", () => value), value);
    await assert.rejects(
      step("open", () => ({ close() {} })),
      { message: /step "open"\.close is a function/, retryable: false },
    );
  });

  it("shows the running steps and the last failure among many", async () => {
    const step = attempt();
    void step("slow", () => new Promise(() => {}));
    await assert.rejects(step("bad", () => assert.fail()));
    for (let index = 0; index < 30; index++) await step(`quick ${index}`, () => index);
    const { done, latest } = summary();
    assert.deepEqual(
      [done, latest.length, latest[0].state, latest[1].state, latest.at(-1).name],
      [30, 20, "RUNNING", "FAILED", "quick 29"],
    );
  });
});
