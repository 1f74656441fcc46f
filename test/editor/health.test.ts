import assert from "node:assert/strict";
import { Project } from "../support/project";
import { withWindow } from "./editor";

const WORK = `export class Tally {
  state = { total: 0 };
  add() { return ++this.state.total; }
  block() { setTimeout(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0)); }
}`;
const BROKEN = 'export class Broken { constructor() { throw new Error("no database"); } }';
const config = (actors: object) => JSON.stringify({ actors });
const TALLY = { tally: { target: "work.ts:Tally", durable: true } };

describe("health in the editor", () => {
  const editor = withWindow(
    () =>
      new Project({
        "work.ts": WORK,
        "broken.ts": BROKEN,
        "troupe.json": config({ ...TALLY, broken: { target: "broken.ts:Broken" } }),
      }),
  );

  it("fails a deploy whose actor cannot start, and stays unhealthy until it is mended", async () => {
    const { window, project } = editor;
    await window.command("Troupe: Deploy troupe.json");
    await window.notification(/broken is DEAD.*no database/).waitFor();
    await window.waitForStatus(/unhealthy/);
    await window.screenshot("declared-dead");
    project.write({ "troupe.json": config(TALLY) });
    await window.command("Troupe: Deploy troupe.json");
    await window.waitForStatus(/: healthy · 1 actor$/);
  });

  it("shows an actor that does not answer, and restarts it from its row", async () => {
    const { window, project } = editor;
    await project.json("actor", "call", "tally", "add");
    await project.cli("actor", "call", "tally", "block");
    await window.row(/^tally, unresponsive/).waitFor();
    await window.waitForStatus(/unhealthy/);
    await window.screenshot("unresponsive");
    await window.rowMenu(/^tally, unresponsive/, "Restart Actor");
    await window.notification("tally is running again").waitFor();
    assert.equal(await project.json("actor", "call", "tally", "add"), 2);
  });

  it("marks outdated code until a reload", async () => {
    const { window, project } = editor;
    project.write({ "work.ts": `${WORK}\n// An edit.` });
    await window.row(/^tally, alive.*outdated code/).waitFor();
    await window.waitForStatus(/outdated code/);
    await window.screenshot("outdated");
    await project.json("actor", "reload", "tally");
    await window.waitForStatus(/: healthy · 1 actor$/);
  });

  it("stops showing a frozen runtime as healthy, and keeps a crash in view", async () => {
    const { window, project } = editor;
    const { pid } = project.runtime;
    process.kill(pid, "SIGSTOP");
    try {
      await window.waitForStatus(/disconnected/);
      await window.screenshot("frozen");
    } finally {
      process.kill(pid, "SIGCONT");
    }
    await window.waitForStatus(/: healthy/);
    await project.killRuntime();
    await window.waitForStatus(/1 actor · came back from a crash/);
    await window.command("Troupe: Show Status");
    await window.notification(`process ${pid}`).waitFor();
    await window.screenshot("crashed");
  });
});
