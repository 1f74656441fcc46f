import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { sleep } from "../../../runtime/base/clock";
import { decodeArguments } from "../../../runtime/contracts/values/decode-arguments";
import { failureOf } from "../../support/wait";
import { ScheduleRig } from "./schedule-rig";

const NEVER = new AbortController().signal;
const OSLO = "Europe/Oslo";

/** A schedule for 03:00 UTC, which is declared at noon on 1 May. */
const nightly = () => ScheduleRig.start("2030-05-01T12:00Z", {});

describe("a schedule, across a change of daylight saving", () => {
  // In Oslo, 02:00 becomes 03:00 on 31 March 2030, and 03:00 becomes 02:00 on 27 October, both at 01:00 UTC.
  const NIGHTS = [
    { title: "runs a time that is skipped once", day: "2030-03-31", time: "31 01:00", next: "2030-04-01T00:30Z" },
    { title: "runs a time that is repeated once", day: "2030-10-27", time: "27 00:30", next: "2030-10-28T01:30Z" },
  ];

  for (const { title, day, time, next } of NIGHTS) {
    it(`${title}, also with a restart in between`, async () => {
      await using rig = await ScheduleRig.start(`${day}T00:20Z`, { cron: "30 2 * * *", timeZone: OSLO });
      await rig.minutes(50);
      await rig.restart();
      await rig.minutes(60);
      assert.deepEqual(rig.times, [time]);
      assert.equal(rig.info.nextRunAtMs, Date.parse(next));
    });

    it(`keeps the rhythm of a quarter of an hour on ${day}`, async () => {
      await using rig = await ScheduleRig.start(`${day}T00:20Z`, { cron: "*/15 * * * *", timeZone: OSLO });
      await rig.minutes(110);
      const times = rig.times.map((each) => each.slice(3));
      assert.deepEqual(times, ["00:30", "00:45", "01:00", "01:15", "01:30", "01:45", "02:00"]);
    });
  }
});

