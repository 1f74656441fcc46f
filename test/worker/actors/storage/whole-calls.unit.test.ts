import assert from "node:assert/strict";
import { mock } from "node:test";
import { setImmediate as nextTurn } from "node:timers/promises";
import { deferred } from "../../../../runtime/base/deferred";
import { trackRuns } from "../../../../runtime/rpc/run";
import { StoredActor } from "./stored-actor";

const never = new Promise<never>(() => {});
const keysOf = (actor: StoredActor) => actor.storage.list().map(({ key }) => key);
const spoil = (_: unknown, { state }: any) => void (state.callback = () => {});
const withAlarms = () => ({ state: { count: 0 }, onAlarm() {} });

/** What the next process would find after a kill. */
async function afterKill(actor: StoredActor) {
  await actor.store.committed();
  actor.store.stored.commit = () => {};
  await actor.start();
  return [actor.state, keysOf(actor), Object.keys(actor.instance.inspect().alarms ?? {})];
}

describe("a durable call", () => {
  let logged: string[];
  before(trackRuns);
  beforeEach(() => {
    logged = [];
    for (const method of ["warn", "error"] as const)
      mock.method(console, method, (text: unknown) => logged.push(String(text)));
  });
  afterEach(() => mock.restoreAll());

  describe("whose changes were undone", () => {
    it("stores and sends nothing more, when the commit of the call before it has failed", async () => {
      using actor = await new StoredActor().start(withAlarms);
      const refusals: unknown[] = [];
      actor.isDiskFull = true;
      const first = actor.call(({ storage }) => storage.set("large", 1));
      const failure = await actor.call(async ({ storage, setAlarm, cancelAlarm }, object) => {
        storage.set("debit", 1);
        await first;
        actor.isDiskFull = false;
        object.state.count++;
        const writes = [() => storage.set("credit", 1), () => setAlarm("a", 1), () => cancelAlarm("a")];
        for (const write of [...writes, () => actor.broadcast("done")]) {
          try {
            write();
          } catch (error) {
            refusals.push(error);
          }
        }
      });
      assert.deepEqual(refusals, Array(4).fill(failure));
      assert.deepEqual([actor.sent, await afterKill(actor)], [[], [{ count: 0 }, [], []]]);
    });

    it("is kept apart from later calls, whose changes it sees, even if it never ends", async () => {
      using actor = await new StoredActor(8).start();
      const gates = [deferred(), deferred()];
      const seen: number[] = [];
      void actor.call(async (_, object) => {
        for (const gate of gates) {
          await gate.promise;
          seen.push(object.state.count);
          object.state.count += 100;
          object.state = { count: -1 };
        }
        await never;
      });
      assert.equal((await actor.call(spoil)).code, "NOT_SENDABLE");
      for (const gate of gates) {
        await actor.mustCall(async ({ storage }, object) => {
          storage.set(++object.state.count, true);
          gate.resolve();
          await nextTurn();
        });
      }
      assert.deepEqual(seen, [1, 2]);
      assert.deepEqual(await afterKill(actor), [{ count: 2 }, [1, 2], []]);
    });

    it("does not cost later calls the changes that are made for them by a loop which it has started", async () => {
      using actor = await new StoredActor().start();
      const task = deferred<() => void>();
      let loop!: Promise<void>;
      await actor.call(async ({ save }, object) => {
        loop = task.promise.then((run) => run());
        spoil(undefined, object);
        await save();
      });
      await actor.mustCall(async ({ storage }, object) => {
        task.resolve(() => storage.set("late", ++object.state.count));
        await loop;
      });
      assert.deepEqual(await afterKill(actor), [{ count: 1 }, ["late"], []]);
    });

    it("is warned of, since a timer or a socket's client has no caller to tell", async () => {
      using actor = await new StoredActor().start();
      await actor.call(spoil);
      assert.match(actor.store.report().warning!, /^Changes were undone, since the state .*state\.callback/);
    });

    it("fails although it is readOnly, but only if it has written", async () => {
      using actor = await new StoredActor(8).start();
      const gate = deferred();
      const reader = actor.call(() => gate.promise, "read");
      const writer = actor.call(({ storage }) => (storage.set("a", 1), gate.promise), "read");
      await actor.call(spoil);
      gate.resolve();
      assert.deepEqual([await reader, (await writer).code], [undefined, "NOT_SENDABLE"]);
    });

    it("may be onStop, whose loss is then known", async () => {
      using actor = await new StoredActor().start(({ storage, save }) => ({
        state: { count: 0 },
        async onStop() {
          storage.set("debit", 1);
          actor.isDiskFull = true;
          await save().catch(() => (actor.isDiskFull = false));
          this.state.count++;
        },
      }));
      await actor.instance.stop();
      assert.ok(actor.durable.hasLostLastChanges);
      assert.deepEqual(await afterKill(actor), [{ count: 0 }, [], []]);
    });
  });

  describe("that runs alone", () => {
    for (const [what, change] of Object.entries({
      "an entry": ({ storage }: any) => storage.set("debit", 1),
      "the state": (_: unknown, { state }: any) => state.count++,
    })) {
      it(`is not committed by a timer once it has changed ${what}, although the timer's alarm is`, async () => {
        using actor = await new StoredActor().start(withAlarms);
        void actor.call((...args) => (change(...args), never));
        actor.storage.set("beat", 1);
        actor.instance.context.setAlarm("watchdog", Date.now() + 60_000);
        await actor.store.committed();
        await actor.clock.advance(2000);
        assert.match(logged.join(), /waits for the end of a slow call/);
        assert.deepEqual(await afterKill(actor), [{ count: 0 }, [], ["watchdog"]]);
      });
    }

    it("is not committed by a timer that has written just before it, if it is readOnly", async () => {
      using actor = await new StoredActor().start();
      const gate = deferred();
      void actor.call(({ storage }) => gate.promise.then(() => (storage.set("debit", 1), never)), "read");
      actor.storage.set("beat", 1);
      gate.resolve();
      await nextTurn();
      assert.deepEqual(await afterKill(actor), [{ count: 0 }, ["beat"], []]);
    });

    it("takes a timer's change along at its end", async () => {
      using actor = await new StoredActor().start();
      const gate = deferred();
      const call = actor.mustCall(({ storage }) => (storage.set("debit", 1), gate.promise));
      actor.storage.set("beat", 1);
      await actor.store.committed();
      gate.resolve();
      await call;
      assert.deepEqual(await afterKill(actor), [{ count: 0 }, ["beat", "debit"], []]);
    });

    it("holds nothing back while it has changed nothing", async () => {
      using actor = await new StoredActor().start();
      void actor.call(() => never);
      actor.storage.set("beat", 1);
      assert.deepEqual(await afterKill(actor), [{ count: 0 }, ["beat"], []]);
    });
  });
});
