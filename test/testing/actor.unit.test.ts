import assert from "node:assert/strict";
import { deferred } from "../../runtime/base/deferred";
import { currentActor, currentCall, exitActor, type Handle, withOptions } from "../../runtime/sdk";
import { testActor } from "../../runtime/testing/test-actor";
import { silenceLogs } from "./quiet";

let gate = deferred();

class Notes {
  static options = { concurrencyGroups: { io: 1 }, methods: { count: { group: "io" } } };
  state = { count: 0, stops: 0, extra: undefined as unknown };
  inMemory = 0;
  constructor(readonly title = "") {}
  onStop() {
    this.state.stops++;
  }
  add(text: unknown) {
    currentActor().storage.set(["note", this.state.count], text);
    this.inMemory++;
    return ++this.state.count;
  }
  async addSlowly(text: string) {
    this.add(text);
    await currentActor().save();
    this.add("unsaved");
    await gate.promise;
  }
  count() {
    return this.state.count;
  }
  spoil() {
    this.state.extra = () => {};
  }
  who() {
    const { name, key, isRestart, restarts } = currentActor();
    return { name, key, isRestart, restarts, title: this.title, region: process.env.KIT_REGION };
  }
  async *texts() {
    for (const { value } of currentActor().storage.list()) yield value;
  }
  async untilCancelled() {
    await new Promise((resolve) => currentCall().signal.addEventListener("abort", resolve));
  }
  async relay(other: Handle<Notes>, back?: Handle<Notes>): Promise<number> {
    return back ? await other.relay(back) : await other.add("relayed");
  }
  quit() {
    exitActor();
  }
}

describe("testActor", () => {
  silenceLogs();
  beforeEach(() => void (gate = deferred()));

  it("works with or without await, and gives the actor its arguments, options and environment", async () => {
    const { actor } = testActor(Notes, { args: ["todo"], name: "mine", env: { KIT_REGION: "eu" } });
    const expected = { name: "mine", key: undefined, isRestart: false, restarts: 0, title: "todo", region: "eu" };
    assert.deepEqual(await actor.who(), expected);
    assert.equal(process.env.KIT_REGION, undefined);
    await using member = await testActor(Notes, { key: "k" });
    assert.equal(member.instance().title, "k");
    assert.equal((await member.actor.who()).key, "k");
  });

  it("fails where production would", async () => {
    const { actor } = testActor(Notes);
    await assert.rejects(
      actor.add(() => {}),
      { code: "NOT_SENDABLE" },
    );
    await assert.rejects(actor.spoil(), { code: "NOT_SENDABLE" });
    assert.equal((actor as any).onStop, undefined);
    await assert.rejects((actor as any).ad(), /Did you mean "add"/);
    await assert.rejects(withOptions(actor, { timeoutS: 0.001 }).untilCancelled(), { code: "CALL_TIMEOUT" });
    assert.throws(() => testActor(Notes, { maxConcurency: 2 } as never), /did you mean "maxConcurrency"/);
    assert.throws(() => testActor(Notes, { concurrencyGroups: {} }), /does not declare/);
    assert.throws(() => testActor(Notes, { args: [(() => {}) as never] }), { code: "NOT_SENDABLE" });
    await assert.rejects(testActor(Notes, { durable: false }).actor.add(1), /durable: true/);
  });

  for (const options of [{}, { key: "k" }]) {
    const kind = options.key ? "a member" : "an actor";

    it(`restarts ${kind} in good order, from what is stored`, async () => {
      const { actor, storage, restart, instance } = testActor(Notes, options);
      storage.set("seed", new Map([[1, 2]]));
      const added = actor.add("a");
      const restarted = restart();
      assert.equal(await added, 1);
      await restarted;
      assert.deepEqual([instance().state.count, instance().state.stops, instance().inMemory], [1, 1, 0]);
      assert.equal(storage.get(["note", 0]), "a");
      const texts = [];
      for await (const text of actor.texts()) texts.push(text);
      assert.deepEqual(texts, [new Map([[1, 2]]), "a"]);
    });

    it(`crashes ${kind}, which keeps only what it has saved`, async () => {
      const { actor, storage, crash, instance } = await testActor(Notes, options);
      const slow = actor.addSlowly("saved");
      await crash();
      gate.resolve();
      assert.deepEqual(storage.list(), [{ key: ["note", 0], value: "saved" }]);
      assert.deepEqual([await actor.count(), instance().state.stops, (await actor.who()).restarts], [1, 0, 1]);
      await assert.rejects(slow, { code: "ACTOR_UNAVAILABLE" });
    });

    it(`reports ${kind} that cannot start`, async () => {
      class Broken {
        onStart() {
          throw new RangeError("no database");
        }
        ping() {}
      }
      const isDeath = (error: any) => error.code === "ACTOR_DIED" && error.cause instanceof RangeError;
      await assert.rejects(testActor(Broken, options), isDeath);
      await assert.rejects(testActor(Broken, options).actor.ping(), /no database/);
    });
  }

  it("follows concurrency groups, and sends an interrupted call again with maxTaskRetries", async () => {
    const { actor, crash } = testActor(Notes, { maxTaskRetries: 1 });
    const slow = actor.addSlowly("a");
    assert.ok((await actor.count()) > 0);
    await crash();
    gate.resolve();
    await slow;
  });

  it("ends an actor at exitActor(), and still shows its entries", async () => {
    const { actor, storage, restart } = testActor(Notes);
    await actor.add("a");
    await assert.rejects(actor.quit(), { code: "ACTOR_DIED", message: /exitActor/ });
    await assert.rejects(actor.count(), { code: "ACTOR_DIED" });
    assert.equal(storage.list().length, 1);
    await restart();
    assert.equal(await actor.count(), 1);
  });

  it("lets actors call each other, and finds their cycles", async () => {
    const first = testActor(Notes);
    const second = testActor(Notes);
    assert.equal(await first.actor.relay(second.actor), 1);
    await assert.rejects(first.actor.relay(second.actor, first.actor), { code: "CALL_CYCLE" });
  });

  it("stops the timers of a run with that run, and closes in spite of a call that never ends", async () => {
    class Ticker {
      timer = setInterval(() => {}, 1);
      hang() {
        return gate.promise;
      }
    }
    const { actor, instance, restart, close, storage } = await testActor(Ticker);
    const { timer } = instance();
    assert.equal(timer.hasRef(), false);
    await restart();
    assert.equal((timer as any)._destroyed, true);
    const hung = actor.hang();
    await close();
    await assert.rejects(hung, /closed/);
    assert.throws(() => storage.list(), /closed/);
  });
});
