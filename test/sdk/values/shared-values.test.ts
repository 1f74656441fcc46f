import assert from "node:assert/strict";
import { existsSync, readdirSync, statSync } from "node:fs";
import type { Troupe } from "troupe";
import { fromPackage, Project } from "../../support/project";
import { until } from "../../support/wait";

const WORK = `
import { Checkpointable, connect, JobEnvironment } from "troupe";

const seen = new WeakSet();
let lastRead;
export function sum(table) {
  const isSameCopy = seen.has(table);
  seen.add(table);
  lastRead = new WeakRef(table);
  return { sum: table.reduce((a, b) => a + b, 0), isSameCopy, pid: process.pid };
}
export const hasCopy = () => lastRead?.deref() !== undefined;
export const residentMb = () => Math.round(process.memoryUsage.rss() / 1024 ** 2);
export const echo = (value) => value;
export const lookUp = (row, table) => table[row];
export function saveAndSum(table, factor) {
  new JobEnvironment().saveCheckpoint({ args: [table, factor] });
  return sum(table).sum * factor;
}
export class Training extends Checkpointable {
  state = {};
  async run(weights, table, model) {
    const { state } = this;
    if (state.weights) return { weight: state.weights[0], isSameWeights: state.weights === weights, words: state.words, table, isSameLayers: state.layers === model.layers };
    state.layers = model.layers;
    state.words = await (await (await connect()).put(["own"])).get();
    state.weights = weights;
    weights[0]++;
    console.log("trained");
    await new Promise(() => setInterval(() => {}, 1000));
  }
}
export class Lookup {
  constructor(table) { this.table = table; }
  run(row) { return this.table[row]; }
}
export class Owner {
  static options = { durable: true };
  state = {};
  async put(value) { return (this.state.ref = await (await connect()).put(value)); }
  read() { return this.state.ref.get(); }
}
`;

const GONE = { code: "VALUE_GONE" };

const filesOf = (project: Project) =>
  ["values", "values/kept"]
    .map((folder) => project.path(".troupe", folder))
    .flatMap((folder) => (existsSync(folder) ? readdirSync(folder) : []))
    .filter((name) => name !== "kept");

