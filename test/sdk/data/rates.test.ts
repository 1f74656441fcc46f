import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { PipelineInfo, Troupe } from "troupe";
import { greetedControl } from "../../support/control-client";
import { LimitedApi } from "../../support/limited-api";
import { Project } from "../../support/project";
import { ascending, collect, jsonLines, range, withWarnings } from "../../support/rows";
import { failureOf } from "../../support/wait";

const STEPS = `import { appendFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { currentCall } from "troupe";
export async function ask(n, url) {
  const response = await fetch(url + n);
  await response.text();
  if (response.ok) return n;
  throw Object.assign(new Error("Too many requests."), { retryAfterS: Number(response.headers.get("retry-after")) });
}
export const askItem = ({ n, url }) => ask(n, url);
export const askEach = (batch, url) => Promise.all(batch.map((n) => ask(n, url).catch((error) => error)));
export class Stalling {
  constructor(readonly url: string) {}
  onStart() { return sleep(1200); }
  run(n) {
    const answer = ask(n, this.url);
    if (n === 25) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1500);
    return answer;
  }
}
let running = 0;
const gate = new Promise((resolve) => (globalThis.open = resolve));
export async function meet() {
  if (++running === 10) globalThis.open();
  const seen = running;
  await gate;
  running--;
  return { pid: process.pid, seen };
}
export class Trouble {
  constructor(readonly log: string, readonly trouble: string) {}
  async run(n) {
    appendFileSync(this.log, n + "\\n");
    if (n !== 2) return n;
    if (this.trouble === "block") Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
    if (this.trouble === "exit") process.exit(3);
    currentCall().signal.onabort = () => appendFileSync(this.log, "aborted\\n");
    await new Promise(() => {});
  }
  onStop() { appendFileSync(this.log, "stop\\n"); }
}
let tries = 0;
export const hangOnce = (n) => (tries++ === 0 ? new Promise(() => {}) : n);
export const busy = () => { throw Object.assign(new Error("Busy."), { retryAfterS: 3600 }); };
export const poison = async (n) => (n % 2 ? process.exit(3) : n);
export const isEven = async (n) => n % 2 === 0;
export async function* twice(n) { yield n; await sleep(n % 3); yield n; }
export const doubled = ({ n }) => ({ n: n.map((each) => 2 * each) });
export const failAt = (row) => { if (row.n === Number(process.env.FAIL_AT)) throw new Error("Not yet."); return row; };
export const plainKey = (row) => ({ ...row, plain: process.env.GREETING ?? null });
`;

const KEYED = `const greeting = process.env.GREETING;
if (!greeting) throw new Error("No GREETING.");
export const greet = (n) => { if (n === "bad") throw new Error("Refused " + greeting); return { greeting, hasPath: "PATH" in process.env }; };
export const greetAll = (rows) => rows.map(greet);
`;

