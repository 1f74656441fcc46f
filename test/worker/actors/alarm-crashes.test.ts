import assert from "node:assert/strict";
import type { Troupe } from "troupe";
import { Project } from "../../support/project";
import { GATE } from "../../support/sources";
import { until, untilTolerant } from "../../support/wait";

const SOURCE = `import { currentActor, exitActor } from "troupe";
${GATE}
const pause = () => new Promise((resolve) => setTimeout(resolve, 20));
export class Room {
  static options = { durable: true };
  state = { rung: 0 };
  onStart() { if (currentActor().key === "start" && existsSync("start.crashes")) process.exit(4); }
  remind(name: string, inMs: number, retries?: number) {
    currentActor().setAlarm(name, Date.now() + inMs, { retries, backoff: { initialS: 0 } });
  }
  crashLater() { setTimeout(() => process.exit(5), 20); }
  rung() { return this.state.rung; }
  async onAlarm(name: string) {
    this.state.rung++;
    if (name === "innocent") await gate("innocent");
    if (name === "rejection") void Promise.reject(new Error("a forgotten await"));
    if (name === "exit") { await pause(); process.exit(3); }
    if (name === "timer") await new Promise(() => setTimeout(() => { throw new Error("from a timer"); }));
    if (name === "late") { this.remind(name, 200); setTimeout(() => { throw new Error("after the handler"); }, 50); }
    if (name === "leave") exitActor();
  }
}`;

describe("an alarm that crashes its process", () => {
  let project: Project;
  let troupe: Troupe;
  beforeEach(async () => {
    project = new Project({ "room.ts": SOURCE });
    troupe = await project.connect();
  });
  afterEach(() => project[Symbol.asyncDispose]());

  const info = async () => (await troupe.status()).actors[0]!;
  const untilSetAside = (count: number) => until(async () => (await info()).failedAlarms.count === count);

  it("is set aside by name, while its family and the alarms that rang beside it go on", async () => {
    const rooms = troupe.actors.family("room.ts:Room");
    // With no retries, any blame would set an alarm aside.
    await rooms.get("good").remind("innocent", 0, 0);
    await project.untilWritten("innocent.reached");
    const causes = {
      rejection: /unhandled rejection, Error: a forgotten await \(room\.ts:\d+/,
      exit: /process\.exit\(3\)/,
      timer: /uncaught exception, Error: from a timer/,
    };
    for (const [index, [name, cause]] of Object.entries(causes).entries()) {
      await rooms.get(name).remind(name, 0, 0);
      await untilSetAside(index + 1);
      const { state, failedAlarms } = await troupe.actors.inspect(rooms.get(name));
      assert.deepEqual([state, failedAlarms?.[0]?.name], [{ rung: 0 }, name]);
      assert.match(failedAlarms![0]!.message, cause);
    }
    project.write({ "innocent.open": "" });
    assert.equal(await rooms.get("good").rung(), 1);
    assert.match((await project.cli("actor", "inspect", "Room", "--key", "exit")).stdout, /Failed alarms.*"exit"/);

    await troupe.actors.reset(rooms.get("exit"));
    await untilSetAside(2);
  });

  it("is not one that rings while a call crashes the process", async () => {
    const actor = await troupe.actors.spawn("room.ts:Room", { name: "room", maxConcurrency: 2 });
    await actor.remind("innocent", 0, 0);
    await project.untilWritten("innocent.reached");
    await actor.crashLater();
    await until(async () => (await info()).restarts === 1);
    project.write({ "innocent.open": "" });
    await until(async () => (await troupe.actors.inspect(actor)).running.length === 0 && (await actor.rung()) > 0);
    assert.equal((await info()).failedAlarms.count, 0);
  });

  it("is set aside if it wakes a member whose start crashes", async () => {
    const rooms = troupe.actors.family("room.ts:Room");
    await rooms.get("start").remind("innocent", 0);
    await project.untilWritten("innocent.reached");
    project.write({ "start.crashes": "" });
    await project.killRuntime();
    await untilTolerant(async () => (await info()).failedAlarms.count === 1);
    const [failed] = (await info()).failedAlarms.latest;
    assert.deepEqual([failed?.key, failed?.attempts], ["start", 3]);
    assert.equal(await rooms.get("good").rung(), 0);
  });

  it("is set aside if it sets itself again, and crashes a single actor after each handler", async () => {
    const actor = await troupe.actors.spawn("room.ts:Room", { name: "room" });
    await actor.remind("late", 0);
    await untilSetAside(1);
    assert.match((await info()).failedAlarms.latest[0]!.message, /after the handler/);
    assert.deepEqual((await troupe.actors.inspect(actor)).alarms, {});
  });

  it("is not one that calls exitActor(), which is simply over", async () => {
    const member = troupe.actors.family("room.ts:Room").get("a");
    await member.remind("leave", 0, 3);
    await until(async () => (await troupe.actors.inspect(member)).state?.rung === 1 && !(await info()).members?.awake);
    assert.deepEqual(await troupe.actors.inspect(member), { state: { rung: 1 }, running: [], queued: 0, alarms: {} });
  });
});
