import assert from "node:assert/strict";
import { ActorAlreadyExistsError, ActorDiedError, ActorNotFoundError, type Troupe } from "troupe";
import { isAlive } from "../../support/processes";
import { Project } from "../../support/project";
import { COUNTER, GATE } from "../../support/sources";
import { failureOf, until } from "../../support/wait";

const OTHERS = `${GATE}
export class Slow {
  ready = false;
  async onStart() { await gate("slow"); this.ready = true; }
  isReady() { return this.ready; }
}
export class Settings {
  static options = { env: { FROM_CLASS: "class", OVERRIDDEN: "class" } };
  read(...names: string[]) { return [process.cwd(), ...names.map((name) => process.env[name] ?? null)]; }
}`;

describe("named actors", () => {
  let project: Project;
  let troupe: Troupe;
  before(async () => {
    project = new Project({ "counter.ts": COUNTER, "others.ts": OTHERS });
    troupe = await project.connect();
  });
  after(() => project[Symbol.asyncDispose]());

  const spawn = (name: string) => troupe.actors.spawn("counter.ts:Counter", { name });

  it("are the same actor from every process", async () => {
    await (await spawn("shared")).add(1);
    await project.json("actor", "call", "shared", "add", "10");
    assert.equal(await (await troupe.actors.get("shared")).add(100), 111);
  });

  it("give a live name to exactly one of several racers", async () => {
    const results = await Promise.allSettled([1, 2, 3, 4, 5].map(() => spawn("raced")));
    const refusals = results.flatMap((result) => (result.status === "rejected" ? result.reason : []));
    assert.equal(refusals.length, 4);
    for (const error of refusals) assert.ok(error instanceof ActorAlreadyExistsError);
  });

  it("tell an unknown name from a dead one", async () => {
    await troupe.actors.kill(await spawn("was"));
    const [unknown, dead] = await Promise.all(["never", "was"].map((name) => failureOf(troupe.actors.get(name))));
    assert.ok(unknown instanceof ActorNotFoundError && !(unknown instanceof ActorDiedError));
    assert.ok(dead instanceof ActorDiedError);
    assert.match(dead.message, /"was" is dead: it was killed/);
    await assert.rejects(troupe.actors.get(""), /must not be empty/);
  });

  it("free their name when killed, and old handles never reach the successor", async () => {
    const old = await spawn("reused");
    const pid = await old.pid();
    const pending = failureOf(old.hang());
    await troupe.actors.kill(old);
    assert.equal(isAlive(pid), false);
    const successor = await spawn("reused");
    await troupe.actors.kill(old);

    assert.equal((await pending).code, "ACTOR_DIED");
    await assert.rejects(old.add(1), ActorDiedError);
    assert.equal(await successor.add(1), 1);
  });

  it("free their name when they crash, and say why to every caller", async () => {
    const actor = await spawn("crashes");
    const pid = await actor.pid();
    const pending = [actor.hang(), actor.add(1)].map(failureOf);
    await until(async () => (await project.cli("logs", "crashes")).stdout.includes("hanging"));
    process.kill(pid, "SIGKILL");
    for (const error of await Promise.all(pending))
      assert.match(error.message, /killed by SIGKILL. The end of its log:\nhanging/);

    assert.equal((await troupe.status()).actors.find(({ name }) => name === "crashes")!.state, "DEAD");
    assert.equal(await (await spawn("crashes")).add(2), 2);
  });

  it("die if the constructor throws, and calls carry the cause", async () => {
    const error = await failureOf((await troupe.actors.spawn("counter.ts:Broken", { name: "broken" })).fetch());
    assert.ok(error instanceof ActorDiedError);
    assert.equal((error.cause as Error).message, "no database");
    assert.deepEqual(error.location, { file: project.path("counter.ts"), line: 12, column: 25 });
    await spawn("broken");
  });

  it("resolve before onStart has ended, and calls wait for it", async () => {
    await troupe.actors.spawn("others.ts:Slow", { name: "slow" });
    const answer = (await troupe.actors.get("slow")).isReady();
    await until(() => project.has("slow.reached"));
    assert.equal((await troupe.status()).actors.find(({ name }) => name === "slow")!.state, "PENDING");
    project.write({ "slow.open": "" });
    assert.equal(await answer, true);
  });

  it("take any text as a name", async () => {
    for (const name of ["__proto__", "../../escape", "名前 😀"]) {
      await spawn(name);
      assert.equal(await (await troupe.actors.get(name)).add(1), 1);
    }
  });

  it("end with their creator if they have no name", async () => {
    const pid = await project.run(`
      import { connect } from "troupe";
      console.log(await (await (await connect()).actors.spawn("counter.ts:Counter")).pid());`);
    await until(() => !isAlive(pid));
  });

  it("run in the workspace with .env, the class's env and then the call's, and never store .env", async () => {
    project.write({ ".env": "SECRET=hunter2\nFROM_CLASS=file\n" });
    const actor = await troupe.actors.spawn("others.ts:Settings", { name: "settings", env: { OVERRIDDEN: "call" } });
    assert.deepEqual(await actor.read("SECRET", "FROM_CLASS", "OVERRIDDEN"), [
      project.root,
      "hunter2",
      "class",
      "call",
    ]);
    assert.ok(!project.read(".troupe/state.json").includes("hunter2"));
    await assert.rejects(troupe.actors.spawn("others.ts:Settings", { envFile: "missing.env" }), /missing\.env/);
  });

  it("keep at most two files of a flood of output", async () => {
    const actor = await spawn("loud");
    for (let round = 0; round < 8; round++) await actor.say("x".repeat(1024 * 1024));
    await actor.say("the end");
    const { text } = await until(async () => {
      const log = await project.json("logs", "loud");
      return log.text.includes("err the end") && log;
    });
    assert.ok(text.length < 11 * 1024 * 1024);
  });
});
