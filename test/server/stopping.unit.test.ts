import assert from "node:assert/strict";
import { appendFileSync, utimesSync, writeFileSync } from "node:fs";
import { systemClock } from "../../runtime/base/clock";
import { RunRecord } from "../../runtime/server/run-record";
import { Shutdown } from "../../runtime/server/shutdown";
import { StopReport } from "../../runtime/server/stop-report";
import { Workspace } from "../../runtime/storage/workspace";
import { TestClock } from "../support/clock";
import { scratchFolder } from "../support/scratch-folder";

describe("the steps of a stop", () => {
  it("report a hang and a failure, and go on", async () => {
    const clock = new TestClock();
    const report = new StopReport(5000, clock, () => {});
    const hanging = report.step("end the workers", 15_000, () => new Promise(() => {}));
    await report.step("end the compiler", 15_000, () => assert.fail("It is missing."));
    await clock.advance(15_000);
    await hanging;
    assert.deepEqual(report.warnings, [
      "The stop could not end the compiler: It is missing.",
      "The stop could not end the workers within 15 s.",
    ]);
  });

  it("log every warning, and show the first twenty", () => {
    const log: string[] = [];
    const report = new StopReport(5000, new TestClock(), (line) => log.push(line));
    for (let number = 0; number < 25; number++) report.cutShort(`Actor ${number} was ended.`);
    assert.deepEqual([log.length, report.warnings.length], [25, 21]);
    assert.match(report.warnings.at(-1)!, /5 more warnings/);
  });
});

describe("a worker's exit", () => {
  function watch(signal: string | null, code: number | null = null) {
    const clock = new TestClock();
    const shutdown = new Shutdown(clock);
    const exit: { isOfShutdown?: boolean } = {};
    void shutdown.holdBack({ signal, code, description: "" }).then((answer) => (exit.isOfShutdown = answer));
    return { clock, shutdown, exit };
  }

  it("is held back until the actors are stopped, if the runtime gets the same signal a moment later", async () => {
    for (const { clock, shutdown, exit } of [watch("SIGINT"), watch(null, 143)]) {
      await clock.advance(400);
      shutdown.receive("SIGINT");
      await clock.advance(5000);
      assert.deepEqual(exit, {});
      shutdown.release();
      await clock.advance(0);
      assert.deepEqual(exit, { isOfShutdown: true });
    }
  });

  it("is a crash if the runtime gets no signal, and at once if its cause is another", async () => {
    for (const [{ clock, exit }, waitMs] of [
      [watch("SIGTERM"), 500],
      [watch("SIGKILL"), 0],
      [watch(null, 1), 0],
    ] as const) {
      await clock.advance(waitMs);
      assert.deepEqual(exit, { isOfShutdown: false });
    }
  });
});

describe("a second signal", () => {
  it("cuts a stop short, unless it is an echo of the first or a hang-up", async () => {
    const clock = new TestClock();
    const shutdown = new Shutdown(clock);
    shutdown.receive("SIGINT");
    shutdown.receive("SIGINT");
    await clock.advance(500);
    shutdown.receive("SIGHUP");
    shutdown.receive("SIGTERM");
    assert.equal(await shutdown.insisted, "SIGTERM");
  });
});

describe("the cause of a runtime's crash", () => {
  const OUT_OF_MEMORY = "FATAL ERROR: Reached heap limit Allocation failed - JavaScript heap out of memory\n";

  /** The log begins with the crash of a still earlier run, which must not be blamed. */
  function causeAfter(run: (record: RunRecord, workspace: Workspace) => void) {
    using folder = scratchFolder();
    const workspace = new Workspace(folder.path);
    workspace.prepare();
    writeFileSync(workspace.runtimeLog, OUT_OF_MEMORY);
    const record = new RunRecord(workspace, systemClock);
    record.begin();
    run(record, workspace);
    return new RunRecord(workspace, systemClock).begin().crash?.cause ?? "none";
  }

  const cases: [RegExp, Parameters<typeof causeAfter>[0]][] = [
    [/kill -9/, () => {}],
    [/ran out of memory/, (_, { runtimeLog }) => appendFileSync(runtimeLog, OUT_OF_MEMORY)],
    [/machine was restarted/, (_, workspace) => utimesSync(workspace.path("last-run.jsonl"), 1, 1)],
    [/middle of a stop.*SIGTERM/, (record) => record.noteStopping("it got SIGTERM")],
    [/kill -9/, (_, workspace) => appendFileSync(workspace.path("last-run.jsonl"), '{"hasStop')],
    [/^none$/, (record) => record.noteStopped([])],
  ];
  it("is told as far as it can be known", () => {
    for (const [cause, run] of cases) assert.match(causeAfter(run), cause);
  });
});