describe("shared values", () => {
  let project: Project;
  let troupe: Troupe;
  const untilNoFiles = () => until(() => filesOf(project).length === 0);

  before(async () => {
    project = new Project({ "work.ts": WORK });
    troupe = await project.connect();
  });
  afterEach(untilNoFiles);
  after(() => project[Symbol.asyncDispose]());

  it("gives a worker one copy, which does not count as its memory and goes after the release", async () => {
    // The value takes twice the room that the limit leaves.
    const options = { maxWorkers: 1, maxMemoryMb: (await troupe.remote("work.ts:residentMb")()) + 48 };
    const sum = troupe.remote("work.ts:sum", options);
    const table = await troupe.put(new Float64Array(12_000_000).fill(1));
    const first = await sum(table);
    assert.deepEqual(await sum(table), { sum: 12_000_000, isSameCopy: true, pid: first.pid });
    assert.deepEqual((await troupe.status()).sharedValues, [
      { owner: "program", pid: process.pid, count: 1, bytes: table.bytes },
    ]);
    await table.release();
    const hasCopy = troupe.remote("work.ts:hasCopy", options);
    await until(async () => !(await hasCopy()));
  });

  it("serves the calls made before a release, at any depth, and fails only the later ones", async () => {
    const echo = troupe.remote("work.ts:echo");
    const rows = [{ id: 1 }];
    const putting = troupe.put(rows);
    rows.pop();
    const ref = await putting;
    assert.deepEqual(await ref.get(), [{ id: 1 }]);
    const earlier = echo({ tables: new Map([["a", [ref]]]) });
    await ref.release();
    await assert.rejects(echo({ ref }), { ...GONE, message: /^args\[0\]\.ref: .*this process has released it/ });
    await assert.rejects(ref.get(), GONE);
    assert.deepEqual(await earlier, { tables: new Map([["a", [[{ id: 1 }]]]]) });
    await untilNoFiles();
    const [late, other] = await Promise.allSettled([echo(ref), echo(2)]);
    assert.equal(late.status === "rejected" && late.reason.code, GONE.code);
    assert.deepEqual(other, { status: "fulfilled", value: 2 });
  });

  it("keeps a constructor's value for as long as its actor or application may start again", async () => {
    const ref = await troupe.put(["a", "b"]);
    const spawning = troupe.actors.spawn("work.ts:Lookup", { name: "lookup", args: [ref], maxRestarts: 1 });
    const deploying = troupe.deployments.deploy("work.ts:Lookup", { name: "app", args: [ref] });
    const [actor, application] = await Promise.all([spawning, deploying]);
    await ref.release();
    await assert.rejects(troupe.actors.spawn("work.ts:Lookup", { args: [ref] }), GONE);
    await troupe.actors.kill(actor, { noRestart: false });
    assert.equal(await until(() => actor.run!(1).catch(() => undefined)), "b");
    assert.equal(await application.run!(0), "a");
    await troupe.actors.kill(actor);
    await troupe.deployments.delete("app");
  });

  it("stays a reference in results and in state, and ends with its actor's process", async () => {
    const owner = await troupe.actors.spawn("work.ts:Owner", { name: "owner" });
    const ref = await owner.put!("text");
    assert.equal(await ref.get(), "text");
    assert.equal((await troupe.status()).sharedValues[0]?.owner, 'Actor "owner"');
    await troupe.actors.kill(owner, { noRestart: false });
    await untilNoFiles();
    await assert.rejects(ref.get(), GONE);
    await until(() => owner.read!().catch((error: { code: string }) => error.code === GONE.code));
    await troupe.actors.kill(owner);
  });

  it("reaches function, class and closure stages, and the debug executor", async () => {
    await using ref = await troupe.put([1, 2, 0]);
    const args = [ref];
    const rows = troupe.data
      .from([0, 1])
      .map("work.ts:lookUp", { args })
      .map("work.ts:Lookup", { args, concurrency: 1 })
      .map((row, { table } = {}) => table[row], { args: [{ table: ref }] });
    assert.deepEqual(await rows.take(2), [0, 1]);
    const job = await troupe.executor("debug").submit(({ table }: { table: number[] }) => table[1], { table: ref });
    assert.equal(await job.result(), 2);
  });

  it("gives the jobs of a sweep one file, with which they run again after the release", async () => {
    const ref = await troupe.put(new Float64Array(10_000).fill(1));
    const submitting = troupe.executor().mapArray("work.ts:saveAndSum", [ref, ref], [1, 2]);
    await ref.release();
    const jobs = await submitting;
    assert.deepEqual(await Promise.all(jobs.map((job) => job.result())), [10_000, 20_000]);
    const { folder } = jobs[0]!.paths;
    const [file] = readdirSync(`${folder}/values`);
    assert.equal(statSync(`${folder}/values/${file}`).nlink, 2);
    assert.ok(statSync(`${folder}/checkpoint.bin`).size < 1000);
    const [again] = await troupe.jobs.rerun(jobs[1]!.jobId);
    assert.equal(await again!.result(), 20_000);
  });

  it("lasts until a batch that was made before its release has been sent or dropped", async () => {
    const executor = troupe.executor();
    const submitAndRelease = async () => {
      await using ref = await troupe.put([7]);
      return await executor.submit("work.ts:lookUp", 0, ref);
    };
    assert.equal(await (await executor.batch(submitAndRelease)).result(), 7);
    const dropped = executor.batch(() => submitAndRelease().then(() => assert.fail("dropped")));
    await assert.rejects(dropped, /dropped/);
  });

  it("brings a pre-empted job back what it had, also if it has changed a value or put its own", async () => {
    await using weights = await troupe.put(new Float64Array(10_000));
    await using table = await troupe.put(["same"]);
    await using model = await troupe.put({ layers: [0] });
    const job = await troupe.executor().submit("work.ts:Training", weights, table, model);
    await until(async () => await job.stdout());
    process.kill((await job.getInfo()).pid!, "SIGUSR2");
    const expected = { weight: 1, isSameWeights: true, words: ["own"], table: ["same"], isSameLayers: true };
    assert.deepEqual(await job.result(), expected);
  });
});

describe("a shared value's file", () => {
  it("ends with a killed owner, also if the runtime was killed first, and outlasts the runtime otherwise", async () => {
    await using project = new Project({ "work.ts": WORK });
    const troupe = await project.connect();
    const program = `require(${JSON.stringify(fromPackage.resolve("troupe"))}).connect().then((troupe) => troupe.put(1))
      .then(() => { console.log("put"); setInterval(() => {}, 1000); });`;
    const owners = [project.startNode(["-e", program]), project.startNode(["-e", program])];
    await until(() => owners.every(({ output }) => output.stdout));
    await using own = await troupe.put("mine");
    owners[0]!.child.kill("SIGKILL");
    await until(() => filesOf(project).length === 2);
    await project.killRuntime();
    owners[1]!.child.kill("SIGKILL");
    await owners[1]!.ended;
    assert.equal(await troupe.remote("work.ts:echo")(own), "mine");
    assert.equal(filesOf(project).length, 1);
  });
});
