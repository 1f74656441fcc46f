import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import type { Troupe } from "troupe";
import { Project } from "../../support/project";
import { range } from "../../support/rows";
import { GATE } from "../../support/sources";
import { failureOf, until } from "../../support/wait";

const MEMBERS = 2000;

const SOURCE = `
${GATE}
export class Tally {
  static options = { durable: true };
  state = { saved: 0 };
  pending = 0;
  constructor(readonly key: string) {}
  add() { this.pending++; }
  save() { return ++this.state.saved; }
  saved() { return this.state.saved; }
  hang() { return gate("call"); }
  spin() { writeFileSync("spin.reached", "yes"); while (!existsSync("spin.open")); }
  async onStop() { if (this.key === "slow") await gate("stop"); this.state.saved += this.pending; }
}`;

/** Makes the writes of one process fail, as a full disk would. */
const limitFileSize = (pid: number | null, bytes: string) =>
  execFileSync("prlimit", [`--pid=${pid}`, `--fsize=${bytes}:`]);

describe("many members of a family", () => {
  let project: Project;
  let troupe: Troupe;
  beforeEach(async () => {
    project = new Project({ "tally.ts": SOURCE });
    troupe = await project.connect();
  });
  afterEach(() => project[Symbol.asyncDispose]());

  const members = (options = {}) => {
    const family = troupe.actors.family("tally.ts:Tally", options);
    return { family, all: range(0, MEMBERS).map((index) => family.get(`m${index}`)) };
  };
  const awake = async () => (await troupe.status()).actors[0]?.members?.awake;
  /** Each record begins with this mark, and has a sync to itself. */
  const syncs = () => {
    const [journal] = readdirSync(project.path(".troupe", "actors"));
    return project.read(`.troupe/actors/${journal}`).split("TRJ2").length - 1;
  };

  it("share their syncs as they fall asleep, are reloaded and are reset", async () => {
    const { family, all } = members({ sleepAfterS: 0.5 });
    await Promise.all(all.map((member) => member.add()));
    await until(async () => (await troupe.actors.inspect(all.at(-1)!)).state?.saved === 1);
    await Promise.all(all.map((member) => member.add()));
    await troupe.actors.reload(family);
    assert.deepEqual(new Set(await Promise.all(all.map((member) => member.saved()))), new Set([2]));
    await Promise.all(all.map((member) => troupe.actors.reset(member)));
    assert.deepEqual(await family.keys(), []);
    assert.ok(syncs() < MEMBERS / 2, `${syncs()} syncs`);
  });

  it("are saved at a stop, although one's call and another's onStop hang", async () => {
    const { family, all } = members();
    await Promise.all([...all, family.get("slow")].map((member) => member.add()));
    const hung = failureOf(family.get("busy").hang());
    await project.untilWritten("call.reached");
    await until(async () => (await awake()) === MEMBERS + 2);
    const reloaded = Promise.allSettled([troupe.actors.reload(family)]);
    await until(async () => (await awake())! <= 2);
    await project.killRuntime();
    project.write({ "stop.open": "" });
    await Promise.all([hung, reloaded]);
    assert.deepEqual(new Set(await Promise.all(all.map((member) => member.saved()))), new Set([1]));
  });

  it("are not half reset while nothing can be written, which is reported for as long as it lasts", async function () {
    if (process.platform !== "linux") this.skip();
    const member = members().family.get("a");
    const info = async () => (await troupe.status()).actors[0]!;
    await Promise.all([member.save(), member.add()]);
    const { pid } = await info();

    limitFileSize(pid, "0");
    await assert.rejects(troupe.actors.reset(member), { code: "STORAGE_FAILED" });
    await until(async () => (await info()).impairment?.kind === "FAILING");
    limitFileSize(pid, "unlimited");
    await until(async () => (await info()).impairment === null);
    // The very instance has lived on: its onStop still finds what was pending.
    await troupe.actors.reload("Tally");
    assert.equal(await member.saved(), 2);
  });

  it("say at a stop that their last changes could not be saved", async function () {
    if (process.platform !== "linux") this.skip();
    await Promise.all(
      members()
        .all.slice(0, 3)
        .map((member) => member.add()),
    );
    await (await troupe.actors.spawn("tally.ts:Tally", { name: "single" })).add();
    for (const { pid } of (await troupe.status()).actors) limitFileSize(pid, "0");
    const { stdout, stderr } = await project.cli("stop");
    assert.match(stdout + stderr, /"Tally" could not save the last changes of 3 members/);
    assert.match(stdout + stderr, /"single" could not save its last changes/);
  });

  it("are not reset for a caller that went away while the family was busy", async () => {
    const { family } = members();
    await family.get("a").save();
    project.write({
      "reset.ts": `import { connect } from "troupe";
        ${GATE}
        const troupe = await connect();
        const family = troupe.actors.family("tally.ts:Tally");
        await family.get("a").saved();
        await gate("reset");
        // The reset that the family's own process serves, which the runtime would otherwise take over.
        void (family.get("a") as any)["#reset"]();
        await new Promise((resolve) => setImmediate(resolve));
        process.exit(0);`,
    });
    const { ended } = project.startCli(["run", "reset.ts"]);
    await project.untilWritten("reset.reached");
    const spun = family.get("busy").spin();
    await project.untilWritten("spin.reached");
    project.write({ "reset.open": "" });
    assert.equal((await ended).code, 0);
    project.write({ "spin.open": "" });
    await spun;
    // A later kill is carried out no sooner than the reset would have been.
    await family.get("b").saved();
    await troupe.actors.kill(family.get("b"));
    assert.equal(await family.get("a").saved(), 1);
  });
});
