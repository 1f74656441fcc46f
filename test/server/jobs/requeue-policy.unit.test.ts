import assert from "node:assert/strict";
import {
  afterAttempt,
  type AttemptedJob,
  type AttemptOutcome,
  deadlinesOf,
} from "../../../runtime/server/jobs/requeue-policy";

describe("what follows a job's attempt", () => {
  const FIRST = {
    attempt: 1,
    timeouts: 0,
    options: { timeoutMin: 0.2 },
    hasCheckpoint: false,
    isOnCluster: false,
    endedAtMs: 5000,
    jitter: 0,
  };
  const PREEMPTION = { kind: "preemption" } as const;
  const TIMEOUT = { kind: "timeout" } as const;
  const TOO_MANY_STARTS = "it has been started 100 times, and is not queued again.";

  const end = (state: string, message: string) => ({ kind: "end", ending: { state, message } });
  const timedOut = (rest: string) => end("TIMEOUT", `it timed out after 12.0 s, ${rest}`);
  const requeue = (attempt: number, timeouts: number, note: string) => ({
    kind: "requeue",
    history: { attempt, timeouts, failures: undefined, retryAtMs: undefined, earlierAttempts: undefined },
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

  const failure = (state = "FAILED") =>
    ({ kind: "finished", ending: { state, message: "why\nmore" } }) as AttemptOutcome;

  it("a failure uses one of the retries, after a wait that doubles", () => {
    const options = { retries: 2, backoff: { initialS: 4 } };
    const first = afterAttempt(failure(), { ...FIRST, options });
    assert.ok(first.kind === "retry");
    const earlier = { attempt: 1, state: "FAILED", message: "why", location: undefined, endedAtMs: 5000 };
    assert.deepEqual(first.history, {
      attempt: 2,
      timeouts: 0,
      failures: 1,
      retryAtMs: 9000,
      earlierAttempts: [earlier],
    });
    assert.equal(first.note, "is retried in 4.0 s. Attempt 1 failed: why");
    const second = afterAttempt(failure(), { ...FIRST, ...first.history, options });
    assert.ok(second.kind === "retry");
    assert.equal(second.history.retryAtMs, 13_000);
    assert.equal(afterAttempt(failure(), { ...FIRST, ...second.history, options }).kind, "end");
  });

  it("only failures are retried, and the error has a say", () => {
    const next = (outcome: AttemptOutcome, thrown?: object) => {
      const step = afterAttempt(outcome, { ...FIRST, options: { retries: 1 }, thrown });
      return step.kind === "end" ? "end" : [step.kind, step.history.failures, step.history.retryAtMs];
    };
    assert.deepEqual(next(TIMEOUT), ["retry", 1, 6000]);
    assert.deepEqual(next(PREEMPTION), ["requeue", undefined, undefined]);
    assert.deepEqual(next(failure(), { retryAfterS: 30 }), ["retry", 1, 35_000]);
    assert.equal(next(failure(), { retryable: false }), "end");
    assert.equal(next(failure("CANCELLED")), "end");
    assert.equal(next({ ...failure(), isFinal: true } as AttemptOutcome), "end");
  });

  it("a job that is retried without limit remembers its last ten attempts", () => {
    let job: AttemptedJob = { ...FIRST, options: { retries: -1 }, isOnCluster: true };
    for (let tries = 0; tries < 150; tries++) job = { ...job, ...(afterAttempt(failure(), job) as any).history };
    assert.deepEqual([job.earlierAttempts!.length, job.earlierAttempts![0]!.attempt], [10, 141]);
    assert.equal(afterAttempt(PREEMPTION, job).kind, "requeue");
  });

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
    timedOut(
      'and has had too many timeouts: 4 attempts in all. Raise "maxNumTimeout". A retry or a rerun goes on from its checkpoint.',
    ),
  );
  check(
    "a maxNumTimeout of 0 makes the first timeout the last",
    TIMEOUT,
    { hasCheckpoint: true, options: { timeoutMin: 0.2, maxNumTimeout: 0 } },
    timedOut(
      'and has had too many timeouts: 1 attempt in all. Raise "maxNumTimeout". A retry or a rerun goes on from its checkpoint.',
    ),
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
