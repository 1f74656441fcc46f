import assert from "node:assert/strict";
import { useEditor } from "./editor";

const WORK = `export class Tally {
  state = { total: 0 };
  add() { return ++this.state.total; }
  block() { setTimeout(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0)); }
}`;
const BROKEN = 'export class Broken { constructor() { throw new Error("no database"); } }';
const config = (actors: object) => JSON.stringify({ actors });
const TALLY = { tally: { target: "work.ts:Tally", durable: true } };

describe("health in the editor", () => {
  const open = useEditor();

  it("is unhealthy while a declared actor cannot start or does not answer, until it is mended", async () => {
    const { window, project } = await open({
      "work.ts": WORK,
      "broken.ts": BROKEN,
      "troupe.json": config({ ...TALLY, broken: { target: "broken.ts:Broken" } }),
    });
    await window.command("Troupe: Deploy troupe.json");
    await window.notification(/broken is DEAD.*no database/).waitFor();
    await window.waitForStatus(/unhealthy/);
    project.write({ "troupe.json": config(TALLY) });
    await window.command("Troupe: Deploy troupe.json");
    await window.waitForStatus(/: healthy · 1 actor$/);

    await project.json("actor", "call", "tally", "add");
    await project.cli("actor", "call", "tally", "block");
    await window.row(/^tally, unresponsive/).waitFor();
    await window.waitForStatus(/unhealthy/);
    await window.rowMenu(/^tally, unresponsive/, "Restart Actor");
    await window.notification("tally is running again").waitFor();
    assert.equal(await project.json("actor", "call", "tally", "add"), 2);
  });
});
