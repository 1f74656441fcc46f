import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { availableParallelism } from "node:os";
import { type Troupe, withOptions, WorkerDiedError } from "troupe";
import { isAlive } from "../../support/processes";
import { Project } from "../../support/project";
import { GATE } from "../../support/sources";
import { failureOf, until } from "../../support/wait";

const FUNCTIONS = `import { appendFileSync, statSync } from "node:fs";
import { connect, currentCall } from "troupe";
${GATE}
export const pid = () => process.pid;
export function invert(n: number) { if (n === 0) throw new RangeError("zero"); if (n < 0) process.exit(2); return 1 / n; }
export async function gated(name: string) { if (name) await gate(name); return process.pid; }
export function dieFirst(file: string, times: number) { appendFileSync(file, "x"); if (statSync(file).size <= times) process.kill(process.pid, "SIGKILL"); return "ok"; }
export function spin(file: string) { writeFileSync(file, String(process.pid)); for (;;); }
export function listen(file: string) { writeFileSync(file, String(process.pid)); return new Promise((resolve) => (currentCall().signal.onabort = resolve)).then(() => writeFileSync(file + ".aborted", "")); }
export function hangUp() { for (const handle of (process as any)._getActiveHandles()) if (handle._handle?.fd > 3) handle.destroy?.(); }
const hoard: Buffer[] = [];
export function leak() { hoard.push(Buffer.alloc(150 * 1024 * 1024, 1)); return process.pid; }
export const surroundings = () => [process.cwd(), process.env.MINE ?? null];
export async function fib(n: number): Promise<number> {
  if (n < 2) return n;
  const remote = (await connect()).remote(fib);
  const [a, b] = await Promise.all([remote(n - 1), remote(n - 2)]);
  return a + b;
}
export class NotAFunction {}`;

async function collect<T>(items: AsyncIterable<T>) {
  const all: T[] = [];
  for await (const item of items) all.push(item);
  return all;
}