describe("a schedule", () => {
  it("runs once for all the times that the machine has slept through, soon after it wakes", async () => {
    await using rig = await nightly();
    rig.jumpTo("2030-05-09T08:00Z");
    await rig.minutes(5);
    await rig.pass("2030-05-10T03:00Z");
    assert.deepEqual(rig.times, ["09 08:00", "10 03:00"]);
  });

  it("runs once for the times at which the runtime was down, or was about to stop for lack of users", async () => {
    await using rig = await nightly();
    await rig.restart("2030-05-04T08:00Z");
    await rig.restart("2030-05-04T09:00Z");
    rig.schedules.setEnabled(false);
    await rig.pass("2030-05-05T03:00Z");
    rig.schedules.setEnabled(true);
    await rig.minutes(1);
    assert.deepEqual(rig.times, ["04 08:00", "05 03:01"]);
  });

  it("repeats no run when the clock is set back, and says so if that holds it up", async () => {
    await using rig = await nightly();
    await rig.pass("2030-05-02T03:00Z");
    await rig.restart("2030-05-02T02:58Z");
    await rig.schedule.pause();
    await rig.schedule.resume();
    await rig.minutes(5);
    assert.equal(rig.info.warning, "");
    await rig.pass("2030-04-20T03:00Z");
    assert.deepEqual(rig.times, ["02 03:00"]);
    assert.match(rig.info.warning, /clock has been set back.*pause the schedule and resume it/);

    await rig.schedule.pause();
    await rig.schedule.resume();
    await rig.pass("2030-04-21T03:00Z");
    assert.deepEqual([rig.times, rig.info.warning], [["02 03:00", "21 03:00"], ""]);
  });

  it("does not double a run whose job was stored, but not its own record", async () => {
    await using rig = await nightly();
    rig.isDiskFull = true;
    await rig.pass("2030-05-02T03:00Z");
    await rig.restart();
    await rig.minutes(1);
    assert.deepEqual([rig.times, rig.info.lastRun?.jobId], [["02 03:00"], "job-1"]);
  });

  it("does not lose a run whose submission the runtime's end has cut short", async () => {
    await using rig = await nightly();
    rig.beforeJob = (signal) => sleep(rig.clock, 3_600_000, signal);
    await rig.pass("2030-05-02T03:00Z");
    rig.beforeJob = () => undefined;
    await rig.restart();
    assert.deepEqual([rig.times, rig.info.failedRun], [["02 03:01"], null]);
  });

  it("does not repeat a run whose job has been deleted", async () => {
    await using rig = await nightly();
    await rig.pass("2030-05-02T03:00Z");
    rig.jobs = [];
    await rig.restart();
    assert.deepEqual([rig.times, rig.info.lastRun?.jobId, rig.info.lastRun?.state], [[], "job-1", null]);
  });

  it("does not catch up when it is changed or resumed, but does when it is only deployed again", async () => {
    await using rig = await nightly();
    rig.jumpTo("2030-05-02T12:00Z");
    await rig.declare({ cron: "0 4 * * *" });
    await rig.minutes(1);
    await rig.schedule.pause();
    await rig.restart("2030-05-04T12:00Z");
    await rig.declare({ cron: "0 5 * * *" });
    await rig.pass("2030-05-05T05:00Z");
    assert.deepEqual([rig.info.state, rig.info.nextRunAtMs], ["PAUSED", null]);
    await rig.schedule.resume();
    await rig.minutes(1);
    assert.deepEqual(rig.times, []);

    rig.jumpTo("2030-05-07T12:00Z");
    await rig.declare({ cron: "0 5 * * *" });
    await rig.schedule.resume();
    await rig.minutes(1);
    assert.deepEqual(rig.times, ["07 12:00"]);
  });

  it("skips a time while a run is queued or running, counts that, and warns of a run that goes on and on", async () => {
    await using rig = await ScheduleRig.start("2030-05-01T12:00:30Z", { cron: "* * * * *" });
    rig.outcome = "QUEUED";
    await rig.minutes(2);
    rig.jobs[0].state = "RUNNING";
    await rig.minutes(1);
    assert.deepEqual([rig.info.skippedRuns, rig.info.warning], [2, ""]);
    assert.match((await failureOf(rig.schedule.runNow(NEVER))).message, /never overlap, and job-1 has not ended/);
    await rig.minutes(9);
    assert.match(rig.info.warning, /job-1 has not ended.*troupe job cancel job-1/);
    assert.deepEqual(rig.events, ['Schedule "nightly" skips its runs until job-1 has ended.']);

    rig.jobs[0].state = "DONE";
    await rig.restart();
    assert.deepEqual([rig.times, rig.info.skippedRuns, rig.info.warning], [["01 12:01"], 11, ""]);
    await rig.minutes(1);
    assert.deepEqual(rig.times, ["01 12:01", "01 12:13"]);
  });

  it("makes one job of a slow submission and the requests and times that come during it", async () => {
    await using rig = await ScheduleRig.start("2030-05-01T12:00Z", { cron: "* * * * * *" });
    rig.outcome = "RUNNING";
    rig.beforeJob = () => sleep(rig.clock, 5000);
    const requests = Promise.allSettled([rig.schedule.runNow(NEVER), rig.schedule.runNow(NEVER)]);
    await rig.clock.advance(20_000);
    const outcomes = (await requests).map(({ status }) => status);
    assert.deepEqual([outcomes, rig.jobs.length], [["fulfilled", "rejected"], 1]);
  });

  it("goes on after a run that could not start and after one that failed, and shows each until a run succeeds", async () => {
    await using rig = await nightly();
    rig.beforeJob = () => Promise.reject(new Error("work.ts does not compile"));
    await rig.pass("2030-05-02T03:00Z");
    await rig.pass("2030-05-03T03:00Z");
    await rig.restart();
    const { jobId, state, message } = rig.info.failedRun!;
    assert.deepEqual([jobId, state, message], [null, "FAILED", "work.ts does not compile"]);
    assert.deepEqual(rig.events, ['Schedule "nightly" could not start its run: work.ts does not compile']);

    rig.beforeJob = () => undefined;
    rig.outcome = "FAILED";
    await rig.pass("2030-05-04T03:00Z");
    rig.outcome = "RUNNING";
    await rig.pass("2030-05-05T03:00Z");
    assert.deepEqual([rig.info.lastRun?.jobId, rig.info.failedRun?.jobId], ["job-2", "job-1"]);
    rig.jobs[1].state = "DONE";
    assert.equal(rig.info.failedRun, null);
  });

  it("stays as it was if a pause cannot be stored, and starts nothing once it is removed", async () => {
    await using rig = await nightly();
    rig.isDiskFull = true;
    assert.equal((await failureOf(rig.schedule.pause())).code, "STORAGE_FAILED");
    assert.equal(rig.info.state, "ACTIVE");
    await rig.schedules.remove("nightly");
    await rig.pass("2030-05-02T03:00Z");
    await rig.restart();
    assert.deepEqual([rig.times, rig.schedules.list()], [[], []]);
  });

  for (const cluster of [undefined, "lab"]) {
    it(`gives its jobs their options, and ${cluster ? "keeps .env from a cluster" : ".env if there is one"}`, async () => {
      await using rig = await ScheduleRig.start("2030-05-01T12:00Z", { retries: 2, cluster });
      await rig.schedule.runNow(NEVER);
      writeFileSync(join(rig.root, ".env"), "A=1");
      await rig.schedule.runNow(NEVER);
      assert.deepEqual(
        rig.submitted.map((run) => [run.options, run.cluster, run.cwd]),
        [
          [{ retries: 2 }, cluster, rig.root],
          [cluster ? { retries: 2 } : { retries: 2, envFile: ".env" }, cluster, rig.root],
        ],
      );
    });
  }
});

describe("a schedule with placeholders", () => {
  afterEach(() => {
    delete process.env.REPORT_KEY;
    delete process.env.REPORT_CRON;
  });

  it("stores no value, is impaired while a variable is missing, and then makes up for its run", async () => {
    process.env.REPORT_KEY = "first-value";
    const written = { args: ["${env:REPORT_KEY}"] };
    await using rig = await ScheduleRig.start("2030-05-01T12:00Z", { args: ["first-value"] }, written);
    assert.doesNotMatch(rig.stateFile, /first-value/);

    delete process.env.REPORT_KEY;
    await rig.restart("2030-05-02T12:00Z");
    assert.match(rig.info.impairment!.message, /needs the variable REPORT_KEY/);
    assert.equal((await failureOf(rig.schedule.runNow(NEVER))).code, "INVALID_CONFIG");

    process.env.REPORT_KEY = "second-value";
    await rig.restart();
    await rig.schedules.settled();
    assert.deepEqual(
      rig.submitted.map(({ args }) => decodeArguments(args, undefined)),
      [["second-value"]],
    );
    assert.doesNotMatch(rig.stateFile, /second-value/);
  });

  it("does not catch up when a variable gives it other times", async () => {
    process.env.REPORT_CRON = "0 3 * * *";
    await using rig = await ScheduleRig.start("2030-05-01T12:00Z", {}, { cron: "${env:REPORT_CRON}" });
    process.env.REPORT_CRON = "0 13 * * *";
    await rig.restart("2030-05-01T14:00Z");
    assert.deepEqual([rig.times, rig.info.nextRunAtMs], [[], Date.parse("2030-05-02T13:00Z")]);
  });
});
