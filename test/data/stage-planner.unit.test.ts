import assert from "node:assert/strict";
import type { BatchStageOptions, ErrorOptions } from "../../runtime/contracts/options/types";
import type { TaskRunner } from "../../runtime/data/driver";
import { type PlacedStep, prepareStep, type StagePlace } from "../../runtime/data/execute/prepare-step";
import { planStages, planWorkers, type Segment, stagesToAdmit } from "../../runtime/data/execute/stage-planner";

const HERE = { cluster: "local", localCpus: 4 };
const CLUSTER = { cluster: "lab", localCpus: 4 };
const JSONL = { kind: "jsonl", isGzip: false } as const;
const MIB = 2 ** 20;

function step(name: string, place: StagePlace, options: BatchStageOptions = {}): PlacedStep {
  const rules = { kind: "map", batchSize: 1, format: "rows", skips: false, retries: 0 } as const;
  return { step: { id: name, name, ...rules }, place, transform: { kind: "map", work: name, options } };
}

function plan(steps: PlacedStep[], ends: Partial<Segment> = {}, hardware = HERE) {
  return planStages({ steps, inputBytes: undefined, output: "rows", ...ends }, hardware);
}

describe("the stage planner", () => {
  describe("fuses", () => {
    const names = (steps: PlacedStep[], ends?: Partial<Segment>) => plan(steps, ends).map(({ name }) => name);

    it("neighbours in the same place, but never a class", () => {
      const steps = [
        ...[step("a", "pool"), step("b", "pool")],
        ...[step("c", "caller"), step("d", "caller")],
        ...[step("E", "actors"), step("F", "actors")],
        step("g", "pool"),
      ];
      assert.deepEqual(names(steps), ["a → b", "c → d", "E", "F", "g"]);
    });

    it("only steps of the same size, whatever their other options", () => {
      for (const size of [{ concurrency: 2 }, { cpus: 2 }, { gpus: 1 }, { memoryGb: 1 }]) {
        assert.deepEqual(names([step("a", "pool"), step("b", "pool", size), step("c", "pool", size)]), ["a", "b → c"]);
      }
      assert.deepEqual(names([step("a", "pool", { batchSize: 8 }), step("b", "pool", { onError: "skip" })]), ["a → b"]);
    });

    it("reading into the first stage and writing into the last", () => {
      const stages = plan([step("a", "pool"), step("B", "actors")], { inputBytes: 0, output: JSONL });
      assert.deepEqual(
        stages.map(({ name, output }) => [name, output]),
        [
          ["read → a", "rows"],
          ["B → write", JSONL],
        ],
      );
      assert.deepEqual(names([], { inputBytes: 1, output: JSONL }), ["read → write"]);
      assert.deepEqual(names([]), [""]);
    });
  });

  it("gives mere reading to the pool only for a large local input whose rows need not come back", () => {
    const place = (ends: Partial<Segment>, hardware = HERE) => plan([], ends, hardware)[0]!.place;
    assert.equal(place({ inputBytes: 5 * MIB, output: JSONL }), "pool");
    assert.equal(place({ inputBytes: 5 * MIB, output: "count" }), "pool");
    assert.equal(place({ inputBytes: 4 * MIB, output: JSONL }), "caller");
    assert.equal(place({ inputBytes: 5 * MIB, output: "rows" }), "caller");
    assert.equal(place({ inputBytes: 5 * MIB, output: JSONL }, CLUSTER), "caller");
  });

  it("sizes a stage by its place, its options and the machine", () => {
    const check = (placed: PlacedStep, concurrency: number, needs: object, hardware = HERE) => {
      const stage = plan([placed], {}, hardware)[0]!;
      assert.deepEqual([stage.concurrency, stage.needs], [concurrency, needs]);
    };
    check(step("a", "caller"), 1, {});
    check(step("a", "caller", { concurrency: 8, cpus: 2 }), 8, {});
    check(step("a", "pool"), Infinity, { CPU: 1 });
    check(step("a", "pool", { concurrency: 2 }), 2, { CPU: 1 });
    check(step("a", "pool", { concurrency: 16 }), 16, { CPU: 0.25 });
    check(step("a", "pool", { concurrency: 16 }), 16, { CPU: 1 }, CLUSTER);
    check(step("a", "pool", { cpus: 0 }), 4, {});
    check(step("A", "actors", { cpus: 2, gpus: 1, memoryGb: 1 }), Infinity, { CPU: 2, GPU: 1, memory: 2 ** 30 });
  });

  it("shares the ordinary pool unless a stage is a class, reserves something or runs on a cluster", () => {
    const check = (placed: PlacedStep, isShared: boolean, limits: object, hardware = HERE) =>
      assert.deepEqual(planWorkers(plan([placed], {}, hardware)[0]!, hardware), { isShared, limits });
    check(step("a", "pool"), true, { maxWorkers: 4 });
    check(step("a", "pool", { cpus: 3 }), true, { maxWorkers: 2 });
    check(step("a", "pool", { cpus: 0, concurrency: 9 }), true, { maxWorkers: 9 });
    check(step("A", "actors", { concurrency: 2 }), false, { maxWorkers: 2, maxMemoryMb: 2e6, idleTimeoutS: 2e6 });

    const withMemory = { cluster: "local", needs: { CPU: 1, memory: 2 ** 31 } };
    check(step("a", "pool", { memoryGb: 2 }), false, { maxWorkers: 4, maxMemoryMb: 2048, place: withMemory });
    const onCluster = { cluster: "lab", needs: { CPU: 1 } };
    check(step("a", "pool"), false, { maxWorkers: 10_000, maxMemoryMb: 2e6, place: onCluster }, CLUSTER);
  });

  it("asks for admission on a cluster, and here only for more than this machine's CPUs", () => {
    const modest = [step("a", "pool"), step("b", "pool"), step("c", "caller")];
    const first = { subject: "a", needs: { CPU: 1 } };
    assert.equal(stagesToAdmit(modest, HERE), undefined);
    assert.deepEqual(stagesToAdmit(modest, CLUSTER), [first]);
    assert.deepEqual(stagesToAdmit([], CLUSTER), []);
    assert.deepEqual(stagesToAdmit([step("a", "pool", { cpus: 5 })], HERE), [{ subject: "a", needs: { CPU: 5 } }]);
    assert.deepEqual(stagesToAdmit([...modest, step("D", "actors", { gpus: 1 })], HERE), [
      first,
      { subject: "D", needs: { CPU: 1, GPU: 1 } },
    ]);
  });
});

