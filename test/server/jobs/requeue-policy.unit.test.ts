import assert from "node:assert/strict";
import {
  afterAttempt,
  type AttemptedJob,
  type AttemptOutcome,
  deadlinesOf,
} from "../../../runtime/server/jobs/requeue-policy";

describe("what follows a job's attempt", () => {
  const FIRST = { attempt: 1, timeouts: 0, options: { timeoutMin: 0.2 }, hasCheckpoint: false, isOnCluster: false };
  const PREEMPTION = { kind: "preemption" } as const;
  const TIMEOUT = { kind: "timeout" } as const;
  const TOO_MANY_STARTS = "it has been started 100 times, and is not queued again.";

  const end = (state: string, message: string) => ({ kind: "end", ending: { state, message } });
  const timedOut = (rest: string) => end("TIMEOUT", `it timed out after 12.0 s, ${rest}`);
  const requeue = (attempt: number, timeouts: number, note: string) => ({
    kind: "requeue",
    counts: { attempt, timeouts },
    note,
  });

  function check(title: string, outcome: AttemptOutcome, job: Partial<AttemptedJob>, expected: object) {
    it(title, () => assert.deepEqual(afterAttempt(outcome, { ...FIRST, ...job }), expected));
  }

  for (const state of ["DONE", "FAILED", "CANCELLED", "TIMEOUT"] as const) {
    check(
      `a job that has finished as ${state} stays so, whatever its checkpoint and its attempts`,
      { kind: "finished", ending: { state, message: "why" } },
      { hasCheckpoint: true, attempt: 100, isOnCluster: true },
      end(state, "why"),
    );
  }

  check(
    "a pre-empted job runs again from the start",
    PREEMPTION,
    {},
    requeue(2, 0, "was pre-empted, and runs again from the start."),
  );
  check(
    "a pre-empted job runs again from its checkpoint, even with no timeouts left",
    PREEMPTION,
    { hasCheckpoint: true, attempt: 4, timeouts: 3 },
    requeue(5, 3, "was pre-empted, and runs again from its checkpoint."),
  );
  check(
    "a timeout with a checkpoint is counted",
    TIMEOUT,
    { hasCheckpoint: true, attempt: 5, timeouts: 2 },
    requeue(6, 3, "reached its time limit, and runs again from its checkpoint."),
  );
  check(
    "the fourth timeout is the last by default",
    TIMEOUT,
    { hasCheckpoint: true, attempt: 6, timeouts: 3 },
    timedOut("and has had too many timeouts: 4 attempts in all. A rerun goes on from its checkpoint."),
  );
  check(
    "a maxNumTimeout of 0 makes the first timeout the last",
    TIMEOUT,
    { hasCheckpoint: true, options: { timeoutMin: 0.2, maxNumTimeout: 0 } },
    timedOut("and has had too many timeouts: 1 attempt in all. A rerun goes on from its checkpoint."),
  );
  check(
    "a timeout ends a job that has no checkpoint()",
    { kind: "timeout", isCheckpointable: false },
    {},
    timedOut('and is not checkpointable. Raise "timeoutMin", or give it a checkpoint().'),
  );
  check(
    "a timeout ends a job whose checkpoint() was too slow",
    { kind: "timeout", isCheckpointable: true },
    {},
    timedOut('before its checkpoint() had finished. Raise "signalDelayS".'),
  );
  check(
    "a timeout ends a job that never answered its warning",
    TIMEOUT,
    {},
    timedOut('and was too busy to be asked for a checkpoint. Raise "timeoutMin", or have it call saveCheckpoint().'),
  );

  check(
    "a cluster starts a job a hundredth time",
    PREEMPTION,
    { attempt: 99, isOnCluster: true },
    requeue(100, 0, "was pre-empted, and runs again from the start."),
  );
  check(
    "a cluster gives up after a pre-emption of the hundredth attempt",
    PREEMPTION,
    { attempt: 100, isOnCluster: true },
    end("FAILED", TOO_MANY_STARTS),
  );
  check(
    "a cluster gives up after a timeout of the hundredth attempt",
    TIMEOUT,
    { attempt: 100, isOnCluster: true, hasCheckpoint: true },
    end("FAILED", TOO_MANY_STARTS),
  );
  check(
    "a timeout that ends the job anyway is the reason given for the hundredth attempt",
    { kind: "timeout", isCheckpointable: true },
    { attempt: 100, isOnCluster: true },
    timedOut('before its checkpoint() had finished. Raise "signalDelayS".'),
  );
  check(
    "this machine has no limit on attempts",
    PREEMPTION,
    { attempt: 100 },
    requeue(101, 0, "was pre-empted, and runs again from the start."),
  );
});

describe("an attempt's deadlines", () => {
  it("warn before the limit, or at half of a short one", () => {
    assert.deepEqual(
      [deadlinesOf({}), deadlinesOf({ timeoutMin: 2 }), deadlinesOf({ timeoutMin: 0.5 })],
      [undefined, { warnMs: 90_000, killMs: 120_000 }, { warnMs: 15_000, killMs: 30_000 }],
    );
  });

  it("come early enough for an engine's own limit", () => {
    assert.deepEqual(deadlinesOf({ timeoutMin: 2, signalDelayS: 10 }, 100_000), { warnMs: 90_000, killMs: 100_000 });
  });
});
