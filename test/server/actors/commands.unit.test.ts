import assert from "node:assert/strict";
import { mkdirSync, readdirSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { StateJournal } from "../../../runtime/storage/state-journal";
import { never } from "../../support/fake-workers";
import { scratchFolder } from "../../support/scratch-folder";
import { FakeActors } from "./fake-actors";

describe("commands for an actor", () => {
  let folder: ReturnType<typeof scratchFolder>;
  let runtime: FakeActors;
  beforeEach(() => {
    folder = scratchFolder();
    runtime = new FakeActors(folder.path);
  });
  afterEach(() => folder[Symbol.dispose]());

  const journals = () => readdirSync(join(folder.path, "actors"));

  async function register(source: string, options = {}) {
    runtime.source = source;
    return runtime.register(options);
  }

  async function reload(source: string) {
    runtime.source = source;
    return runtime.send("reload");
  }

  async function deploy(source: string) {
    runtime.source = source;
    return runtime.deploy();
  }

  describe("that come while a reload is stuck", () => {
    const takeOvers = {
      reload: [() => reload("v2"), "v2"],
      restart: [() => runtime.send("restart"), "v1"],
      deploy: [() => deploy("v2"), "v2"],
      registration: [() => register("v2"), "v2"],
    } as const;
    for (const [name, [command, expected]] of Object.entries(takeOvers)) {
      it(`take over, as a ${name} does, and the reload's caller is told`, async () => {
        await register("v1");
        const stuck = await reload("hangs");
        const later = await command();
        await runtime.clock.advance(11_000);
        assert.match(stuck.outcome, /^RELOAD_FAILED: .*goes on with its old code.*a later command took over/);
        assert.deepEqual([later.outcome, runtime.info.state, runtime.running], ["done", "ALIVE", expected]);
      });
    }

    it("take over from a top level that never ends", async () => {
      await register("v1");
      const stuck = await reload("loads");
      const later = await reload("v2");
      await runtime.clock.advance(11_000);
      assert.match(stuck.outcome, /top level of a.ts was still running/);
      assert.deepEqual([later.outcome, runtime.running], ["done", "v2"]);
    });

    it("neither run nor take over if their caller has gone", async () => {
      await register("writes");
      const stuck = await reload("hangs");
      (await runtime.send("reset")).interrupt();
      await runtime.clock.advance(60_000);
      assert.equal(stuck.outcome, "waiting");
      stuck.interrupt();
      await runtime.clock.advance(1000);
      assert.deepEqual([runtime.info.state, runtime.running, journals().length], ["ALIVE", "writes", 1]);
    });

    it("are not needed for the old code to come back after two minutes", async () => {
      await register("v1");
      const stuck = await reload("hangs");
      await runtime.clock.advance(121_000);
      assert.match(stuck.outcome, /old code: the new code had not finished starting after 2 min/);
      assert.deepEqual([runtime.info.state, runtime.running], ["ALIVE", "v1"]);
    });
  });

  describe("whose first start is stuck", () => {
    for (const options of [{}, { getIfExists: true }]) {
      it(`let mended code be registered with ${JSON.stringify(options)}`, async () => {
        await register("hangs");
        const mended = await register("v2", options);
        await runtime.clock.advance(10_000);
        assert.deepEqual([mended.outcome, runtime.info.state, runtime.running], ["done", "ALIVE", "v2"]);
        assert.equal(runtime.store.all("actors").length, 1);
      });
    }

    it("leave it to those who ask for the same code with getIfExists", async () => {
      await register("hangs");
      await runtime.clock.advance(60_000);
      assert.deepEqual([(await runtime.register({ getIfExists: true })).outcome, runtime.workers.length], ["done", 1]);
    });

    it("say that a restart has not helped", async () => {
      await register("hangs");
      const restart = await runtime.send("restart");
      await runtime.clock.advance(11_000);
      assert.match(restart.outcome, /^UNRESPONSIVE: Actor "a" is not up yet/);
    });
  });

  it("do not reset an actor whose caller goes while it stops", async () => {
    await register("writes");
    runtime.onStop = never;
    (await runtime.send("reset")).interrupt();
    runtime.onCreate = () => {};
    await runtime.clock.advance(20_000);
    assert.deepEqual([runtime.info.state, journals().length], ["ALIVE", 1]);
  });

  describe("never put old code on new state", () => {
    // The new source; whether the reload succeeds; the code that runs then, and after a kill of the runtime.
    const cases = [
      ["throws", /RELOAD_FAILED: .*old code/, "v1"],
      ["writes and throws", /RELOAD_FAILED: .*stays on its new code/, "writes and throws"],
      ["fills the disk", /old code: the reload could not be saved \(ENOSPC/, "v1"],
      ["fills the disk and throws", /RELOAD_FAILED: .*old code/, "v1"],
      ["writes and fills the disk", /^done/, "writes and fills the disk"],
    ] as const;
    for (const [source, outcome, expected] of cases) {
      it(`when the new code ${source}`, async () => {
        await register("v1");
        assert.match((await reload(source)).outcome, outcome);
        assert.deepEqual([runtime.running, (await runtime.afterKill()).running], [expected, expected]);
      });
    }

    for (const [source, expected] of [
      ["hangs", "v1"],
      ["writes and hangs", "writes and hangs"],
    ] as const) {
      it(`when the runtime is killed while the new code ${source}`, async () => {
        await register("v1");
        await reload(source);
        const next = await runtime.afterKill();
        assert.deepEqual([next.running, next.store.all("actors")[0].pendingUpdate], [expected, undefined]);
      });
    }
  });

  describe("never put the actor on new code that has neither started nor written", () => {
    const journal = () => join(folder.path, "actors", journals()[0]!);
    const harmless = {
      "the journal is copied": () => utimesSync(journal(), 1, 1),
      "the journal is probed for room": () => {
        const stored = new StateJournal(journal());
        assert.ok(stored.isWritableAgain());
        stored.close();
      },
    };
    for (const [name, happen] of Object.entries(harmless)) {
      it(`when ${name}`, async () => {
        await register("writes");
        await reload("hangs");
        happen();
        assert.equal((await runtime.afterKill()).running, "writes");
      });
    }

    it("when the old code writes before the end of the reload could be stored", async () => {
      await register("v1");
      await reload("writes");
      assert.match((await reload("fills the disk and throws")).outcome, /goes on with its old code/);
      assert.ok(runtime.store.all("actors")[0].pendingUpdate);
      assert.equal((await runtime.afterKill()).running, "writes");
    });

    it("when the same code has written at an earlier time", async () => {
      await register("v1");
      await reload("writes");
      await reload("v2");
      runtime.onCreate = never;
      await reload("writes");
      assert.equal((await runtime.afterKill()).running, "v2");
    });
  });

  it("change nothing at all when the store refuses them", async () => {
    await register("v1");
    runtime.store.isFull = true;
    const refused = [await reload("v2"), await runtime.send("kill", { noRestart: true })];
    for (const { outcome } of refused) assert.match(outcome, /^STORAGE_FAILED/);
    assert.deepEqual([runtime.info.state, runtime.workers.length], ["ALIVE", 1]);
  });

  it("store a death once the disk has room again", async () => {
    await register("v1", { maxRestarts: 0 });
    runtime.store.isFull = true;
    runtime.latest.die();
    await runtime.clock.advance(5000);
    runtime.store.isFull = false;
    await runtime.clock.advance(1000);
    assert.equal((await runtime.afterKill()).info.state, "DEAD");
  });

  describe("restart a dead actor under its id", () => {
    it("with the code that it had", async () => {
      await register("v1", { maxRestarts: 0 });
      const { id } = runtime.info;
      runtime.latest.die();
      await runtime.settle();
      runtime.source = "v2";
      assert.equal((await runtime.send("restart")).outcome, "done");
      assert.deepEqual([runtime.info.id, runtime.info.state, runtime.running], [id, "ALIVE", "v1"]);
      assert.equal((await runtime.afterKill()).info.state, "ALIVE");
    });

    it("and keep its crashes in the status", async () => {
      await register("v1", { maxRestarts: 1 });
      for (const description of ["crashed", "crashed again"]) {
        runtime.latest.die({ description });
        await runtime.settle();
      }
      await runtime.send("restart");
      const facts = () => [runtime.info.state, runtime.info.restarts, runtime.info.lastCrash];
      assert.deepEqual(facts(), ["ALIVE", 1, "its process crashed again."]);
      runtime.latest.die({ description: "crashed anew" });
      await runtime.settle();
      assert.deepEqual(facts(), ["ALIVE", 2, "its process crashed anew."]);
    });

    it("with the current code if it never came up", async () => {
      await register("throws");
      assert.match((await runtime.send("restart")).outcome, /^ACTOR_DIED: .*the constructor threw/);
      runtime.source = "v2";
      assert.deepEqual([(await runtime.send("restart")).outcome, runtime.running], ["done", "v2"]);
    });
  });

  describe("that troupe.json declares", () => {
    it("keep it in sight when its constructor has thrown, and try it again", async () => {
      await deploy("throws");
      runtime = await runtime.afterKill();
      assert.deepEqual([runtime.info.state, runtime.info.isDeclared], ["DEAD", true]);
      await deploy("v2");
      assert.deepEqual([runtime.info.state, runtime.info.isDeclared], ["ALIVE", true]);
    });

    it("leave a slow start of unchanged code alone until it is far overdue", async () => {
      await deploy("hangs");
      await runtime.clock.advance(60_000);
      assert.deepEqual([(await runtime.deploy()).outcome, runtime.workers.length], ["done", 1]);
      await runtime.clock.advance(61_000);
      assert.deepEqual([(await runtime.deploy()).outcome, runtime.workers.length], ["done", 2]);
    });

    it("leave a slow start of the update that they ask for alone", async () => {
      await deploy("v1");
      await deploy("hangs");
      const early = await runtime.deploy();
      assert.equal(early.outcome, "waiting");
      await runtime.clock.advance(20_000);
      const late = await runtime.deploy();
      await runtime.clock.advance(20_000);
      assert.deepEqual([early.outcome, late.outcome, runtime.workers.length], ["done", "done", 2]);
    });

    it("go back to the old code once the start is stuck, if they were interrupted before that", async () => {
      await deploy("v1");
      const interrupted = await deploy("hangs");
      await runtime.clock.advance(4000);
      interrupted.interrupt();
      await runtime.clock.advance(7000);
      assert.deepEqual([runtime.info.state, runtime.running], ["ALIVE", "v1"]);
      assert.match(runtime.info.warning, /old code.*the command was interrupted/);
    });

    it("leave a slow start running if they go after their answer, or are given again", async () => {
      await deploy("v1");
      const impatient = await deploy("hangs");
      await runtime.clock.advance(40_000);
      impatient.interrupt();
      await runtime.clock.advance(20_000);
      assert.equal(runtime.running, "hangs");

      (await deploy("hangs too")).interrupt();
      await runtime.clock.advance(2000);
      await runtime.deploy();
      await runtime.clock.advance(20_000);
      assert.equal(runtime.running, "hangs too");
    });

    it("try one that cannot start again at once", async () => {
      await deploy("v1");
      runtime.onCreate = () => Promise.reject(new Error("no database"));
      runtime.latest.die();
      await runtime.clock.advance(20_000);
      runtime.onCreate = () => {};
      await runtime.deploy();
      assert.equal(runtime.info.state, "ALIVE");
    });

    it("do not wait for an update that is stuck, and report in the status how it ends", async () => {
      await deploy("v1");
      const stuck = await deploy("hangs");
      await runtime.clock.advance(10_000);
      assert.deepEqual([stuck.outcome, runtime.info.impairment?.kind], ["done", "STUCK"]);
      await runtime.clock.advance(111_000);
      assert.match(`${runtime.info.state} ${runtime.info.deployFailure}`, /^ALIVE .*goes on with its old code/);
      await deploy("v1");
      assert.equal(runtime.info.warning, "");
    });
  });

  it("leave no empty journal and no interrupted compaction behind", async () => {
    await register("writes");
    const kept = journals();
    mkdirSync(join(folder.path, "actors"), { recursive: true });
    writeFileSync(join(folder.path, "actors", "refused.actor.journal"), "");
    writeFileSync(join(folder.path, "actors", "gone.family.journal.tmp"), "half");
    await runtime.feature.tidy!();
    assert.deepEqual(journals(), kept);
  });
});
