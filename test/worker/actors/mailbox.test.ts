import assert from "node:assert/strict";
import { CallCycleError, CallTimeoutError, PendingCallsLimitExceeded, type Troupe, withOptions } from "troupe";
import { Project } from "../../support/project";
import { failureOf, until } from "../../support/wait";

const SOURCE = `import { connect, currentCall } from "troupe";
export class Box {
  log: unknown[] = [];
  produced = 0;
  held: (() => void)[] = [];
  note(value: unknown) { this.log.push(value); }
  read() { return this.log; }
  hold() { return new Promise<void>((resolve) => this.held.push(resolve)); }
  holding() { return this.held.length; }
  release() { this.held.splice(0).forEach((resolve) => resolve()); }
  untilAborted() { return new Promise((resolve) => currentCall().signal.addEventListener("abort", () => resolve(this.note("aborted")))); }
  async *count(to: number, failAt = -1) {
    try {
      for (let n = 0; n < to; n++) { if (n === failAt) throw new RangeError("at " + n); this.produced++; yield n; }
    } finally { this.note("closed"); }
  }
  progress() { return this.produced; }
  async relay(others: any[]) { const [next, ...rest] = others; return next ? await next.relay(rest) : "end"; }
  async holdThenRelay(others: any[]) { await this.hold(); return this.relay(others); }
  async poke(other: any, back: any) { return await other.fireAt(back); }
  async fireAt(back: any) { back.note("fired").catch(console.error); return await back.read().catch((error: any) => error.code); }
  async afterNextSearch(other: any) { await new Promise((resolve) => setTimeout(resolve, 1100)); await other.holding(); }
}
export class Eager {
  async onStart() { await (await (await connect()).actors.get("eager")).hello(); }
  hello() {}
}`;

