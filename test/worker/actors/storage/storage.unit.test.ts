import assert from "node:assert/strict";
import { statSync } from "node:fs";
import { mock } from "node:test";
import fc from "fast-check";
import { deferred } from "../../../../runtime/base/deferred";
import type { StorageEntry, StorageKey, StorageListOptions } from "../../../../runtime/contracts/actors/storage";
import { MAX_ENTRY_VALUE_BYTES } from "../../../../runtime/contracts/limits";
import { trackRuns } from "../../../../runtime/rpc/run";
import { range } from "../../../support/rows";
import { compareKeys, hasPrefix, keysOf } from "./keys";
import { StoredActor } from "./stored-actor";

const key = keysOf(fc.constantFrom("", "a", "ab", -1, 1, 10));
const listing = fc
  .record({ prefix: key, start: key, end: key, reverse: fc.boolean(), limit: fc.nat(3) }, { requiredKeys: [] })
  .filter(({ prefix, start = prefix, end = prefix }) => {
    return (
      prefix === undefined || (typeof prefix !== "number" && [start, end].every((k) => typeof k === typeof prefix))
    );
  }) as fc.Arbitrary<StorageListOptions>;
const step = fc.oneof(
  { weight: 5, arbitrary: fc.record({ kind: fc.constant("set"), key }) },
  { weight: 1, arbitrary: fc.record({ kind: fc.constant("delete"), key }) },
  { weight: 3, arbitrary: fc.record({ kind: fc.constant("deleteListed"), listing }) },
  { weight: 3, arbitrary: fc.record({ kind: fc.constant("list"), listing }) },
  { weight: 1, arbitrary: fc.record({ kind: fc.constant("save") }) },
);
const modelCall = fc.record({
  steps: fc.array(step, { maxLength: 25, size: "max" }),
  // The step before which an append throws, if the call has that many.
  failedSaveAt: fc.nat(60),
  ending: fc.constantFrom("commit", "commit", "commit", "diskFull", "badState", "kill"),
});

function listed(entries: readonly StorageEntry[], { prefix, start, end, reverse, limit }: StorageListOptions) {
  const chosen = entries
    .filter((entry) => prefix === undefined || hasPrefix(entry.key, prefix))
    .filter((entry) => start === undefined || compareKeys(entry.key, start) >= 0)
    .filter((entry) => end === undefined || compareKeys(entry.key, end) < 0)
    .sort((a, b) => compareKeys(a.key, b.key));
  return (reverse ? chosen.reverse() : chosen).slice(0, limit);
}

