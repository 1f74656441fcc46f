import assert from "node:assert/strict";
import { renameSync, rmdirSync, rmSync } from "node:fs";
import type { Troupe } from "troupe";
import { Project } from "../../support/project";
import { failureOf, until } from "../../support/wait";

const source = (onStart = "") => `import { existsSync, writeFileSync } from "node:fs";
if (existsSync("down")) throw new Error("no database");
export class Tally {
  state = { total: 0 };
  constructor(readonly given: unknown) {}
  async onStart() { ${onStart} }
  add(n: number) { return (this.state.total += n); }
  about() { return [this.given, process.env.FLAVOUR]; }
  spin() { writeFileSync("spinning", "x"); for (;;) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0); }
  crash() { process.exit(3); }
}`;

describe("getting an actor going again", () => {
  let project: Project;
  let troupe: Troupe;
  before(async () => {
    project = new Project({ "tally.ts": source() });
    troupe = await project.connect();
  });
  after(() => project[Symbol.asyncDispose]());

  const infoOf = async (name: string) => (await troupe.status()).actors.find((actor) => actor.name === name)!;

  it("reports an endless loop, does not hang on it, and restarts it with its state and handles", async () => {
    const actor = await troupe.actors.spawn("tally.ts:Tally", { name: "spins", durable: true });
    await actor.add(2);
    const interrupted = failureOf(actor.spin());
    await project.untilWritten("spinning");
    const [info, inspected, printed] = await Promise.all([
      infoOf("spins"),
      failureOf(troupe.actors.inspect(actor)),
      project.error("actor", "inspect", "spins"),
    ]);
    assert.deepEqual([info.impairment?.kind, inspected.code, printed.code], Array(3).fill("UNRESPONSIVE"));
    assert.match(inspected.message, /troupe actor restart spins/);

    assert.match((await project.cli("actor", "restart", "spins")).stderr, /cut short/);
    assert.deepEqual([(await interrupted).code, await actor.add(1)], ["ACTOR_UNAVAILABLE", 3]);
    assert.equal((await troupe.status()).health.state, "HEALTHY");
  });

  it("restarts a dead actor with its arguments and environment", async () => {
    const actor = await troupe.actors.spawn("tally.ts:Tally", { name: "dies", args: [7], env: { FLAVOUR: "mint" } });
    await assert.rejects(actor.crash(), { code: "ACTOR_DIED" });
    await troupe.actors.restart("dies");
    assert.deepEqual(await actor.about(), [7, "mint"]);
  });

  it("resets a member while its family cannot start, and the family comes back by itself", async () => {
    const family = troupe.actors.family("tally.ts:Tally", { name: "tallies", durable: true });
    await Promise.all(["a", "b", "c"].map((key) => family.get(key).add(5)));
    project.write({ down: "" });
    await failureOf(family.get("a").crash());
    await until(async () => (await infoOf("tallies")).impairment?.kind === "FAILING");
    await troupe.actors.reset(family.get("a"));
    await project.json("actor", "reset", "tallies", "--key", "b");
    rmSync(project.path("down"));
    await until(async () => (await infoOf("tallies")).state === "ALIVE");
    assert.deepEqual(await Promise.all(["a", "b", "c"].map((key) => family.get(key).add(0))), [0, 0, 5]);

    await troupe.actors.kill(family);
    await project.json("actor", "reset", "tallies", "--key", "c");
    assert.equal(await family.get("c").add(0), 0);
  });

  it("comes back on its old code when the runtime is killed during a reload that hangs", async () => {
    const actor = await troupe.actors.spawn("tally.ts:Tally", { name: "reloads", durable: true });
    await actor.add(4);
    project.write({ "tally.ts": source('writeFileSync("hanging", "x"); await new Promise(() => {});') });
    const reload = failureOf(troupe.actors.reload(actor));
    await project.untilWritten("hanging");
    await project.killRuntime();
    assert.deepEqual([(await reload).code, await actor.add(1)], ["RUNTIME_UNAVAILABLE", 5]);
  });

  it("comes back on its new code if that has stored state, although the reload could not be saved", async () => {
    project.write({ "upgraded.ts": source() });
    const actor = await troupe.actors.spawn("upgraded.ts:Tally", { name: "upgraded", durable: true });
    const blockStateFile = `const fs = await import("node:fs");
      if (this.state.total === 0) { fs.renameSync(".troupe/state.json", "saved.json"); fs.mkdirSync(".troupe/state.json"); }`;
    project.write({ "upgraded.ts": source(`${blockStateFile} this.state.total += 100;`) });
    await troupe.actors.reload(actor);
    await project.killRuntime();
    rmdirSync(project.path(".troupe", "state.json"));
    renameSync(project.path("saved.json"), project.path(".troupe", "state.json"));
    assert.equal(await actor.add(0), 200);
  });

  it("refuses null for options with an error that says so", async () => {
    const refusal = { code: "INVALID_ARGUMENT", message: /options must be an object/ };
    await assert.rejects(troupe.actors.spawn("tally.ts:Tally", null as any), refusal);
    await assert.rejects(troupe.actors.restart("dies", null as any), refusal);
  });
});