describe("retries and rates of stages and maps", () => {
  let project: Project;
  let troupe: Troupe;
  before(async () => {
    project = new Project({ "steps.ts": STEPS, "keyed.ts": KEYED, "keys/api": "GREETING=open-sesame-42\n" });
    troupe = await project.connect();
  });
  after(() => project[Symbol.asyncDispose]());

  const numbers = (count: number) => troupe.data.from(range(0, count));
  const logOf = (name: string) => project.read(name).trim().split("\n");

  /** Checks that the rows come out in order, and that the call for each has succeeded exactly once. */
  async function throughApi(count: number, run: (url: string) => Promise<unknown[]>) {
    using api = await LimitedApi.start();
    assert.deepEqual(await run(api.url), range(0, count));
    assert.deepEqual(ascending(api.served.map(Number)), range(0, count));
    return api.refusals;
  }

  it("pass each row once through a service that allows 20 requests a second", async function () {
    this.timeout(120_000);
    const rate = { perS: 20 };
    // On a machine that is overloaded, the service itself may stall for longer than a call keeps its place in the window.
    const spare = { rate, retries: 5 };
    const closure = (url: string) => async (n: number) => ((await fetch(url + n)).ok ? n : assert.fail("Refused."));
    const mapped = async (url: string) => {
      const items = range(0, 60).map((n) => ({ n, url }));
      const askItem = troupe.remote("steps.ts:askItem", { retries: 5, retryExceptions: true });
      return (await collect(askItem.map(items, { rate, inFlight: 5 }))).map(({ value, error }) => error ?? value);
    };
    const paced = Promise.all([
      throughApi(200, (url) =>
        collect(numbers(200).map("steps.ts:ask", { args: [url], concurrency: 2, inFlight: 10, ...spare })),
      ),
      throughApi(70, (url) =>
        collect(numbers(70).map("steps.ts:Stalling", { args: [url], concurrency: 2, inFlight: 10, ...spare })),
      ),
      throughApi(60, (url) => collect(numbers(60).map(closure(url), { inFlight: 10, ...spare }))),
      throughApi(60, mapped),
    ]);
    const unpaced = Promise.all([
      throughApi(60, (url) =>
        collect(numbers(60).map("steps.ts:ask", { args: [url], concurrency: 1, onError: "retry" })),
      ),
      throughApi(64, (url) => collect(numbers(64).mapBatches("steps.ts:askEach", { args: [url], retries: 5 }))),
    ]);
    const [refusals] = await Promise.all([paced, unpaced]);
    assert.ok(
      refusals.every((count) => count <= 2),
      `Refusals: ${refusals.join(", ")}`,
    );
  });

  it("run inFlight calls at once in one process", async () => {
    const ofStage = await collect(numbers(30).map("steps.ts:meet", { inFlight: 10 }));
    const meet = troupe.remote("steps.ts:meet", { maxWorkers: 1 });
    const ofMap = (await collect(meet.map(range(0, 30), { inFlight: 10 }))).map(({ value }) => value as any);
    for (const rows of [ofStage, ofMap]) {
      assert.equal(new Set(rows.map(({ pid }) => pid)).size, 1);
      assert.equal(Math.max(...rows.map(({ seen }) => seen)), 10);
    }
  });

  it("pace every kind of stage, and keep the rows in order", async () => {
    const pace = { inFlight: 8, rate: { perS: 5000 }, timeoutS: 60 };
    const rows = numbers(100)
      .filter("steps.ts:isEven", pace)
      .flatMap("steps.ts:twice", pace)
      .map((n) => ({ n }), pace)
      .mapBatches("steps.ts:doubled", { ...pace, batchSize: 7, format: "columns" });
    assert.deepEqual(
      await collect(rows),
      range(0, 50).flatMap((n) => [{ n: 4 * n }, { n: 4 * n }]),
    );
  });

  it("fail only the row that hangs, blocks its worker or ends it", async () => {
    const run = async (trouble: string, inFlight: number) => {
      const args = [project.path(`${trouble}-${inFlight}`), trouble];
      const stage = numbers(5).map("steps.ts:Trouble", { args, inFlight, timeoutS: 1, onError: "skip" });
      assert.deepEqual(await collect(stage), [0, 1, 3, 4]);
    };
    const stopped = numbers(3).map("steps.ts:Trouble", { args: [project.path("stopped"), "block"], timeoutS: 1 });
    const retried = numbers(2).map("steps.ts:hangOnce", { concurrency: 1, timeoutS: 1, retries: 1 });
    await withWarnings(() =>
      Promise.all([
        ...[run("hang", 1), run("hang", 4), run("block", 1), run("block", 4), run("exit", 4)],
        assert.rejects(stopped.count({ limits: { cpus: 1 } }), {
          code: "ROW_FAILED",
          message: /^Item 3: Trouble did not finish within 1 s\.\nRaise "timeoutS"/,
        }),
        collect(retried).then((rows) => assert.deepEqual(rows, [0, 1])),
      ]),
    );
    for (const name of ["hang-1", "hang-4"]) {
      assert.deepEqual(logOf(name).sort(), ["0", "1", "2", "3", "4", "aborted", "stop"]);
    }
    assert.deepEqual(logOf("block-1"), ["0", "1", "2", "3", "4", "stop"]);
  });

  it("take neither a stall of the caller for a timeout, nor scattered crashes for a broken stage", async () => {
    const seen: number[] = [];
    for await (const n of numbers(8).map((each) => sleep(20, each), { timeoutS: 0.5 })) {
      if (seen.push(n) === 2) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 700);
    }
    assert.deepEqual(seen, range(0, 8));
    const { value } = await withWarnings(() =>
      collect(numbers(10).map("steps.ts:poison", { inFlight: 10, onError: "skip" })),
    );
    assert.deepEqual(value, [0, 2, 4, 6, 8]);
  });

  it("hand rows on from a paced stage before a later batch is full", async () => {
    const sizes = await collect(
      numbers(6)
        .map((n) => n, { rate: { perS: 20 } })
        .mapBatches((rows) => [rows.length]),
    );
    assert.ok(sizes.length > 1);
  });

  it("say what they wait for, and are cancelled while they wait", async () => {
    const cancelAt = async (dataset: { count(options): Promise<number> }, figure: "retrying" | "waitingForRate") => {
      const controller = new AbortController();
      const onProgress = ({ stages }: PipelineInfo) => stages[0]?.[figure] && controller.abort(new Error("enough"));
      await assert.rejects(dataset.count({ signal: controller.signal, onProgress }), /enough/);
    };
    await Promise.all([
      cancelAt(numbers(1).map("steps.ts:busy", { retries: 1 }), "retrying"),
      cancelAt(numbers(1).map("steps.ts:busy", { retries: 1, inFlight: 2 }), "retrying"),
      cancelAt(numbers(2).map(String, { rate: { perS: 0.001 } }), "waitingForRate"),
    ]);
  });

  it("resume a write whose pace and environment have changed", async () => {
    project.write({ "keys/fail": "FAIL_AT=30\n" });
    const rows = range(0, 40).map((n) => ({ n }));
    const write = (options: object) =>
      troupe.data.from(rows).map("steps.ts:failAt", options).write(project.path("resumed.jsonl"));
    await assert.rejects(write({ envFile: "keys/fail" }), /Item 31: failAt threw/);
    const pace = { rate: { perS: 1000 }, inFlight: 4, timeoutS: 60, retries: 2, backoff: { initialS: 0 } };
    const { value: summary } = await withWarnings(() => write(pace));
    assert.ok(summary.resumedRows > 0);
    assert.deepEqual(jsonLines(project.read("resumed.jsonl")), rows);
  });

  it("give an envFile to its stage or function alone, and store none of it", async () => {
    const envFile = "keys/api";
    const greeting = { greeting: "open-sesame-42", hasPath: true };
    const greeted = (item: unknown) => troupe.data.from([item]).map("keyed.ts:greet", { envFile });
    assert.deepEqual(await greeted(1).map("steps.ts:plainKey").take(), [{ ...greeting, plain: null }]);
    assert.deepEqual(await troupe.remote("keyed.ts:greet", { envFile })(1), greeting);

    await failureOf(greeted("bad").write(project.path("greeted.jsonl")));
    const pipeline = (await troupe.status()).pipelines.find(({ name }) => name.endsWith("greeted.jsonl"))!;
    assert.match(pipeline.message, /Refused \$GREETING/);
    const folder = `.troupe/pipelines/${pipeline.id}`;
    for (const name of readdirSync(project.path(folder)))
      assert.doesNotMatch(project.read(`${folder}/${name}`), /sesame/);

    using control = await greetedControl(project);
    const watch = "row";
    await control.ask("debug.begin", { watch, subject: { kind: "program" } });
    const failure = { kind: "row", id: pipeline.id, index: 0 };
    const { result: job } = await control.ask("jobs.debug", { watch, failure, code: "frozen" });
    const { result: target } = await control.ask("debug.next", { watch });
    await control.ask("debug.ready", { watch, pid: target.pid });
    await assert.rejects((await troupe.jobs.get(job.id)).result(), /Refused/);

    const missing = { code: "FILE_NOT_FOUND", message: /Cannot read the envFile .*nowhere/ };
    await assert.rejects(numbers(1).map("keyed.ts:greet", { envFile: "nowhere" }).count(), missing);
    assert.throws(() => troupe.remote("keyed.ts:greet", { envFile: "nowhere" }), missing);
    await assert.rejects(numbers(1).map(String, { envFile }).count(), /is a closure.*"envFile"/);
  });

  it("take these options on the command line", async () => {
    project.write({ "in.jsonl": '{"n":1}\n{"n":2}\n' });
    const flags = "--rate 50 --in-flight 2 --timeout-s 60 --retries -1 --backoff-max-s 1 --env-file keys/api";
    await project.json(...`data in.jsonl --out cli.jsonl --map keyed.ts:greetAll ${flags}`.split(" "));
    assert.equal(jsonLines(project.read("cli.jsonl"))[1].greeting, "open-sesame-42");
  });

  it("refuse a rate that is not one", async () => {
    assert.throws(() => numbers(1).map(String, { rate: { perS: 0 } }), /perS.*above 0/);
    assert.throws(() => numbers(1).map(String, { rate: 20 as never }), /"rate" must be an object/);
    await assert.rejects(collect(troupe.remote("steps.ts:meet").map([1], { inFlight: 0 })), /inFlight.*at least 1/);
  });
});