describe("parallel functions", () => {
  let project: Project;
  let troupe: Troupe;
  beforeEach(async () => {
    project = new Project({ "fns.ts": FUNCTIONS });
    troupe = await project.connect();
  });
  afterEach(() => project[Symbol.asyncDispose]());

  const remote = (name: string, options = {}) => troupe.remote(`fns.ts:${name}`, options);
  const at = (name: string) => project.path(name);

  it("grow to the CPU count, keep further calls waiting, and shrink when idle", async () => {
    const gated = remote("gated", { idleTimeoutS: 0.2 });
    const names = Array.from({ length: availableParallelism() + 2 }, (_, index) => `g${index}`);
    const calls = Promise.all(names.map((name) => gated(at(name))));
    const reached = () => names.filter((name) => project.has(`${name}.reached`)).length;
    await until(() => reached() >= availableParallelism());
    assert.equal(reached(), availableParallelism());
    project.write(Object.fromEntries(names.map((name) => [`${name}.open`, ""])));
    const pids = new Set(await calls);
    assert.equal(pids.size, availableParallelism());
    await until(() => ![...pids].some(isAlive));
    assert.ok(isAlive(await gated("")));
  });

  it("give back a worker that lives on after the connection to it is lost", async () => {
    const pid = await remote("pid")();
    const error = await failureOf(remote("hangUp", { retries: 0 })());
    assert.match(error.message, /lost its worker.*cannot be reached/);
    await until(() => !isAlive(pid));
    assert.ok(isAlive(await remote("pid")()));
  });

  it("answer a wave of quick calls, and do not leave them behind one that turns out slow", async () => {
    const gated = remote("gated", { maxWorkers: 2 });
    await Promise.all(Array.from({ length: 5000 }, () => gated("")));
    const slow = gated(at("slow"));
    assert.equal((await Promise.all(Array.from({ length: 500 }, () => gated("")))).length, 500);
    project.write({ "slow.open": "" });
    await slow;
  });

  it("map in order, with progress and each item's own error, even one that ends the process", async () => {
    const numbers = Array.from({ length: 3000 }, (_, index) => (index === 10 ? 0 : index === 2000 ? -1 : index + 1));
    const progress: unknown[] = [];
    const results = await collect(remote("invert").map(numbers, { onProgress: (now) => progress.push(now) }));
    assert.deepEqual(
      results.map(({ item }) => item),
      numbers,
    );
    assert.deepEqual(
      results.flatMap(({ index, error }) => (error ? `${index} ${error.name}` : [])),
      ["10 RangeError", "2000 WorkerDiedError"],
    );
    assert.deepEqual(
      [results[3]!.value, progress.length, progress.at(-1)],
      [0.25, 3000, { done: 3000, failed: 2, total: 3000 }],
    );
  });

  it("map an endless source lazily, and close it when the loop is left", async () => {
    const source = { read: 0, isClosed: false };
    async function* numbers() {
      try {
        for (;;) yield ++source.read;
      } finally {
        source.isClosed = true;
      }
    }
    for await (const { item } of remote("invert").map(numbers(), { concurrency: 4 })) {
      assert.ok(source.read <= item + 4);
      if (item === 50) break;
    }
    await until(() => source.isClosed);
  });

  it("map as calls finish when asked to, and stop on a signal", async () => {
    const controller = new AbortController();
    const options = { ordered: false, signal: controller.signal };
    const read = async () => {
      for await (const { item } of remote("gated", { maxWorkers: 2 }).map([at("never"), ""], options))
        controller.abort(`got "${item}"`);
    };
    assert.equal(await failureOf(read()), 'got ""');
    const aborted = remote("pid", { signal: controller.signal });
    for (const signal of [undefined, new AbortController().signal])
      assert.equal(await failureOf(collect(aborted.map([1], { signal }))), 'got ""');
  });

  it("fail with the reason when their worker dies, or are retried if asked", async () => {
    const error = await failureOf(remote("dieFirst")(at("once"), 1));
    assert.ok(error instanceof WorkerDiedError);
    assert.match(error.message, /dieFirst\(\) lost its worker.*killed by SIGKILL/);
    assert.equal(await remote("dieFirst", { retries: 2 })(at("thrice"), 2), "ok");
    assert.deepEqual([project.read("once"), project.read("thrice")], ["x", "xxx"]);
  });

  it("are cancelled by a signal that they can hear, or else by the end of their worker", async () => {
    const cancel = async (name: string) => {
      const controller = new AbortController();
      const call = failureOf(withOptions(remote(name, { maxWorkers: 1 }), { signal: controller.signal })(at(name)));
      const pid = Number(await project.untilWritten(name));
      controller.abort();
      assert.equal((await call).name, "AbortError");
      return [pid, await remote("pid", { maxWorkers: 1 })()];
    };
    // A worker gets one second to hear of it, which a stalled one misses.
    await until(async () => {
      rmSync(at("listen"), { force: true });
      await cancel("listen");
      return project.has("listen.aborted");
    });
    const [spinner, successor] = await cancel("spin");
    assert.notEqual(successor, spinner);
    await until(() => !isAlive(spinner));
  });

  it("can nest without a deadlock or a flood of processes", async () => {
    assert.deepEqual(await Promise.all([9, 10, 8].map((n) => remote("fib")(n))), [34, 55, 21]);
    assert.ok(project.processes().length <= 2 * availableParallelism() + 2);
  });

  it("get a new worker once the old one's resident memory is over the limit", async () => {
    const leak = remote("leak", { maxWorkers: 1, maxMemoryMb: 300 });
    const [first, second, third] = await Promise.all([leak(), leak(), leak()]);
    assert.deepEqual([first === second, second === third], [true, false]);
    await until(() => !isAlive(first));
  });

  it("run in the caller's environment and folder, and their workers end with the caller", async () => {
    project.write({ "sub/.keep": "", ".env": "MINE=from-the-file" });
    const [surroundings, pid] = await project.run(`
      import { connect } from "troupe";
      import { pid, surroundings } from "./fns";
      const troupe = await connect();
      process.chdir("sub");
      process.env.MINE = "from the caller";
      console.log(JSON.stringify([await troupe.remote(surroundings)(), await troupe.remote(pid)()]));`);
    assert.deepEqual(surroundings, [project.path("sub"), "from the caller"]);
    await until(() => !isAlive(pid));
  });

  it("work on after the runtime has crashed", async () => {
    const invert = remote("invert");
    await invert(1);
    await project.killRuntime();
    assert.equal(await invert(2), 0.5);
  });

  it("refuse what cannot run", async () => {
    project.write({ "exits.ts": "export default () => 1;\nprocess.exit(5);" });
    await assert.rejects(troupe.remote("exits.ts")(), /exited with code 5/);
    await assert.rejects(remote("missing")(), { code: "EXPORT_NOT_FOUND" });
    await assert.rejects(remote("NotAFunction")(), { code: "INVALID_TARGET" });
    await assert.rejects(collect(remote("pid").map(5 as any)), /takes an array/);
    assert.throws(() => remote("pid", { maxWorkers: 0 }), /"maxWorkers" must be/);
    assert.throws(() => troupe.remote(() => 1), { code: "UNKNOWN_ORIGIN" });
  });
});
