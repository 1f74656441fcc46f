import assert from "node:assert/strict";
import type { Family, Troupe } from "troupe";
import { fromPackage, Project } from "../../support/project";
import { GATE } from "../../support/sources";
import { until } from "../../support/wait";

const SOURCE = `import { readFile } from "node:fs";
import { currentActor } from "troupe";
${GATE}
const never = () => new Promise(() => {});
let failAtTopLevel;
new Promise((_, reject) => (failAtTopLevel = reject));
export class Room {
  static options = { durable: true };
  state = { count: 0 };
  add() { return ++this.state.count; }
  look() { return [this.state.count, currentActor().storage.get("half") ?? null]; }
  pid() { return process.pid; }
  async wait(name: string) { await gate(name); return "done"; }
  async fail(how: string) {
    this.state.count += 100;
    const halfMade = () => { currentActor().storage.set("half", 1); throw new RangeError("boom"); };
    if (how === "rejection") void gate("fail").then(halfMade);
    if (how === "timer") setTimeout(halfMade);
    if (how === "callback") readFile("none", halfMade);
    if (how === "top level") failAtTopLevel(new Error("boom"));
    await never();
  }
  async failOnce() {
    if (existsSync("failed")) return "second try";
    writeFileSync("failed", "");
    void Promise.reject(new Error("boom"));
    await never();
  }
  async handleItself(event: string) {
    await new Promise((resolve) => { process.once(event, resolve); void Promise.reject(new Error("mine")); });
    return this.add();
  }
}`;

describe("an error that a member or a shared actor leaves uncaught", () => {
  let project: Project;
  let troupe: Troupe;
  let rooms: Family;
  before(async () => {
    project = new Project({ "room.ts": SOURCE });
    troupe = await project.connect();
    rooms = troupe.actors.family("room.ts:Room");
  });
  after(() => project[Symbol.asyncDispose]());

  const infoOf = async (name: string) => (await troupe.status()).actors.find((actor) => actor.name === name)!;
  const errorOf = (call: Promise<unknown>) =>
    call.then(
      () => assert.fail("It succeeded."),
      (error) => error,
    );

  it("fails that member's calls with the cause, stores none of their changes, and spares its neighbours", async () => {
    const room = rooms.get("bad");
    await room.add();
    const neighbour = rooms.get("good").wait("neighbour");
    const failures = [errorOf(room.fail("rejection")), errorOf(room.add())];
    await until(async () => (await troupe.actors.inspect(room)).queued === 1);
    project.write({ "fail.open": "" });
    for (const error of [...(await Promise.all(failures)), await errorOf(room.fail("timer"))]) {
      assert.deepEqual([error.code, error.cause.name], ["ACTOR_UNAVAILABLE", "RangeError"]);
      assert.equal(error.location.file, project.path("room.ts"));
    }
    assert.deepEqual(await room.look(), [1, null]);
    project.write({ "neighbour.open": "" });
    assert.equal(await neighbour, "done");
    await until(async () => /Member "bad".*uncaught exception.*1 other failure/.test((await infoOf("Room")).warning));
    assert.equal((await infoOf("Room")).restarts, 0);
  });

  it("counts as a crash for the retries of a call", async () => {
    const { withOptions } = fromPackage("troupe");
    assert.equal(await withOptions(rooms.get("once"), { retries: 1 }).failOnce(), "second try");
  });

  it("is left to the user's own listener", async () => {
    const room = rooms.get("careful");
    assert.deepEqual(
      [await room.handleItself("unhandledRejection"), await room.handleItself("uncaughtException")],
      [1, 2],
    );
  });

  it("restarts a shared actor alone", async () => {
    const spawn = (name: string) => troupe.actors.spawn("room.ts:Room", { name, shared: true });
    const bad = await spawn("bad");
    const good = await spawn("good");
    const pid = await good.pid();
    await assert.rejects(bad.fail("timer"), { code: "ACTOR_UNAVAILABLE", message: /RangeError: boom \(room\.ts:/ });
    assert.deepEqual([await bad.look(), await good.pid()], [[0, null], pid]);
    assert.deepEqual([(await infoOf("bad")).restarts, (await infoOf("good")).restarts], [1, 0]);
  });

  it("crashes the process if it may concern all members", async () => {
    for (const how of ["top level", "callback"]) {
      const pid = await rooms.get("good").pid();
      await assert.rejects(rooms.get("bad").fail(how), { code: "ACTOR_UNAVAILABLE" });
      assert.notEqual(await rooms.get("good").pid(), pid);
    }
  });
});