describe("an actor's storage", () => {
  let logged: string[];
  before(trackRuns);
  beforeEach(() => {
    logged = [];
    for (const method of ["warn", "error"] as const)
      mock.method(console, method, (text: unknown) => logged.push(String(text)));
  });
  afterEach(() => mock.restoreAll());

  it("is a sorted map that keeps step with the state, through saves, failed commits and kills", async () => {
    const check = fc.asyncProperty(fc.array(modelCall, { minLength: 3, maxLength: 8 }), async (calls) => {
      using actor = await new StoredActor().start();
      let saved = { entries: [] as StorageEntry[], count: 0 };
      for (const { steps, failedSaveAt, ending } of calls) {
        let { entries, count } = saved;
        const without = (gone: StorageKey) => entries.filter((entry) => compareKeys(entry.key, gone) !== 0);
        const stepsDone = deferred();
        const isDoomed = failedSaveAt < steps.length;
        let hasGoneOn = false;
        const answer = actor.call(async ({ storage, save }, object) => {
          const { state } = object;
          const remove = (gone: StorageKey) => {
            assert.equal(storage.delete(gone), without(gone).length < entries.length);
            assert.equal(storage.get(gone), undefined);
            entries = without(gone);
          };
          for (const each of steps.slice(0, failedSaveAt)) {
            if (each.kind === "set") {
              storage.set(each.key, ++state.count);
              entries = [...without(each.key), { key: each.key, value: ++count }];
              assert.equal(storage.get(each.key), count);
            } else if (each.kind === "delete") {
              remove(each.key);
            } else if (each.kind === "save") {
              await save();
              saved = { entries, count };
            } else {
              const found = storage.list(each.listing);
              assert.deepEqual(found, listed(entries, each.listing));
              if (each.kind === "deleteListed") for (const entry of found.slice(0, 2)) remove(entry.key);
            }
          }
          state.count = ++count;
          if (isDoomed) {
            actor.isDiskFull = true;
            await assert.rejects(save(), /disk is full/);
            actor.isDiskFull = false;
            assert.deepEqual(storage.list(), listed(saved.entries, {}));
            object.state.count++;
            assert.throws(() => storage.set("late", 1), /disk is full/);
            hasGoneOn = true;
            return;
          }
          if (ending === "badState") state.callback = () => {};
          actor.isDiskFull = ending === "diskFull";
          stepsDone.resolve();
          if (ending === "kill") await new Promise(() => {});
        });
        if (isDoomed) {
          assert.match((await answer).message, /disk is full/);
          assert.ok(hasGoneOn);
        } else if (ending === "kill") {
          assert.ifError(await Promise.race([stepsDone.promise, answer]));
          await actor.start();
        } else if (ending === "commit") {
          assert.ifError(await answer);
          saved = { entries, count };
        } else {
          assert.match((await answer).message, ending === "diskFull" ? /disk is full/ : /could not be saved/);
          actor.isDiskFull = false;
        }
        assert.deepEqual([actor.storage.list(), actor.state], [listed(saved.entries, {}), { count: saved.count }]);
      }
    });
    await fc.assert(check, { numRuns: 60 });
  }).timeout(120_000);

  it("does not step over what a call has deleted each time that the call takes the first or the last entry", async () => {
    using actor = await new StoredActor().start();
    await actor.mustCall(({ storage }) => range(0, 600).forEach((n) => storage.set(["job", n], n)));
    const { stored } = actor.store;
    const entries = stored.entries.bind(stored);
    let reads = 0;
    stored.entries = function* (...args) {
      for (const entry of entries(...args)) {
        reads++;
        yield entry;
      }
    };
    await actor.mustCall(({ storage }) => {
      for (const n of range(0, 600)) {
        const reverse = n % 2 === 1;
        const [entry] = storage.list({ reverse, limit: 1 });
        assert.equal(entry?.value, reverse ? 599 - (n >> 1) : n >> 1);
        storage.delete(entry.key);
      }
    });
    assert.deepEqual(actor.storage.list(), []);
    assert.ok(reads < 600 * 5, `${reads} reads`);
  });

  it("copies values in and out", async () => {
    using actor = await new StoredActor().start();
    const value = { at: new Date(5), tags: new Set(["a"]), bytes: Buffer.from("hi") };
    actor.storage.set("v", value);
    value.tags.add("b");
    actor.storage.get<typeof value>("v")?.bytes.fill(0);
    assert.deepEqual(actor.storage.get("v"), { ...value, tags: new Set(["a"]) });
  });

  it("refuses bad keys, values and options, and changes nothing", async () => {
    using actor = await new StoredActor().start();
    const { set, get, list, delete: remove } = actor.storage as any;
    set("kept", 1);
    for (const bad of [
      NaN,
      undefined,
      null,
      true,
      1n,
      {},
      new Date(),
      [],
      [["a"]],
      [NaN],
      Array(1),
      "é".repeat(1024),
      range(0, 300),
    ]) {
      for (const use of [set, get, remove])
        assert.throws(() => use(bad, 1), { code: "INVALID_ARGUMENT", message: /^The key of/ });
    }
    assert.throws(() => set("kept", undefined), /use storage\.delete/);
    assert.throws(() => set("kept", { run() {} }), { code: "NOT_SENDABLE", message: /value\.run is a function/ });
    assert.throws(() => set("kept", Buffer.alloc(MAX_ENTRY_VALUE_BYTES + 1)), /the limit is 16 MiB/);
    assert.throws(() => list({ prefx: "a" }), /did you mean "prefix"/);
    assert.throws(() => list({ prefix: ["m"], start: 5 }), /start is a whole key/);
    for (const bad of [
      null,
      "a",
      ["a"],
      { limit: -1 },
      { limit: 1.5 },
      { limit: "5" },
      { reverse: 1 },
      { prefix: 1 },
      { end: {} },
    ]) {
      assert.throws(() => list(bad), { code: "INVALID_ARGUMENT" });
    }
    assert.deepEqual(list(), [{ key: "kept", value: 1 }]);
  });

  it("refuses a listing that would fill the memory", async () => {
    using actor = await new StoredActor().start();
    actor.storage.set("a", 1);
    actor.store.commit();
    const { entryKey, value } = [...actor.store.stored.entries("")][0]!;
    const large = new Uint8Array(100 * 1024 ** 2);
    large.set(value);
    actor.store.stored.entries = () =>
      range(0, 9)
        .map(() => ({ entryKey, value: large }))
        .values();
    assert.throws(() => actor.storage.list(), /first 2 entries fill. Read in pages/);
    assert.equal(actor.storage.list({ limit: 2 }).length, 2);
  });

  it("stores what the constructor, onStart, a read-only method, a timer and onStop have set, and nothing later", async () => {
    using actor = await new StoredActor().start(({ storage }) => {
      storage.set("1 constructor", true);
      return { onStart: () => storage.set("2 onStart", true), onStop: () => storage.set("5 onStop", true) };
    });
    const { storage, save } = actor.instance.context;
    await actor.mustCall(() => storage.set("3 readOnly", true), "read");
    assert.equal([...actor.store.stored.entries("")].length, 3);
    await new Promise((resolve) => void actor.call(() => void setTimeout(() => resolve(storage.set("4 timer", true)))));
    await actor.store.committed();
    assert.equal([...actor.store.stored.entries("")].length, 4);
    await actor.instance.stop();
    await actor.store.committed();
    assert.throws(() => storage.set("late", true), { code: "ACTOR_ENDED" });
    await assert.rejects(save(), { code: "ACTOR_ENDED" });
    assert.equal((await actor.start()).storage.list().length, 5);
  });

  it("needs no state, and lets the class gain one later", async () => {
    using actor = await new StoredActor().start(({ storage }) => ({ storage }));
    await actor.mustCall(({ storage }) => storage.set("a", 1));
    assert.deepEqual(logged, []);
    await actor.start();
    assert.deepEqual([actor.state, actor.storage.get("a")], [{ count: 0 }, 1]);
  });

  it("is inspected page by page in both directions", async () => {
    using actor = await new StoredActor().start();
    assert.deepEqual(Object.keys(actor.instance.inspect()), ["state", "running", "queued", "alarms"]);
    for (const n of range(0, 45)) actor.storage.set([n % 2 ? "odd" : "even", n], n);
    assert.equal(actor.instance.inspect().entries?.length, 20);
    for (const reverse of [false, true]) {
      const pages = [];
      let page: StorageListOptions | undefined = { prefix: ["odd"], limit: 11, reverse };
      while (page) {
        const { entries = [], nextPage } = actor.instance.inspect(page);
        pages.push(entries);
        page = nextPage;
      }
      assert.deepEqual([pages.length, pages.flat()], [2, actor.storage.list({ prefix: ["odd"], reverse })]);
    }
  });

  describe("save()", () => {
    it("writes nothing if nothing has changed", async () => {
      using actor = await new StoredActor().start();
      const { size } = statSync(actor.path);
      await actor.mustCall(({ save }) => save());
      assert.equal(statSync(actor.path).size, size);
    });

    it("rejects if the commit fails, undoes the changes, and fails the call even if that goes on", async () => {
      using actor = await new StoredActor().start();
      for (const spoil of [(state: any) => (state.callback = () => {}), () => (actor.isDiskFull = true)]) {
        const failure = await actor.call(async ({ storage, save }, { state }) => {
          storage.set("a", ++state.count);
          spoil(state);
          await assert.rejects(save());
          actor.isDiskFull = false;
          await assert.rejects(save());
        });
        assert.match(failure.message, /could not be saved|disk is full/);
        assert.deepEqual([actor.storage.list(), actor.state], [[], { count: 0 }]);
      }
    });

    it("keeps the stored state when the constructor calls it, and what onStart has saved before it throws", async () => {
      using actor = await new StoredActor().start();
      await actor.mustCall((_, { state }) => state.count++);
      const starting = actor.start(({ storage, save }) => {
        void save();
        const onStart = async () => {
          storage.set("saved", true);
          await save();
          storage.set("unsaved", true);
          throw new Error("no luck");
        };
        return { state: { count: 0 }, onStart };
      });
      await assert.rejects(starting, /no luck/);
      await actor.start();
      assert.deepEqual([actor.storage.list(), actor.state], [[{ key: "saved", value: true }], { count: 1 }]);
    });
  });
});
