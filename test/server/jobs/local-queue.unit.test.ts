import assert from "node:assert/strict";
import { rmSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { deferred } from "../../../runtime/base/deferred";
import { encodeValue } from "../../../runtime/contracts/values/value-writer";
import { Disk, Runtime } from "./fake-runtime";

describe("the local job queue", () => {
  let disk: Disk;
  let runtime: Runtime;
  beforeEach(() => {
    disk = new Disk();
    runtime = new Runtime(disk);
  });
  afterEach(() => rmSync(disk.root, { recursive: true }));

  describe("sharing the machine", () => {
    it("starts jobs as CPUs come free, and lets no small job overtake a large one", async () => {
      await runtime.submit(["first"]);
      await runtime.submit(["large"], { cpus: 2 });
      await runtime.submit(["small"]);
      assert.deepEqual(runtime.states(), ["RUNNING", "QUEUED", "QUEUED"]);
      assert.equal(runtime.message("large"), "Waiting for 2 CPUs to be free.");
      await runtime.finish("first");
      assert.deepEqual(runtime.states(), ["DONE", "RUNNING", "QUEUED"]);
      await runtime.finish("large");
      await runtime.finish("small");
      assert.deepEqual(runtime.states(), ["DONE", "DONE", "DONE"]);
      assert.deepEqual([runtime.queue.isIdle, runtime.machine.claims.size], [true, 0]);
    });

    it("lets jobs pass one that needs what an actor holds", async () => {
      const actor = runtime.machine.take("actor", { CPU: 1 });
      await runtime.submit(["large"], { cpus: 2 });
      await runtime.submit(["small"]);
      assert.deepEqual(runtime.states(), ["QUEUED", "RUNNING"]);
      await runtime.finish("small");
      assert.equal(runtime.queue.isIdle, false);
      actor.release();
      assert.deepEqual(runtime.states(), ["RUNNING", "DONE"]);
    });

    it("lends the CPUs of a job only while that job waits for another", async () => {
      await runtime.submit(["parent"], { cpus: 2 });
      await runtime.submit(["child"]);
      assert.deepEqual(runtime.states(), ["RUNNING", "QUEUED"]);
      const childEnded = deferred();
      const waiting = runtime.queue.lendCpusWhile(runtime.runner("parent").pid, () => childEnded.promise);
      assert.deepEqual(runtime.states(), ["RUNNING", "RUNNING"]);
      await runtime.finish("child");
      childEnded.resolve();
      await waiting;
      await runtime.submit(["late"]);
      assert.deepEqual(runtime.states(), ["RUNNING", "DONE", "QUEUED"]);
    });

    it("runs only maxParallel members of an array, which hold up no other job", async () => {
      await runtime.submit(["a_0", "a_1", "a_2"], { maxParallel: 1 });
      await runtime.submit(["other"]);
      assert.deepEqual(runtime.states(), ["RUNNING", "QUEUED", "QUEUED", "RUNNING"]);
      assert.equal(runtime.message("a_1"), 'Waiting for its turn: "maxParallel" is 1.');
      await runtime.finish("other");
      assert.deepEqual(runtime.states(), ["RUNNING", "QUEUED", "QUEUED", "DONE"]);
      await runtime.cancel("a_1");
      await runtime.finish("a_0");
      assert.deepEqual(runtime.states(), ["DONE", "CANCELLED", "RUNNING", "DONE"]);
    });

    it("fails a job that cannot be started or that crashes, and gives its CPUs to the next", async () => {
      await runtime.submit(["homeless"], { cpus: 2 }, "plain", join(disk.root, "gone"));
      await runtime.submit(["crashing", "last"], { cpus: 2 });
      runtime.runner("crashing").exit(3);
      await runtime.clock.advance(0);
      assert.deepEqual(runtime.states(), ["FAILED", "FAILED", "RUNNING"]);
      assert.match(
        runtime.message("homeless"),
        /^it could not be started: its working folder .*gone no longer exists$/,
      );
      assert.equal(runtime.message("crashing"), "its process exited with code 3 before the function returned.");
    });
  });

  describe("a job that blocks its process after it has returned", () => {
    const endings = {
      "by itself": [{}, 26_000],
      "at its time limit": [{ timeoutMin: 0.1 }, 6000],
      "at a stop": [{}, 5000],
    } as const;
    for (const [when, [options, afterMs]] of Object.entries(endings)) {
      it(`is done with a warning ${when}`, async () => {
        await runtime.submit(["job"], options, "busy");
        runtime.runner("job").holdResult();
        if (when === "at a stop") void runtime.stop(afterMs);
        await runtime.clock.advance(afterMs - 2000);
        assert.deepEqual(runtime.states(), ["RUNNING"]);
        await runtime.clock.advance(2000);
        assert.deepEqual(runtime.states(), ["DONE"]);
        assert.match(runtime.message("job"), /killed after it had returned/);
      });
    }
  });

  describe("time limits", () => {
    // The warning comes after 50 s, and the kill after 60 s.
    const LIMIT = { timeoutMin: 1, signalDelayS: 10 };

    it("warns signalDelayS before the limit, and kills at the limit", async () => {
      await runtime.submit(["job"], LIMIT);
      const { warnings, signals } = runtime.runner("job");
      await runtime.clock.advance(49_999);
      assert.deepEqual(warnings, []);
      await runtime.clock.advance(1);
      assert.deepEqual(warnings, ["timeout"]);
      await runtime.clock.advance(9999);
      assert.deepEqual([runtime.states(), signals], [["RUNNING"], []]);
      await runtime.clock.advance(1);
      assert.deepEqual([runtime.states(), signals], [["TIMEOUT"], ["SIGKILL"]]);
    });

    it("does not count the time in the queue, and keeps the result of a job that ends after its warning", async () => {
      await runtime.submit(["first"], { cpus: 2 });
      await runtime.submit(["job"], LIMIT);
      await runtime.clock.advance(120_000);
      await runtime.finish("first");
      await runtime.clock.advance(55_000);
      await runtime.finish("job");
      await runtime.clock.advance(60_000);
      assert.deepEqual([runtime.states(), runtime.runner("job").signals], [["DONE", "DONE"], []]);
    });

    const WITHOUT_CHECKPOINT = [
      ["plain", /is not checkpointable/],
      ["slow", /before its checkpoint\(\) had finished/],
      ["busy", /too busy to be asked for a checkpoint/],
    ] as const;
    for (const [kind, why] of WITHOUT_CHECKPOINT) {
      it(`ends a ${kind} job that has no checkpoint at its limit, and says why`, async () => {
        await runtime.submit(["job"], LIMIT, kind);
        await runtime.clock.advance(60_000);
        assert.deepEqual(runtime.standing("job"), { state: "TIMEOUT", attempt: 1, timeouts: 0 });
        assert.match(runtime.message("job"), why);
      });
    }

    it("runs a job again from the checkpoint that it saves when warned, behind the jobs that were waiting", async () => {
      await runtime.submit(["job"], { ...LIMIT, cpus: 2 }, "checkpointing");
      const { startedAtMs } = runtime.index.get("job");
      await runtime.submit(["other"]);
      await runtime.clock.advance(50_000);
      assert.deepEqual(runtime.states(), ["QUEUED", "RUNNING"]);
      await runtime.finish("other");
      assert.deepEqual(runtime.standing("job"), { state: "RUNNING", attempt: 2, timeouts: 1 });
      assert.ok(runtime.runner("job").launch.args.includes("--attempt=2"));
      assert.equal(runtime.index.get("job").startedAtMs, startedAtMs);
      const note = "reached its time limit, and runs again from its checkpoint.";
      assert.deepEqual([runtime.log("job"), runtime.events], [`[troupe] The job ${note}\n`, [`Job job ${note}`]]);
    });

    it("runs a killed job again from a checkpoint that it had saved by itself", async () => {
      await runtime.submit(["job"], LIMIT, "busy");
      runtime.runner("job").saveCheckpoint();
      await runtime.clock.advance(60_000);
      assert.deepEqual(runtime.standing("job"), { state: "RUNNING", attempt: 2, timeouts: 1 });
    });

    it("does not take a crash of the next attempt for another wish to run again", async () => {
      await runtime.submit(["job"], LIMIT, "checkpointing");
      await runtime.clock.advance(50_000);
      runtime.runner("job").exit(1);
      await runtime.clock.advance(0);
      assert.deepEqual(runtime.standing("job"), { state: "FAILED", attempt: 2, timeouts: 1 });
    });

    it("gives up after maxNumTimeout, and only then gives the job's turn to the next of its array", async () => {
      await runtime.submit(["a_0", "a_1"], { ...LIMIT, maxNumTimeout: 2, maxParallel: 1 }, "checkpointing");
      await runtime.clock.advance(149_999);
      assert.deepEqual(runtime.states(), ["RUNNING", "QUEUED"]);
      await runtime.clock.advance(1);
      assert.deepEqual(runtime.standing("a_0"), { state: "TIMEOUT", attempt: 3, timeouts: 2 });
      assert.match(runtime.message("a_0"), /too many timeouts: 3 attempts in all/);
      assert.deepEqual(runtime.states(), ["TIMEOUT", "RUNNING"]);
    });
  });

  describe("pre-emption", () => {
    it("runs a job again that leaves by itself, and counts no timeout", async () => {
      await runtime.submit(["job"], { maxNumTimeout: 0 });
      runtime.runner("job").leaveToRunAgain();
      await runtime.clock.advance(0);
      assert.deepEqual(runtime.standing("job"), { state: "RUNNING", attempt: 2, timeouts: 0 });
    });

    it("stops without waiting for jobs that save a checkpoint at once or have none, and the next runtime goes on", async () => {
      await runtime.submit(["saving"], {}, "checkpointing");
      await runtime.submit(["plain", "waiting"]);
      await runtime.stop(5000);
      assert.deepEqual(runtime.states(), ["QUEUED", "QUEUED", "QUEUED"]);
      assert.match(runtime.log("saving"), /was pre-empted, and runs again from its checkpoint/);
      assert.match(runtime.log("plain"), /was pre-empted, and runs again from the start/);

      const next = new Runtime(disk);
      assert.deepEqual(
        ["saving", "plain", "waiting"].map((id) => next.standing(id)),
        [
          { state: "RUNNING", attempt: 2, timeouts: 0 },
          { state: "RUNNING", attempt: 2, timeouts: 0 },
          { state: "QUEUED", attempt: 1, timeouts: 0 },
        ],
      );
    });

    it("waits for a slow checkpoint only until the stop's limit", async () => {
      await runtime.submit(["job"], {}, "slow");
      const { warnings, signals } = runtime.runner("job");
      const stopped = runtime.stop(5000);
      await runtime.clock.advance(4999);
      assert.deepEqual([warnings, signals], [["preemption"], []]);
      await runtime.clock.advance(1);
      await stopped;
      assert.deepEqual([signals, disk.records.get("job")?.state], [["SIGKILL"], "QUEUED"]);
      assert.match(runtime.cutShort.join(), /^Job job had not saved its latest work after 5\.0 s.*from the start/);
      assert.match(runtime.log("job"), /killed before it could save its latest work/);
    });

    it("learns from the folders what a crashed runtime had not saved yet", async () => {
      await runtime.submit(["done", "running"]);
      await runtime.finish("done");
      assert.deepEqual([disk.records.get("done")?.state, disk.records.get("running")?.state], ["QUEUED", "QUEUED"]);
      const next = new Runtime(disk);
      assert.deepEqual(next.standing("done"), { state: "DONE", attempt: 1, timeouts: 0 });
      assert.deepEqual(next.standing("running"), { state: "RUNNING", attempt: 2, timeouts: 0 });
    });

    it("saves a second late what the folders tell", async () => {
      await runtime.submit(["job"]);
      await runtime.clock.advance(999);
      assert.equal(disk.records.get("job")?.state, "QUEUED");
      await runtime.clock.advance(1);
      assert.equal(disk.records.get("job")?.state, "RUNNING");
    });
  });

  describe("a stop signal", () => {
    const REQUEUED = { state: "QUEUED", attempt: 2, timeouts: 0 };
    const afterSignal = (end: (runner: FakeRunner) => void) => (runner: FakeRunner) => {
      runner.noteSignal();
      end(runner);
    };
    const ENDINGS: [string, (runner: FakeRunner) => void, string][] = [
      ["kills the runner", (runner) => runner.kill("SIGHUP"), "FAILED"],
      ["makes the job exit", afterSignal((runner) => runner.exit(0)), "FAILED"],
      ["makes the job throw", afterSignal((runner) => runner.fail()), "FAILED"],
      ["makes the job return", afterSignal((runner) => runner.succeed()), "DONE"],
    ];
    for (const [what, end, stateAlone] of ENDINGS) {
      it(`that ${what} pre-empts the job if the runtime's own comes a moment later`, async () => {
        await runtime.submit(["job", "next"], { cpus: 2 });
        end(runtime.runner("job"));
        await runtime.clock.advance(2999);
        runtime.queue.expectShutdown();
        await runtime.stop(5000);
        assert.deepEqual(
          [runtime.standing("job"), runtime.runner("next"), runtime.cutShort],
          [REQUEUED, undefined, []],
        );
        assert.equal(new Runtime(disk).standing("job").state, "RUNNING");
      });

      it(`that ${what} pre-empts the job if the runtime's own came first`, async () => {
        await runtime.submit(["job", "next"], { cpus: 2 });
        runtime.queue.expectShutdown();
        end(runtime.runner("job"));
        await runtime.clock.advance(0);
        assert.deepEqual([runtime.standing("job"), runtime.runner("next")], [REQUEUED, undefined]);
      });

      it(`that ${what} pre-empts the job if the runtime is killed next`, async () => {
        await runtime.submit(["job"]);
        end(runtime.runner("job"));
        await runtime.clock.advance(100);
        assert.deepEqual(new Runtime(disk).standing("job"), { ...REQUEUED, state: "RUNNING" });
      });

      it(`that ${what} ends the job for good if no shutdown follows`, async () => {
        await runtime.submit(["job"]);
        end(runtime.runner("job"));
        await runtime.clock.advance(3000);
        assert.deepEqual(new Runtime(disk).standing("job"), { state: stateAlone, attempt: 1, timeouts: 0 });
      });
    }

    it("leaves a job done that returns undisturbed during the shutdown", async () => {
      await runtime.submit(["job"]);
      runtime.queue.expectShutdown();
      await runtime.finish("job");
      assert.deepEqual(runtime.states(), ["DONE"]);
    });
  });

  describe("a job's ending", () => {
    it("follows from its folder, and not from its exit code or an earlier result", async () => {
      await runtime.submit(["threw", "first", "stale"]);
      writeFileSync(runtime.index.paths("stale").result, encodeValue({ ok: true, value: 1 }, "result"));
      runtime.runner("threw").fail(0);
      await runtime.finish("first");
      runtime.runner("stale").exit(0);
      await runtime.clock.advance(0);
      assert.deepEqual(runtime.states(), ["FAILED", "DONE", "FAILED"]);
    });

    for (const code of ["EAGAIN", "ENOSPC", "EDQUOT"]) {
      it(`does not come while the system answers its start with ${code}`, async () => {
        runtime.startFault = Object.assign(new Error(`spawn ${code}`), { code });
        await runtime.submit(["first", "second"]);
        await runtime.clock.advance(10_000);
        assert.deepEqual([runtime.states(), runtime.machine.claims.size], [["QUEUED", "QUEUED"], 0]);
        assert.match(runtime.message("first"), new RegExp(`until the system can start a process again.*${code}`));
        runtime.startFault = undefined;
        await runtime.clock.advance(1000);
        assert.deepEqual(runtime.standing("first"), { state: "RUNNING", attempt: 1, timeouts: 0 });
      });
    }
  });

  describe("retries", () => {
    // With its random part, the wait is from 5 to 10 minutes.
    const options = { retries: 1, backoff: { initialS: 600 } };

    it("lets the rest of an array run while a member waits, and fails that member once its retries are used up", async () => {
      await runtime.submit(["a_0", "a_1"], { ...options, maxParallel: 1 });
      runtime.runner("a_0").fail();
      await runtime.clock.advance(0);
      assert.deepEqual(runtime.states(), ["QUEUED", "RUNNING"]);
      await runtime.finish("a_1");
      await runtime.clock.advance(299_000);
      assert.deepEqual([runtime.states()[0], runtime.queue.isIdle, runtime.machine.claims.size], ["QUEUED", false, 0]);
      await runtime.clock.advance(301_000);
      runtime.runner("a_0").fail();
      await runtime.clock.advance(0);
      assert.deepEqual(
        [runtime.standing("a_0"), runtime.queue.isIdle],
        [{ state: "FAILED", attempt: 2, timeouts: 0 }, true],
      );
    });

    it("never starts a job that was cancelled while it waited", async () => {
      await runtime.submit(["job"], options);
      runtime.runner("job").fail();
      await runtime.clock.advance(0);
      await runtime.cancel("job");
      assert.equal(runtime.queue.isIdle, true);
      await runtime.clock.advance(600_000);
      assert.deepEqual(runtime.states(), ["CANCELLED"]);
    });

    it("retries a job that failed just before the runtime died", async () => {
      await runtime.submit(["job"], options);
      const { result } = runtime.index.paths("job");
      writeFileSync(result, encodeValue({ ok: false, error: new Error("boom") }, "result"));
      const now = new Date(runtime.clock.epochMs());
      utimesSync(result, now, now);
      const next = new Runtime(disk);
      assert.deepEqual(
        [next.standing("job"), next.index.get("job").failures],
        [{ state: "QUEUED", attempt: 2, timeouts: 0 }, 1],
      );
    });
  });

  describe("cancelling", () => {
    it("is completed by the next runtime if this one dies meanwhile", async () => {
      await runtime.submit(["a_0", "a_1", "a_2"], {}, "busy");
      void runtime.cancel("a");
      await runtime.clock.advance(0);
      assert.deepEqual(new Runtime(disk).states(), ["CANCELLED", "CANCELLED", "CANCELLED"]);
    });

    it("ends all of an array, starts none of its waiting members, and saves that at once", async () => {
      await runtime.submit(["a_0", "a_1", "a_2"]);
      await runtime.submit(["other"]);
      await runtime.cancel("a");
      assert.deepEqual(runtime.states(), ["CANCELLED", "CANCELLED", "CANCELLED", "RUNNING"]);
      assert.deepEqual([runtime.runner("a_0").signals[0], runtime.runner("a_2")], ["SIGINT", undefined]);
      assert.equal(disk.records.get("a_2")?.state, "CANCELLED");
    });

    it("kills a job that ignores the interrupt after a second, and does not run it again from its checkpoint", async () => {
      await runtime.submit(["job"], {}, "busy");
      const runner = runtime.runner("job");
      runner.saveCheckpoint();
      const cancelled = runtime.cancel("job");
      await runtime.clock.advance(999);
      assert.deepEqual([runtime.states(), runner.signals], [["RUNNING"], ["SIGINT"]]);
      await runtime.clock.advance(1);
      await cancelled;
      assert.deepEqual([runtime.states(), runner.signals], [["CANCELLED"], ["SIGINT", "SIGKILL"]]);
      for (const text of [runtime.message("job"), runtime.log("job")]) assert.match(text, /had not ended 1 s after/);
    });

    it("keeps the result of a job that returns before it is killed", async () => {
      await runtime.submit(["job"], {}, "busy");
      const cancelled = runtime.cancel("job");
      await runtime.finish("job");
      await cancelled;
      assert.deepEqual(runtime.states(), ["DONE"]);
    });

    it("lets the queue move on when the job at its head is cancelled", async () => {
      await runtime.submit(["first"]);
      await runtime.submit(["large"], { cpus: 2 });
      await runtime.submit(["small"]);
      await runtime.cancel("large");
      assert.deepEqual(runtime.states(), ["RUNNING", "CANCELLED", "RUNNING"]);
    });
  });
});
