import assert from "node:assert/strict";
import { troupeError, type TroupeError } from "../../../runtime/contracts/errors/errors";
import { reasonOf } from "../../../runtime/contracts/errors/explanation";
import { fromWireError, toWireError } from "../../../runtime/contracts/errors/wire-error";
import type { ActorSpec } from "../../../runtime/server/actors/actor-spec";
import { FakeRuntime, never } from "../../support/fake-workers";

describe("a supervised actor", () => {
  let runtime: FakeRuntime;
  beforeEach(() => (runtime = new FakeRuntime()));

  async function start(spec: Partial<ActorSpec>) {
    const actor = runtime.supervisor.start({
      id: "a",
      subject: 'Actor "a"',
      row: "actor/a",
      host: { role: "batcher", address: "a", name: "a", options: { batchSize: 1 }, journal: "" },
      environment: {},
      shared: false,
      log: "a",
      maxRestarts: 0,
      ...spec,
    });
    await runtime.settle();
    return actor;
  }

  /** Crashes the latest worker, and gives the time until the next one starts, in steps of 50 ms. */
  async function crashAndMeasure() {
    const crashed = runtime.latest;
    const crashedMs = runtime.clock.monotonicMs();
    crashed.die();
    await runtime.settle();
    for (let step = 0; runtime.latest === crashed; step++) {
      assert.ok(step < 200, "It never started again.");
      await runtime.clock.advance(50);
    }
    return runtime.latest.startedMs - crashedMs;
  }

  async function delaysOf(crashes: number) {
    const delays: number[] = [];
    while (delays.length < crashes) delays.push(await crashAndMeasure());
    return delays;
  }

  it("restarts at once twice, and then waits ever longer, up to 5 s", async () => {
    const actor = await start({ maxRestarts: -1 });
    assert.deepEqual(await delaysOf(10), [0, 0, 100, 200, 400, 800, 1600, 3200, 5000, 5000]);
    assert.deepEqual(
      [actor.state, runtime.latest.start],
      ["ALIVE", { restarts: 10, isRestart: true, hasSockets: false }],
    );
  });

  it("ends a streak of crashes with a run of 2 s, and not with a shorter one", async () => {
    await start({ maxRestarts: -1 });
    await delaysOf(3);
    await runtime.clock.advance(1999);
    assert.equal(await crashAndMeasure(), 200);
    await runtime.clock.advance(2000);
    assert.deepEqual(await delaysOf(3), [0, 0, 100]);
  });

  it("dies when it has used up maxRestarts, however stable its runs were", async () => {
    const actor = await start({ maxRestarts: 2 });
    const states: string[] = [];
    while (states.length < 3) {
      runtime.latest.die();
      await runtime.clock.advance(60_000);
      states.push(actor.state);
    }
    assert.deepEqual(states, ["ALIVE", "ALIVE", "DEAD"]);
    assert.deepEqual([actor.restarts, actor.death?.isExpected, runtime.workers.length], [2, false, 3]);
  });

  it("is given up when its process has died eight times in a row as it started", async () => {
    runtime.onCreate = (worker) => worker.die();
    const actor = await start({ maxRestarts: -1 });
    await runtime.clock.advance(60_000);
    assert.deepEqual(runtime.startGapsMs, [0, 0, 100, 200, 400, 800, 1600]);
    assert.deepEqual([actor.state, actor.hasRun], ["DEAD", false]);
  });

  it("is never given up for failed starts once it has been up", async () => {
    runtime.onCreate = (worker) => [8, 30].includes(runtime.workers.length) || worker.die();
    const actor = await start({ maxRestarts: -1 });
    await runtime.clock.advance(60_000);
    assert.equal(actor.state, "ALIVE");
    runtime.latest.die();
    await runtime.clock.advance(120_000);
    assert.deepEqual([actor.state, runtime.workers.length], ["ALIVE", 30]);
  });

  it("is not started again if its constructor throws", async () => {
    runtime.onCreate = () => Promise.reject(troupeError("LOAD_FAILED", "its constructor threw."));
    const actor = await start({ maxRestarts: -1 });
    await runtime.clock.advance(60_000);
    assert.deepEqual([actor.state, actor.message, runtime.workers.length], ["DEAD", "its constructor threw.", 1]);
  });

  it("stays dead if it is killed while it waits to restart", async () => {
    const actor = await start({ maxRestarts: -1 });
    await delaysOf(2);
    runtime.latest.die();
    await runtime.clock.advance(99);
    assert.equal(actor.state, "RESTARTING");
    await actor.kill("it was killed.");
    await runtime.clock.advance(60_000);
    assert.deepEqual([actor.state, runtime.workers.length], ["DEAD", 3]);
  });

  it("outlives the loss of its node without any restarts left, if its spec says so", async () => {
    const actor = await start({ maxRestarts: 0, outlivesNode: true });
    runtime.latest.die({ isNodeLost: true });
    await runtime.settle();
    assert.equal(actor.state, "ALIVE");
  });

  it("gets 20 s to hand over to its replacement, which starts only after that", async () => {
    runtime.onStop = never;
    const actor = await start({});
    const replaced = actor.replace(actor.spec);
    await runtime.clock.advance(19_999);
    assert.deepEqual([actor.message, runtime.workers.length], ["it is being reloaded.", 1]);
    await runtime.clock.advance(1);
    await replaced;
    assert.deepEqual([actor.state, runtime.workers[0]!.exit?.signal], ["ALIVE", "SIGKILL"]);
  });

  it("tells a caller after 5 s that a run which it has lost has not ended", async () => {
    const actor = await start({});
    const fate = runtime.supervisor.fate("a", actor.location!.incarnation);
    await runtime.clock.advance(5000);
    const { hasEnded, error } = await fate;
    assert.equal(hasEnded, false);
    assert.equal(error.reason?.message, "its process cannot be reached. Restart the runtime if that lasts.");
  });

  describe("whose worker has printed something", () => {
    const summary = "its process exited with code 1.";
    const message = `${summary} The end of its log:\nlast words`;

    async function crash(maxRestarts: number) {
      const actor = await start({ maxRestarts });
      const fate = runtime.supervisor.fate("a", actor.location!.incarnation);
      runtime.latest.print("last words\n");
      runtime.latest.die();
      await runtime.settle();
      return { actor, error: fromWireError((await fate).error) as TroupeError };
    }

    it("dies with a reason that has the log's tail, and a summary that has not", async () => {
      const { actor, error } = await crash(0);
      assert.deepEqual(
        [error.code, error.message, error.reason?.message, error.summary],
        ["ACTOR_DIED", `Actor "a" is dead: ${message}`, message, `Actor "a" is dead: ${summary}`],
      );
      assert.deepEqual([actor.message, actor.summary], [message, summary]);
      assert.deepEqual(reasonOf(fromWireError(toWireError(error))), { message, summary });
      assert.deepEqual(runtime.notes, [`Actor "a": ${summary}`]);
      assert.deepEqual(runtime.announcements, [`Actor "a" is dead: ${summary}`]);
    });

    it("gives the same for an interrupted call, if it restarts", async () => {
      const { error } = await crash(1);
      const opening = 'Actor "a" could not finish the call, which may or may not have run: ';
      assert.deepEqual(
        [error.code, error.message, error.reason?.message, error.summary],
        ["ACTOR_UNAVAILABLE", opening + message, message, opening + summary],
      );
    });

    it("gives the same if the worker dies as it starts", async () => {
      runtime.onCreate = (worker) => {
        worker.print("last words\n");
        worker.die();
      };
      const actor = await start({});
      assert.deepEqual([actor.message, actor.summary], [message, summary]);
    });
  });

  it("has no summary where there is no log tail", async () => {
    const actor = await start({});
    runtime.latest.die();
    await runtime.settle();
    assert.deepEqual([actor.message, actor.summary], ["its process exited with code 1.", undefined]);
    assert.ok(!("summary" in actor.death!.error));
  });
});
