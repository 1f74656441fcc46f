import assert from "node:assert/strict";
import { availableParallelism } from "node:os";
import type { PipelineInfo, Troupe } from "troupe";
import { Project } from "../../support/project";
import { ascending, collect, jsonLines, range, withWarnings } from "../../support/rows";
import { failureOf, until } from "../../support/wait";

const STEPS = `import { appendFileSync, existsSync, readdirSync, writeFileSync } from "node:fs";
export const double = (n) => 2 * n;
export const isEven = (n) => n % 2 === 0;
export function* twice(n) { yield n; yield n; }
export const sizes = (batch) => [batch.length];
export const tag = (row) => ({ ...row, pids: [...(row.pids ?? []), process.pid] });
export const jitter = async (batch) => { await new Promise((resolve) => setTimeout(resolve, Math.random() * 5)); return batch; };
export function fussy(batch) {
  for (const row of batch) row.n *= 10;
  if (batch.some(({ n }) => n % 1000 === 70)) throw new RangeError("no sevens");
  return batch;
}
export function deadly(n) { if (n === 40) process.kill(process.pid, "SIGKILL"); return n; }
export const alwaysDeadly = () => process.exit(3);
export class Model {
  constructor(readonly log: string, readonly together = 1) { appendFileSync(log, "load\\n"); }
  async run(batch) {
    writeFileSync(this.log + "." + process.pid, "");
    const instances = () => readdirSync(import.meta.dirname).filter((name) => (import.meta.dirname + "/" + name).startsWith(this.log + "."));
    while (instances().length < this.together) await new Promise((resolve) => setTimeout(resolve, 5));
    return batch.map(() => process.pid);
  }
  onStop() { appendFileSync(this.log, "stop\\n"); }
}
export class Broken { constructor() { throw new Error("no weights"); } run() {} }
export class Unflushed { run(n) { return n; } onStop() { throw new Error("flush failed"); } }
export class Exiting { onStart() { process.exit(1); } run() {} }
export const spin = () => { for (;;); };
export const { classify } = { classify(n) { return n > 1; } };
`;

