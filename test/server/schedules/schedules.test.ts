import assert from "node:assert/strict";
import type { Troupe } from "troupe";
import { greetedControl, openControl } from "../../support/control-client";
import { Project, REPOSITORY } from "../../support/project";
import { failureOf, until } from "../../support/wait";

const EVERY_SECOND = "* * * * * *";
/** This comes too seldom to start a run during a test. */
const SELDOM = "0 0 29 2 *";

const configOf = (schedules: object) => ({ "troupe.json": JSON.stringify({ schedules }, undefined, 2) });
const work = (body: string) => ({ "work.ts": `export const LIMIT = 3;\nexport function work(hook) { ${body} }` });

describe("schedules in a real runtime", () => {
  let project: Project;
  let troupe: Troupe;
  const untilSchedule = (test: (schedule: any) => unknown) =>
    until(async () => (await troupe.schedules.list()).find(test));

  before(async () => {
    project = new Project({ ...work("return [hook, process.env.GREETING, process.cwd()];"), ".env": "GREETING=hi" });
    await project.startCli(["start"], { env: { REPORT_HOOK: "k-123456789abcdef" } }).ended;
    troupe = await project.connect();
  });
  after(() => project[Symbol.asyncDispose]());

  it("refuses a bad entry at its line, and applies nothing", async () => {
    using control = await greetedControl(project);
    const refusals: [entry: object, message: RegExp][] = [
      [{ cron: "0 25 * * *" }, /^troupe\.json:8:15: "0 25 \* \* \*" is not a cron expression: its hour cannot be "25"/],
      [{ cron: "0 0 31 4 *" }, /^troupe\.json:8:15: .* a day that never comes/],
      [{ timeZone: "Oslo" }, /^troupe\.json:10:7: .*must be the name of a time zone, such as "Europe\/Oslo"/],
      [{ target: "work.ts:wrok" }, /^troupe\.json:9:17: .*Did you mean "work"/],
      [{ target: "work.ts:LIMIT" }, /^troupe\.json:9:17: work\.ts:LIMIT is not a function or a class/],
      [{ cluster: "lab" }, /^troupe\.json:10:18: There is no cluster "lab"/],
      [{ envFile: ".env.prod" }, /^troupe\.json:10:18: There is no envFile/],
      [{ cpus: 9999 }, /Schedule "bad" asks for .* could never start/],
      [{ after: "job-1" }, /^troupe\.json:10:7: .*after/],
    ];
    for (const [entry, message] of refusals) {
      const good = { cron: SELDOM, target: "work.ts:work" };
      project.write(configOf({ good, bad: { ...good, ...entry } }));
      assert.match((await control.ask("config.apply")).error.message, message);
    }
    assert.deepEqual(await project.json("schedule", "list"), []);
  });

  it("is deployed, run, paused and resumed from the command line, and stays paused through a crash", async () => {
    const report = { cron: SELDOM, timeZone: "Europe/Oslo", target: "work.ts:work", args: ["${env:REPORT_HOOK:none}"] };
    project.write(configOf({ report }));
    assert.match((await project.cli("deploy")).stderr, /1 schedule is in place/);
    assert.deepEqual(await project.json("schedule", "run", "report"), ["k-123456789abcdef", "hi", project.root]);
    for (const file of ["state.json", "jobs.journal"]) assert.doesNotMatch(project.read(`.troupe/${file}`), /k-123/);
    assert.doesNotMatch(JSON.stringify(await troupe.jobs.table("job-1")), /k-123/);
    assert.equal((await project.json("schedule", "pause", "report")).state, "PAUSED");

    await project.killRuntime();
    assert.match((await project.cli("deploy")).stderr, /"report" stays paused/);
    assert.match((await project.cli("schedule", "resume", "report")).stdout, /runs next on Feb 29 (\d+ )?00:00/);
    const { stdout } = await project.cli("status");
    assert.match(stdout, /^report +ACTIVE +0 0 29 2 \* \(Europe\/Oslo\) +Feb 29 .* job-1 done$/m);
    assert.doesNotMatch(stdout, /^JOB/m);
    const { code, message } = await failureOf(troupe.schedules.pause("reprot"));
    assert.deepEqual([code, message], ["SCHEDULE_NOT_FOUND", 'There is no schedule "reprot". Did you mean "report"?']);
  });

  it("runs the current code by itself, through a compile error and a failure, until the file drops it", async () => {
    project.write(configOf({ tick: { cron: EVERY_SECOND, target: "work.ts:work" } }));
    assert.match((await project.cli("deploy")).stderr, /Removed schedule "report"/);
    const messages = async () => (await troupe.status()).health.messages.filter((text) => text.includes("tick"));

    project.write(work("return ("));
    await untilSchedule(({ failedRun }) => failedRun?.jobId === null);
    assert.match((await messages()).join(), /"tick" could not start its last run: .*work\.ts/);
    project.write(work('console.log("about to fail"); throw new Error("no data");'));
    await untilSchedule(({ failedRun }) => failedRun?.jobId);
    assert.match((await messages()).join(), /"tick" failed in job-\d+: .*no data.*troupe schedule run tick/);

    project.write(work('console.log("mended"); return 7;'));
    await untilSchedule(({ lastRun, failedRun }) => lastRun && !failedRun);
    assert.deepEqual(await messages(), []);
    project.write(configOf({}));
    await project.json("deploy");
    assert.deepEqual(await troupe.schedules.list(), []);
  });
});

describe("a schedule in a runtime that only editors have used", () => {
  it("runs while a window is open, and does not keep the runtime up afterwards", async () => {
    await using project = new Project({
      "work.ts": 'import { writeFileSync } from "node:fs"; export default () => writeFileSync("ran", "yes");',
      ...configOf({ tick: { cron: EVERY_SECOND, target: "work.ts" } }),
    });
    const args = [`${REPOSITORY}/dist/server.js`, project.root, project.path(".troupe")];
    const runtime = project.startNode(args, { env: { TROUPE_IDLE_STOP_S: "3" } });
    await project.untilWritten(".troupe/runtime.json");
    const editor = await openControl(project);
    await editor.ask("hello", { protocol: 1, role: "editor" });
    await editor.ask("config.apply");
    await project.untilWritten("ran");
    editor.socket.close();
    await until(() => runtime.child.exitCode === 0);
  });
});