describe("preparing a step", () => {
  /** Strings stand for exports, and those that begin with a capital for classes. */
  const tasks = {
    freeze: async (work) => (typeof work === "string" ? { file: "a.ts", exportName: work, bundle: "b" } : undefined),
    isClass: async ({ exportName }) => /^[A-Z]/.test(exportName),
  } as TaskRunner;
  const prepare = (work: unknown, options: BatchStageOptions = {}, runOptions: ErrorOptions = {}) =>
    prepareStep(
      { kind: "map", work, options },
      { id: "1", runOptions, tasks, root: "/", signal: new AbortController().signal },
    );

  it("places a closure in the caller, an exported function on the pool and an exported class as actors", async () => {
    const placed = await Promise.all([() => 1, class {}, "clean", "Model"].map((work) => prepare(work)));
    assert.deepEqual(
      placed.map(({ place }) => place),
      ["caller", "caller", "pool", "actors"],
    );
  });

  it("refuses options that mean nothing in the step's place", async () => {
    await assert.rejects(prepare(class {}, { gpus: 1 }), /is a closure/);
  });

  it("takes the run's handling of errors, unless the step has an onError of its own", async () => {
    const check = async (own: ErrorOptions, ofRun: ErrorOptions, skips: boolean, retries: number) => {
      const prepared = await prepare("clean", own, ofRun);
      assert.deepEqual([prepared.step.skips, prepared.step.retries], [skips, retries]);
    };
    await check({}, {}, false, 0);
    await check({}, { onError: "retry" }, false, 3);
    await check({}, { onError: "skip", retries: 5 }, true, 5);
    await check({ retries: 1 }, { onError: "skip", retries: 5 }, true, 1);
    await check({ onError: "stop" }, { onError: "skip", retries: 5 }, false, 0);
  });
});
