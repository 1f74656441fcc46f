import fc from "fast-check";
import assert from "node:assert/strict";
import { inspect } from "node:util";
import type { Troupe } from "troupe";
import { anyValue } from "../support/arbitraries";
import { Project } from "../support/project";
import { COUNTER } from "../support/sources";
import { failureOf } from "../support/wait";

const OTHERS = `import { connect } from "troupe";
export class Recorder {
  seen: number[] = [];
  async record(n: number) { for (let turn = n % 3; turn > 0; turn--) await new Promise(setImmediate); this.seen.push(n); }
  all() { return this.seen; }
  mark(box: { marks: number }) { return ++box.marks; }
  unsendable() { return { ok: [() => {}] }; }
  raise(kind: string, { message, cause, ...fields }: any) { throw Object.assign(new (globalThis as any)[kind](message, { cause }), fields); }
  throwText() { throw "only text"; }
  addThrough(counter: any, n: number) { return counter.add(n); }
  async lookUp(name: string) { return (await connect()).actors.get(name); }
}`;

describe("calls", () => {
  let project: Project;
  let troupe: Troupe;
  let counter: any;
  let recorder: any;
  before(async () => {
    project = new Project({ "counter.ts": COUNTER, "others.ts": OTHERS });
    troupe = await project.connect();
    counter = await troupe.actors.spawn("counter.ts:Counter", { name: "counter" });
    recorder = await troupe.actors.spawn("others.ts:Recorder");
  });
  after(() => project[Symbol.asyncDispose]());

  it("run one at a time, in the order made", async () => {
    const numbers = Array.from({ length: 5000 }, (_, n) => n);
    await Promise.all(numbers.map((n) => recorder.record(n)));
    assert.deepEqual(await recorder.all(), numbers);
  });

  it("go straight to the worker, even while the runtime is frozen", async () => {
    await counter.echo(1);
    process.kill(project.runtime.pid, "SIGSTOP");
    assert.equal(await counter.echo(2).finally(() => process.kill(project.runtime.pid, "SIGCONT")), 2);
  });

  it("copy their arguments at the moment of the call, each its own", async () => {
    const box = { marks: 0 };
    const answers = [recorder.mark(box), recorder.mark(box)];
    box.marks = 100;
    assert.deepEqual(await Promise.all(answers), [1, 1]);
  });

  it("carry any value there and back, as structuredClone would", async () => {
    await fc.assert(
      fc.asyncProperty(anyValue, async (value) =>
        assert.deepEqual(await counter.echo([value]), [structuredClone(value)]),
      ),
      { numRuns: 500 },
    );
  });

  it("carry any error back, with its class, name, message, code, cause and fields", async () => {
    const kinds = fc.constantFrom("Error", "TypeError", "RangeError", "SyntaxError");
    const parts = fc.record({
      kind: kinds,
      name: fc.string(),
      message: fc.string(),
      code: fc.string(),
      cause: anyValue,
      detail: anyValue,
    });
    await fc.assert(
      fc.asyncProperty(parts, async ({ kind, ...given }) => {
        const error = await failureOf(recorder.raise(kind, given));
        const { name, message, code, cause, detail } = error;
        assert.ok(error instanceof globalThis[kind] && error.stack.includes("others.ts"));
        assert.deepEqual({ name, message, code, cause, detail }, structuredClone(given));
      }),
      { numRuns: 300 },
    );
  });

  it("carry large arrays, between small calls", async () => {
    const large = Float64Array.from({ length: 2_000_000 }, (_, index) => index);
    assert.deepEqual(await Promise.all([counter.echo("a"), counter.echo(large), counter.echo("b")]), ["a", large, "b"]);
  });

  it("keep large values of different sizes apart while many are under way", async () => {
    const arrays = Array.from({ length: 12 }, (_, index) =>
      new Uint8Array(70_000 * (1 + (index % 5)) ** 2).fill(index),
    );
    for (let round = 0; round < 5; round++)
      assert.deepEqual(await Promise.all(arrays.map((array) => counter.echo(array))), arrays);
  });

  it("reject with the remote error, mapped to its source, and the actor lives on", async () => {
    const before = await counter.add(1);
    const error = await failureOf(counter.fail());
    assert.ok(error instanceof RangeError);
    assert.deepEqual(
      [error.message, { ...error }, (error.cause as Error).message],
      ["out of range", { code: "E_RANGE", limit: 3 }, "the root"],
    );
    assert.match(error.stack!, /at Counter\.fail \(.*counter\.ts:8:\d+\)$/);
    assert.equal(await failureOf(recorder.throwText()), "only text");
    assert.equal(await counter.add(1), before + 1);
  });

  it("name the part of an argument or a result that cannot travel", async () => {
    await assert.rejects(counter.echo({ onDone() {} }), {
      code: "NOT_SENDABLE",
      message: /^args\[0\]\.onDone is a function/,
    });
    await assert.rejects(recorder.unsendable(), { code: "NOT_SENDABLE", message: /^result\.ok\[0\] is a function/ });
  });

  it("carry handles in both directions", async () => {
    const total = await counter.add(0);
    assert.equal(await recorder.addThrough(counter, 5), total + 5);
    assert.equal(await (await recorder.lookUp("counter")).add(5), total + 10);
  });

  it("have handles that are not mistaken for promises or data", () => {
    assert.deepEqual(
      [counter.then, counter.toJSON, counter.onStart, counter.onStop],
      [undefined, undefined, undefined, undefined],
    );
    assert.deepEqual([inspect(counter), `${counter}`], ["[actor counter]", "[actor counter]"]);
  });
});