describe("an actor's mailbox", () => {
  let project: Project;
  let troupe: Troupe;
  before(async () => {
    project = new Project({ "box.ts": SOURCE });
    troupe = await project.connect();
  });
  after(() => project[Symbol.asyncDispose]());

  const side = { group: "side" };
  const spawn = (options = {}) =>
    troupe.actors.spawn("box.ts:Box", {
      concurrencyGroups: { side: 1 },
      methods: { holding: side, release: side, progress: side },
      ...options,
    });

  it("runs maxConcurrency calls at once, while a group's calls get past them, and shows its depth", async () => {
    const box = await spawn({ name: "busy", maxConcurrency: 3 });
    const held = [1, 2, 3, 4, 5].map(() => box.hold());
    assert.equal(await box.holding(), 3);
    const { running, queued } = await troupe.actors.inspect(box);
    assert.deepEqual([running, queued, await withOptions(box, side).read()], [["hold", "hold", "hold"], 2, []]);
    await until(async () => (await troupe.status()).actors.find(({ name }) => name === "busy")!.mailbox === 5);
    await box.release();
    await until(async () => (await box.holding()) === 2);
    await box.release();
    await Promise.all(held);
  });

  it("rejects a call to an undeclared group, and lives on", async () => {
    const box = await spawn();
    await assert.rejects(withOptions(box, { group: "sied" }).read(), {
      code: "UNKNOWN_GROUP",
      message: /Did you mean "side"/,
    });
    assert.deepEqual(await box.read(), []);
  });

  it("keeps the order when an earlier call waits for an argument, or that argument fails", async () => {
    const box = await spawn();
    let provide!: (value: string) => void;
    const calls = [
      box.note(new Promise((resolve) => (provide = resolve))),
      failureOf(box.note(Promise.reject(new Error("no")))),
      box.note("second"),
    ];
    await (await spawn()).read();
    provide("first");
    assert.equal((await Promise.all(calls))[1].message, "no");
    assert.deepEqual(await box.read(), ["first", "second"]);
  });

  it("refuses a call past a handle's maxPendingCalls at once, and takes more when those have finished", async () => {
    const box = await spawn({ name: "bounded", maxPendingCalls: 2 });
    const pending = [box.hold(), box.note(1)];
    await assert.rejects(box.note(2), PendingCallsLimitExceeded);
    await (await troupe.actors.get("bounded")).release();
    await Promise.all(pending);
    assert.deepEqual(await box.read(), [1]);
  });

  it("never runs a queued call that timed out or was cancelled, and tells a running one", async () => {
    const box = await spawn();
    const controller = new AbortController();
    const cancellable = withOptions(box, { signal: controller.signal });
    const cancelled = [cancellable.untilAborted(), cancellable.note("cancelled")].map(failureOf);
    await box.holding();
    await assert.rejects(withOptions(box, { timeoutS: 0.05 }).note("late"), CallTimeoutError);
    controller.abort("enough");
    assert.deepEqual(await Promise.all([...cancelled, failureOf(cancellable.note("after"))]), [
      "enough",
      "enough",
      "enough",
    ]);
    assert.deepEqual(await box.read(), ["aborted"]);
    assert.throws(() => withOptions(box, { timeout: 1 } as any), /did you mean "timeoutS"/);
  });

  it("lets a program end after a call has timed out", async () => {
    const code = await project.run(`
      import { connect, withOptions } from "troupe";
      const box = await (await connect()).actors.spawn("box.ts:Box");
      await withOptions(box, { timeoutS: 0.2 }).hold().catch((error) => console.log(JSON.stringify(error.code)));`);
    assert.equal(code, "CALL_TIMEOUT");
  });

  describe("streaming", () => {
    it("gives every item, and then the error that ended the stream", async () => {
      const box = await spawn({ name: "streams" });
      const items: number[] = [];
      const read = async () => {
        for await (const n of box.count(1000, 500)) items.push(n);
      };
      await assert.rejects(read, new RangeError("at 500"));
      assert.deepEqual(items, [...Array(500).keys()]);
      assert.deepEqual(await project.json("actor", "call", "streams", "count", "3"), [0, 1, 2]);
    });

    it("runs only a little ahead of its consumer, and ends when the consumer leaves", async () => {
      const box = await spawn();
      for await (const n of box.count(Infinity)) {
        assert.ok((await box.progress()) <= n + 17);
        if (n === 100) break;
      }
      assert.deepEqual(await box.read(), ["closed"]);
    });

    it("fails in the loop when the actor dies", async () => {
      const box = await spawn();
      const read = async () => {
        for await (const n of box.count(Infinity)) if (n === 3) await troupe.actors.kill(box);
      };
      await assert.rejects(read, { code: "ACTOR_DIED" });
    });
  });

  describe("cycles", () => {
    it("fails A → B → A, shows the cycle, and leaves both usable", async () => {
      const [a, b] = await Promise.all(["a", "b"].map((name) => spawn({ name })));
      const error = await failureOf(a!.relay([b, a]));
      assert.ok(error instanceof CallCycleError);
      assert.match(error.message, /: a\.relay → b\.relay → a\.relay\./);
      await assert.rejects(a!.relay([a]), /: a\.relay → a\.relay\./);
      assert.equal(await a!.relay([b]), "end");
    });

    it("breaks the deadlock of two calls that cross", async () => {
      const [a, b] = await Promise.all([spawn(), spawn()]);
      const crossing = Promise.allSettled([a.holdThenRelay([b]), b.holdThenRelay([a])]);
      await Promise.all([a.holding(), b.holding()]);
      await Promise.all([a.release(), b.release()]);
      assert.ok(
        (await crossing).some((outcome) => outcome.status === "rejected" && outcome.reason instanceof CallCycleError),
      );
    });

    it("lets a call back in while there is a slot, or while another call can still free one", async () => {
      const [a, b] = await Promise.all([spawn({ maxConcurrency: 2 }), spawn({ maxConcurrency: 2 })]);
      assert.equal(await a.relay([b, a]), "end");
      const held = a.hold();
      const waiting = a.relay([b, a]);
      await until(async () => (await troupe.actors.inspect(a)).queued === 1);
      // Searches for a cycle are at most a second apart. A timer in b's own process cannot overtake the next one.
      await b.afterNextSearch(a);
      await assert.rejects(withOptions(a, { timeoutS: 0.2 }).read(), CallTimeoutError);
      await a.release();
      assert.deepEqual(await Promise.all([held, waiting]), [undefined, "end"]);
      await assert.rejects(a.relay([b, a, b, a]), CallCycleError);
    });

    it("does not mistake a call that nobody awaits for one", async () => {
      const [a, b] = await Promise.all([spawn(), spawn()]);
      // b makes two calls back to a, and awaits only the second. The search that fails that call has passed the first.
      assert.equal(await a.poke(b, a), "CALL_CYCLE");
      assert.deepEqual(await a.read(), ["fired"]);
    });

    it("fails an actor whose onStart waits for the actor itself", async () => {
      const eager = await troupe.actors.spawn("box.ts:Eager", { name: "eager" });
      await assert.rejects(eager.hello(), /eager\.onStart → eager\.hello/);
    });
  });
});
