import assert from "node:assert/strict";
import { troupeError } from "../../../runtime/contracts/errors/errors";
import type { ActorSpec } from "../../../runtime/server/actors/actor-spec";
import { Responsiveness } from "../../../runtime/server/workers/responsiveness";
import { checkAnswers } from "../../../runtime/server/actors/silence";
import { TestClock } from "../../support/clock";
import { FakeRuntime, never } from "../../support/fake-workers";
import { failureOf } from "../../support/wait";

describe("the condition of a supervised actor", () => {
  let runtime: FakeRuntime;
  beforeEach(() => (runtime = new FakeRuntime()));

  const code = { file: "a.ts", exportName: "A", bundle: "b" };
  const common = { address: "a", name: "a", namespace: "default", code, args: "", rules: {}, sleepAfterS: 60 };
  const host = (role: "actor" | "family") => ({ ...common, role, journal: undefined });

  async function start(spec: Partial<ActorSpec> = {}, isRestored = false) {
    const defaults = { id: "a", subject: 'Actor "a"', row: "actor/a", environment: {}, shared: false, log: "a" };
    const actor = runtime.supervisor.start({ ...defaults, host: host("actor"), maxRestarts: 0, ...spec }, isRestored);
    await runtime.settle();
    return actor;
  }
  const locate = () => runtime.supervisor.locate("a", runtime.stopping);
  const throwing = () => Promise.reject(troupeError("ACTOR_DIED", "the constructor threw: no database."));

  describe("whose worker does not answer", () => {
    it("is unresponsive until it answers again, and the status is told of both", async () => {
      const actor = await start();
      const kinds: unknown[] = [];
      runtime.changes.subscribe(() => kinds.push(actor.impairment?.kind));
      runtime.latest.freeze();
      await runtime.clock.advance(10_000);
      assert.match(actor.impairment!.message, /not answered for 5 s.*"troupe actor restart a"/);
      await assert.rejects(checkAnswers(actor), { code: "UNRESPONSIVE" });
      runtime.latest.thaw();
      await runtime.settle();
      assert.deepEqual(kinds, ["UNRESPONSIVE", undefined]);
    });

    it("is found out by a status that is asked for at once", async () => {
      const actor = await start();
      runtime.latest.freeze();
      const kind = runtime.supervisor.checkWorkers().then(() => actor.impairment?.kind);
      await runtime.clock.advance(5000);
      assert.equal(await kind, "UNRESPONSIVE");
    });

    it("is not blamed while a debugger has it, but inspecting it does not hang", async () => {
      const actor = await start();
      runtime.latest.print("Debugger attached.\n");
      runtime.latest.freeze();
      const refusal = failureOf(checkAnswers(actor));
      await runtime.clock.advance(30_000);
      assert.equal(actor.impairment, undefined);
      assert.match((await refusal).message, /paused in a debugger/);
    });

    it("is not blamed for the time in which the runtime itself was suspended", async () => {
      // After a suspension, the time has jumped, and each timer that is due fires once.
      const clock = new TestClock();
      const responsiveness = new Responsiveness(clock, { ping: never, isDebugged: () => false });
      void responsiveness.check();
      await clock.advance(1000);
      const resumedMs = clock.monotonicMs() + 3_600_000;
      clock.monotonicMs = () => resumedMs;
      await clock.advance(1000);
      assert.equal(responsiveness.isUnresponsive, false);
    });
  });

  describe("that is slow to start", () => {
    it("is stuck from 10 s until it is up", async () => {
      runtime.onCreate = () => new Promise((resolve) => runtime.clock.after(20_000, () => resolve(undefined)));
      const actor = await start();
      await runtime.clock.advance(9999);
      assert.equal(actor.impairment?.kind, undefined);
      await runtime.clock.advance(1);
      assert.deepEqual([actor.state, actor.impairment?.kind], ["PENDING", "STUCK"]);
      await assert.rejects(checkAnswers(actor), { code: "UNRESPONSIVE", message: /onStart has not finished/ });
      await runtime.clock.advance(10_000);
      assert.deepEqual([actor.state, actor.impairment], ["ALIVE", undefined]);
    });

    it("is not stuck while it waits for resources", async () => {
      const needs = { cpus: 0, gpus: 1, memoryGb: 0 };
      const actor = await start({ resourceNeed: { cluster: "local", holder: "actor", needs } });
      await runtime.clock.advance(60_000);
      assert.equal(actor.impairment, undefined);
    });
  });

  describe("that has run before, and cannot start", () => {
    it("keeps trying, refuses its callers with the reason, and recovers", async () => {
      runtime.onCreate = throwing;
      const actor = await start({ maxRestarts: -1 }, true);
      const refusal = failureOf(locate());
      await runtime.clock.advance(120_000);
      assert.deepEqual([actor.state, actor.impairment?.kind], ["RESTARTING", "FAILING"]);
      assert.deepEqual([runtime.startGapsMs.at(-1), runtime.notes.length], [5000, 1]);
      assert.equal((await refusal).code, "ACTOR_UNAVAILABLE");
      assert.match((await refusal).message, /keeps trying: the constructor threw: no database/);

      runtime.onCreate = () => {};
      const located = locate();
      await runtime.clock.advance(15_000);
      assert.deepEqual([await located, actor.impairment], [actor.location, undefined]);
    });

    it("lets its callers wait out a start that fails once", async () => {
      const actor = await start({ maxRestarts: -1 });
      runtime.onCreate = () => runtime.workers.length > 2 || throwing();
      runtime.latest.die();
      await runtime.settle();
      assert.deepEqual([await locate(), actor.impairment], [actor.location, undefined]);
    });

    it("dies when its own code has used up maxRestarts", async () => {
      const actor = await start({ maxRestarts: 3 });
      runtime.onCreate = throwing;
      runtime.latest.die();
      await runtime.clock.advance(60_000);
      assert.deepEqual([actor.state, runtime.workers.length], ["DEAD", 4]);
    });

    it("uses up no restart on starts that the machine refuses", async () => {
      const actor = await start({ maxRestarts: 1 });
      runtime.onLaunch = () => {
        throw troupeError("FILE_NOT_FOUND", "Cannot read the envFile.");
      };
      runtime.latest.die();
      await runtime.clock.advance(60_000);
      assert.match(actor.impairment!.message, /keeps trying: Cannot read the envFile/);
      runtime.onLaunch = () => {};
      await runtime.clock.advance(5000);
      assert.deepEqual([actor.state, actor.restarts, actor.impairment], ["ALIVE", 1, undefined]);
    });
  });

  it("is a crash loop also between two crashes, until new code runs", async () => {
    const actor = await start({ maxRestarts: -1 });
    for (let crashes = 0; crashes < 3; crashes++) {
      runtime.latest.die();
      await runtime.clock.advance(4000);
    }
    assert.deepEqual([actor.state, actor.impairment?.kind], ["ALIVE", "CRASHING"]);
    await Promise.all([actor.replace(actor.spec), runtime.settle()]);
    assert.deepEqual([actor.impairment, actor.crashInfo.restarts], [undefined, 3]);
  });

  it("gives a crash its own reason after a forced crash that fell into a reload", async () => {
    const actor = await start({ maxRestarts: -1 });
    runtime.onStop = never;
    await Promise.all([actor.replace(actor.spec), actor.crash("it was killed."), runtime.settle()]);
    runtime.latest.die();
    await runtime.settle();
    assert.equal(actor.crashInfo.lastCrash, "its process exited with code 1.");
  });

  describe("that does not stop in time", () => {
    beforeEach(() => (runtime.onStop = never));

    it("says so in its log, and for a while in its warning, after a reload", async () => {
      const actor = await start();
      await Promise.all([actor.replace(actor.spec), runtime.clock.advance(20_000)]);
      assert.match(runtime.notes.join(), /^Actor "a" did not stop within 20 s/);
      assert.match(actor.warning, /^When it was reloaded, it did not stop within 20 s/);
      await runtime.clock.advance(10 * 60_000);
      assert.equal(actor.warning, "");
    });

    it("is named at a stop of the runtime, with the members that had not stopped", async () => {
      await start({ subject: 'Family "a"', host: host("family") });
      runtime.latest.process.onReport!("a", { members: { awake: 3, total: 9 } });
      const exiting = await start({ id: "b", subject: 'Actor "b"' });
      void exiting.stop("leaving", 20_000);
      const reloading = await start({ id: "c", subject: 'Actor "c"' });
      void reloading.replace(reloading.spec).catch(() => {});
      const sentences: string[] = [];
      const stopped = runtime.supervisor.stopAll({ limitMs: 5000, cutShort: (text) => void sentences.push(text) });
      await Promise.all([stopped, runtime.clock.advance(5000)]);
      assert.match(
        sentences.sort().join("\n"),
        /^Actor "b" did not stop within 5 s.*\nActor "c" did not.*\nFamily "a" did not.* 3 members had not stopped/,
      );
    });
  });
});