describe("datasets", () => {
  let project: Project;
  let troupe: Troupe;
  before(async () => (troupe = await (project = new Project({ "steps.ts": STEPS })).connect()));
  after(() => project[Symbol.asyncDispose]());

  it("map, filter, flatten and limit in order, in workers and in the caller", async () => {
    const rows = troupe.data
      .from(range(0, 20_000))
      .filter("steps.ts:isEven")
      .map("steps.ts:double")
      .map((n) => n + 1)
      .flatMap("steps.ts:twice");
    const expected = range(0, 10_000).flatMap((n) => [4 * n + 1, 4 * n + 1]);
    assert.deepEqual(await collect(rows.mapBatches("steps.ts:jitter", { batchSize: 500, concurrency: 3 })), expected);
    assert.deepEqual(
      [await rows.count(), await rows.take(3), await rows.limit(7).count(), await rows.take(0)],
      [20_000, [1, 1, 5], 7, []],
    );
  });

  it("do not take a method whose name begins with class for a class", async () =>
    assert.deepEqual(await collect(troupe.data.from([1, 2]).map("steps.ts:classify")), [false, true]));

  it("do nothing until asked, read an endless source only as far as needed, and close it", async () => {
    const source = { read: 0, isClosed: false };
    async function* endless() {
      try {
        for (;;) yield source.read++;
      } finally {
        source.isClosed = true;
      }
    }
    const dataset = troupe.data.from(endless()).map("steps.ts:double");
    assert.equal(source.read, 0);
    assert.deepEqual(await dataset.take(3), [0, 2, 4]);
    assert.ok(source.isClosed && source.read < 1000, `It read ${source.read} rows.`);
    await assert.rejects(dataset.count(), /has been read already/);
  });

  it("hand on the rows of a source that has gone quiet, and those before its error", async () => {
    async function* quiet() {
      yield* range(0, 100);
      await new Promise(() => {});
    }
    assert.equal((await troupe.data.from(quiet).take(100)).length, 100);
    const seen: number[] = [];
    const failing = troupe.data.from(function* () {
      yield* range(0, 100);
      throw new Error("the cursor broke");
    });
    await assert.rejects(async () => {
      for await (const n of failing) seen.push(n);
    }, /the cursor broke/);
    assert.equal(seen.length, 100);
  });

  it("read no further ahead of a slow consumer than the memory budget allows", async () => {
    let made = 0;
    const large = troupe.data.from(function* () {
      for (;;) yield { n: made++, bytes: new Uint8Array(100_000) };
    });
    for await (const [row] of large.batches({ batchSize: 1, maxMemoryMb: 2 })) {
      assert.ok(made - row!.n < 40, `${made - row!.n} rows of 100 kB were held.`);
      if (row!.n === 1000) break;
    }
    await assert.rejects(large.shuffle({ shuffleBufferMinSize: 1e6 }).count({ maxMemoryMb: 5 }), {
      code: "MEMORY_LIMIT",
      message: /does not fit in 5 MiB/,
    });
  });

  it("give mapBatches full batches of a file, as rows or as columns", async () => {
    project.write({
      "n.csv": `n,name\n${range(0, 10_050)
        .map((n) => `${n},"x\ny"\n\n`)
        .join("")}`,
    });
    const file = troupe.data.read(project.path("n.csv"));
    assert.deepEqual(await collect(file.mapBatches("steps.ts:sizes", { batchSize: 100 })), [
      ...Array(100).fill(100),
      50,
    ]);
    const halves = file.mapBatches(
      ({ n, name }) => ({ half: n.map((each) => each / 2), kind: name.map(() => n.constructor.name) }),
      { format: "columns" },
    );
    assert.deepEqual((await halves.take(2))[1], { half: 0.5, kind: "Float64Array" });
    assert.deepEqual(await collect(file.limit(3).batches({ batchSize: 2, dropLast: true, format: "columns" })), [
      { n: Float64Array.of(0, 1), name: ["x\ny", "x\ny"] },
    ]);
  });

  it("fuse neighbouring functions with the reading and the writing, and tell how each stage does", async () => {
    project.write({ "few.jsonl": '{"a":1}\n' });
    let last!: PipelineInfo;
    const tagged = troupe.data
      .read(project.path("few.jsonl"))
      .map("steps.ts:tag")
      .map("steps.ts:tag")
      .filter(Boolean)
      .map("steps.ts:tag");
    await tagged.write(project.path("tagged.jsonl"), { onProgress: (progress) => (last = progress) });
    assert.deepEqual(
      last.stages.map(({ name, place }) => `${name} (${place})`),
      ["read → tag → tag (pool)", "Boolean (caller)", "tag → write (pool)"],
    );
    assert.deepEqual([last.state, last.fraction, last.rowsIn, last.rowsOut], ["DONE", 1, 1, 1]);
    const [{ pids }] = jsonLines(project.read("tagged.jsonl"));
    assert.ok(pids[0] === pids[1] && !pids.includes(process.pid));
  });

  it("load a class once in each of its actors, and clean those up", async () => {
    const log = project.path("model");
    const pids = await collect(
      troupe.data.from(range(0, 300)).mapBatches("steps.ts:Model", { batchSize: 2, concurrency: 3, args: [log, 3] }),
    );
    assert.deepEqual(
      [pids.length, new Set(pids).size, project.read("model")],
      [300, 3, "load\n".repeat(3) + "stop\n".repeat(3)],
    );
    await until(() => !project.processes().some(({ pid }) => pids.includes(pid)));
  });

  it("keep a stage within the budget of CPUs", async () => {
    const options = { batchSize: 1, concurrency: 4, cpus: availableParallelism(), args: [project.path("greedy")] };
    assert.equal(new Set(await collect(troupe.data.from(range(0, 200)).mapBatches("steps.ts:Model", options))).size, 1);
    await assert.rejects(
      troupe.data.from([1]).map("steps.ts:double", { cpus: 10_000 }).count(),
      /asks for 10,000 CPUs/,
    );
  });

  it("shuffle by seed and epoch alone, whatever the workers and the batches", async () => {
    const order = async (concurrency: number, batchSize: number, shuffle: object) => {
      const dataset = troupe.data.from(range(0, 3000)).mapBatches("steps.ts:jitter", { batchSize, concurrency });
      return (await collect(dataset.batches({ batchSize, shuffleBufferMinSize: 500, ...shuffle }))).flat();
    };
    const first = await order(1, 64, { shuffleSeed: 0 });
    assert.deepEqual(ascending(first), range(0, 3000));
    assert.deepEqual(await order(3, 50, { shuffleSeed: 0, epoch: 0 }), first);
    for (const other of [{ shuffleSeed: 0, epoch: 1 }, { shuffleSeed: 1 }, {}])
      assert.notDeepEqual(await order(2, 64, other), first);
    await assert.rejects(collect(troupe.data.from([1]).batches({ shuffleSeed: 1 })), /set "shuffleBufferMinSize"/);
  });

  it("stop at the first row that fails, after the rows before it, and say where it is", async () => {
    project.write({
      "n.jsonl": range(0, 300)
        .map((n) => `{"n":${n}}\n`)
        .join(""),
    });
    const seen: number[] = [];
    const run = async () => {
      for await (const { n } of troupe.data
        .read(project.path("n.jsonl"))
        .mapBatches("steps.ts:fussy", { batchSize: 32 }))
        seen.push(n);
    };
    const error = await failureOf(run());
    assert.match(error.message, /n\.jsonl:8: fussy threw RangeError: no sevens \(steps\.ts:10:\d+\)/);
    assert.deepEqual(
      [error.code, error.cause.name, error.location.line, seen],
      ["ROW_FAILED", "RangeError", 10, [0, 10, 20, 30, 40, 50, 60]],
    );
  });

  it("skip only the rows that fail, and save them as they were, with their errors", async () => {
    project.write({
      "n.jsonl": range(0, 200)
        .map((n) => (n === 50 ? "{oops\n" : `{"n":${n}}\n`))
        .join(""),
    });
    const dataset = troupe.data.read(project.path("n.jsonl")).mapBatches("steps.ts:fussy", { batchSize: 32 });
    const { value: summary, warnings } = await withWarnings(() =>
      dataset.write(project.path("out.jsonl"), { onError: "skip" }),
    );
    assert.deepEqual(
      jsonLines(project.read("out.jsonl")).map(({ n }) => n / 10),
      range(0, 200).filter((n) => ![7, 50, 107].includes(n)),
    );
    assert.deepEqual(
      [summary.rows, summary.failedRows, summary.failuresFile],
      [197, 3, project.path("out.jsonl.errors.jsonl")],
    );
    assert.match(warnings, /3 rows were skipped/);
    const saved = jsonLines(project.read("out.jsonl.errors.jsonl"));
    assert.deepEqual(
      saved.map(({ line, step, row, error }) => [line, step, row, error.code ?? error.name]),
      [
        [8, "fussy", { n: 7 }, "RangeError"],
        [51, "read", "{oops", "BAD_DATA"],
        [108, "fussy", { n: 107 }, "RangeError"],
      ],
    );
    assert.match(saved[0].error.stack, /steps\.ts:10/);

    await troupe.data.from([1]).write(project.path("out.jsonl"));
    assert.ok(!project.has("out.jsonl.errors.jsonl"));
  });

  it("retry as often as they are told, and then stop or skip", async () => {
    const flaky = (failures: number) => (n: number) => {
      if (n === 1 && failures-- > 0) throw new Error("busy");
      return n;
    };
    const rows = troupe.data.from([0, 1, 2]);
    assert.deepEqual(await rows.map(flaky(2), { onError: "retry" }).take(), [0, 1, 2]);
    await assert.rejects(rows.map(flaky(2)).take(3, { onError: "retry", retries: 1 }), /Item 2: .* threw Error: busy/);
    assert.deepEqual(
      (await withWarnings(() => rows.map(flaky(2), { onError: "skip", retries: 1 }).take())).value,
      [0, 2],
    );
    const tooLarge = (batch: number[]) => (batch.length > 2 ? assert.fail("too large") : batch);
    await assert.rejects(
      rows.mapBatches(tooLarge).count(),
      /Item 1: for the batch that begins here, though for none of its rows alone/,
    );
  });

  it("find the row that ends its worker, and give up on a stage that every row ends", async () => {
    const deadly = troupe.data.from(range(0, 60)).map("steps.ts:deadly");
    await assert.rejects(deadly.count(), {
      code: "ROW_FAILED",
      message: /Item 41: this row ends the process.*SIGKILL/s,
    });
    assert.deepEqual(
      (await withWarnings(() => deadly.take(100, { onError: "skip" }))).value,
      range(0, 60).toSpliced(40, 1),
    );
    await assert.rejects(
      troupe.data.from(range(0, 1000)).map("steps.ts:alwaysDeadly", { onError: "skip", concurrency: 1 }).count(),
      /keeps losing its worker.*exited with code 3/,
    );
  });

  it("never skip a fault of the stage itself", async () => {
    const rows = troupe.data.from([1, 2]);
    const failing: [{ count(options): Promise<number> }, RegExp][] = [
      [rows.map("steps.ts:Broken"), /The constructor of Broken threw Error: no weights/],
      [rows.map("steps.ts:Unflushed"), /Unflushed.onStop threw Error: flush failed/],
      [rows.map("steps.ts:Exiting"), /^WorkerDiedError: The stage Exiting keeps losing its worker/],
      [rows.mapBatches((batch) => batch.map(() => {})), /an array of undefined/],
      [rows.map("steps.ts:doubel"), /no export "doubel"/],
      [rows.map(() => {}), /returned nothing for a row/],
      [rows.mapBatches((() => 5) as never), /returned one number\. Return an array of rows/],
      [rows.mapBatches((() => new Response("[1]")) as never), /neither rows nor columns/],
      [rows.mapBatches((batch) => batch.map(async (n) => n)), /Await them with Promise\.all/],
    ];
    for (const [dataset, message] of failing) await assert.rejects(dataset.count({ onError: "skip" }), message);
    assert.throws(() => rows.mapBatches(String as never, { batchsize: 2 } as never), /did you mean "batchSize"/);
  });

  it("are cancelled by a signal, even in code that never yields", async () => {
    const controller = new AbortController();
    const onProgress = ({ stages }: PipelineInfo) => stages[0]?.running && controller.abort(new Error("enough"));
    await assert.rejects(
      troupe.data.from([1]).map("steps.ts:spin").count({ signal: controller.signal, onProgress }),
      /enough/,
    );
    assert.deepEqual(await troupe.data.from(range(0, 50)).map("steps.ts:double").count(), 50);
  });

  it("take exports themselves in a program that Troupe compiled, and run its closures in it", async () => {
    const pids = await project.run(`import { connect } from "troupe";
      import { Batcher } from "troupe/data";
      import { tag, Model } from "./steps";
      const troupe = await connect();
      const [row] = await troupe.data.from([{}]).map(tag).map((row) => tag(row)).take();
      const [actor] = await troupe.data.from([1]).mapBatches(Model, { args: [process.cwd() + "/program-model"], concurrency: 1 }).take();
      console.log(JSON.stringify([...row.pids, actor].map((pid) => pid === process.pid).concat(new Batcher({ batchSize: 1 }).canAdd())));`);
    assert.deepEqual(pids, [false, true, false, true]);
  });
});
