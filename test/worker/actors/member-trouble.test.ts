import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import type { Troupe } from "troupe";
import { Project } from "../../support/project";
import { GATE } from "../../support/sources";
import { until, untilTolerant } from "../../support/wait";

const SOURCE = `import { currentActor } from "troupe";
${GATE}
export class Room {
  static options = { durable: true };
  state = { rung: 0 };
  async onStart() {
    if (existsSync("down")) throw new Error("no database");
    if (currentActor().key === "slow") await gate("slow");
  }
  remind() { currentActor().setAlarm("due", Date.now()); }
  rung() { return this.state.rung; }
  async onAlarm() { await gate("alarm"); this.state.rung++; }
}`;

describe("a family with a member that does not start", () => {
  let project: Project;
  let troupe: Troupe;
  before(async () => {
    project = new Project({ "room.ts": SOURCE });
    troupe = await project.connect();
  });
  after(() => project[Symbol.asyncDispose]());

  const info = async () => (await troupe.status()).actors[0]!;
  const health = async () => (await troupe.status()).health.state;

  it("needs attention while an alarm waits for that member, and rings the alarm afterwards", async () => {
    const member = troupe.actors.family("room.ts:Room").get("a");
    await troupe.actors.family("room.ts:Room").get("working").rung();
    await member.remind();
    await project.untilWritten("alarm.reached");
    project.write({ down: "" });
    await troupe.actors.kill(member);
    await untilTolerant(async () => (await info()).warning !== "");
    assert.match((await info()).warning, /"due" of member "a" .* cannot start: onStart threw Error: no database/);
    assert.equal(await health(), "NEEDS_ATTENTION");
    project.write({ "alarm.open": "" });
    rmSync(project.path("down"));
    await until(async () => (await health()) === "HEALTHY");
    await until(async () => (await member.rung()) === 1);
  });

  it("is failing while no member can start, until one does", async () => {
    const rooms = troupe.actors.family("room.ts:Room");
    project.write({ down: "" });
    for (const key of ["x", "y"]) await assert.rejects(rooms.get(key).rung(), /no database/);
    await until(async () => (await info()).impairment?.kind === "FAILING");
    assert.match((await info()).impairment!.message, /"y": onStart threw Error: no database/);
    rmSync(project.path("down"));
    await rooms.get("x").rung();
    await until(async () => (await health()) === "HEALTHY");
  });

  it("is stuck while that member's onStart hangs, and still lets it be inspected and reset", async () => {
    const rooms = troupe.actors.family("room.ts:Room");
    const refused = assert.rejects(rooms.get("slow").rung(), /it was reset/);
    await until(async () => (await info()).impairment?.kind === "STUCK");
    assert.match((await info()).impairment!.message, /member "slow"/);
    assert.equal(await rooms.get("b").rung(), 0);
    assert.equal((await project.cli("actor", "inspect", "Room", "--key", "slow")).code, 0);
    assert.equal((await project.cli("actor", "reset", "Room", "--key", "slow")).code, 0);
    await refused;
    await until(async () => (await health()) === "HEALTHY");
  });
});
