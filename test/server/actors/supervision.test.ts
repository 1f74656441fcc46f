import assert from "node:assert/strict";
import { ActorAlreadyExistsError, ActorDiedError, ActorUnavailableError, type Troupe, withOptions } from "troupe";
import { isAlive } from "../../support/processes";
import { Project } from "../../support/project";
import { COUNTER, GATE } from "../../support/sources";
import { failureOf, until } from "../../support/wait";

const FRAGILE = `import { appendFileSync } from "node:fs";
import { connect, currentActor, exitActor } from "troupe";
${GATE}
export class Fragile {
  seen: unknown[] = [];
  constructor(readonly given = "") { appendFileSync("constructed-" + given, "x"); }
  about() { const { name, namespace, isRestart, restarts } = currentActor(); return { name, namespace, isRestart, restarts, given: this.given }; }
  note(value: unknown) { this.seen.push(value); return this.seen; }
  crash(file: string, times = Infinity) { appendFileSync(file, "x"); if (require("fs").statSync(file).size <= times) process.exit(9); return "survived"; }
  flaky(file: string) { appendFileSync(file, "x"); throw new Error("flaky"); }
  async wait(name: string) { await gate(name); return "finished"; }
  async leave() { await null; exitActor(); }
  leaveLater() { setTimeout(() => exitActor()); }
  async names() { return (await connect()).actors.list(); }
  onStop() { appendFileSync("stopped-" + this.given, "x"); }
}
export class Doomed { constructor() { appendFileSync("doomed", "x"); process.exit(1); } m() {} }`;

describe("supervising actors", () => {
  let project: Project;
  let troupe: Troupe;
  before(async () => {
    project = new Project({ "counter.ts": COUNTER, "fragile.ts": FRAGILE });
    troupe = await project.connect();
  });
  after(() => project[Symbol.asyncDispose]());

  const spawn = (given: string, options = {}) =>
    troupe.actors.spawn("fragile.ts:Fragile", { args: [given], ...options });
  const infoOf = async (name: string) => (await troupe.status()).actors.find((actor) => actor.name === name)!;

  it("gives one actor to 50 racing getIfExists callers in five processes", async () => {
    project.write({
      "racer.ts": `import { connect } from "troupe";
        ${GATE}
        const troupe = await connect();
        await gate("race-" + process.argv[2]);
        const options = { name: "one", getIfExists: true, args: ["raced"] };
        await Promise.all(Array.from({ length: 10 }, async () => (await troupe.actors.spawn("fragile.ts:Fragile", options)).note(1)));`,
    });
    const racers = ["a", "b", "c", "d", "e"];
    const runs = racers.map((racer) => project.cli("run", "racer.ts", racer));
    await until(() => racers.every((racer) => project.has(`race-${racer}.reached`)));
    project.write(Object.fromEntries(racers.map((racer) => [`race-${racer}.open`, ""])));
    for (const { code, stderr } of await Promise.all(runs)) assert.equal(code, 0, stderr);

    const one = await spawn("ignored", { name: "one", getIfExists: true });
    assert.deepEqual(
      [(await one.note(1)).length, project.read("constructed-raced"), project.has("constructed-ignored")],
      [51, "x", false],
    );
  });

  it("keeps names apart by namespace, and an actor's own code stays in its namespace", async () => {
    const team = await project.connect({ namespace: "team" });
    const theirs = await team.actors.spawn("fragile.ts:Fragile", { name: "same" });
    await assert.rejects(troupe.actors.get("same"), /There is one in namespace "team"/);
    await (await spawn("", { name: "same" })).note("ours");
    assert.deepEqual(await (await troupe.actors.get("same", { namespace: "team" })).note("theirs"), ["theirs"]);
    assert.deepEqual([await team.actors.list(), await theirs.names()], [["same"], ["same"]]);
    assert.equal((await troupe.actors.list({ allNamespaces: true })).filter(({ name }) => name === "same").length, 2);
    assert.equal((await project.json("--namespace", "team", "actor", "call", "same", "about")).namespace, "team");
  });

  it("names an existing actor, which then outlives its creator; an owned one does not", async () => {
    const ownedPid = await project.run(`
      import { connect } from "troupe";
      const troupe = await connect();
      const counter = await troupe.actors.spawn("counter.ts:Counter");
      await counter.add(5);
      await troupe.actors.register("adopted", counter);
      console.log(await (await troupe.actors.spawn("counter.ts:Counter", { name: "owned", lifetime: "owned" })).pid());`);
    await until(() => !isAlive(ownedPid));
    await assert.rejects(troupe.actors.get("owned"), /process that created it has ended/);
    const adopted = await troupe.actors.get("adopted");
    assert.equal(await adopted.add(1), 6);

    await assert.rejects(troupe.actors.register("adopted", await spawn("")), ActorAlreadyExistsError);
    await assert.rejects(troupe.actors.register(5 as any, adopted), TypeError);
    await assert.rejects(troupe.actors.register("other", {} as any), TypeError);
  });

  it("restarts with the original arguments, keeps name and handles, and dies when the restarts are used up", async () => {
    const actor = await spawn("kept", { name: "twice", maxRestarts: 1 });
    await actor.note("lost");
    assert.equal((await actor.about()).isRestart, false);
    const interrupted = await failureOf(actor.crash("twice"));
    assert.ok(interrupted instanceof ActorUnavailableError);
    assert.match(interrupted.message, /exited with code 9/);

    assert.deepEqual(await actor.about(), {
      name: "twice",
      namespace: "default",
      isRestart: true,
      restarts: 1,
      given: "kept",
    });
    assert.deepEqual(await actor.note("new"), ["new"]);
    assert.match(
      (await project.cli("actor", "inspect", "twice")).stdout,
      /Restarts: 1\nLast crash: its process exited with code 9/,
    );
    await assert.rejects(actor.crash("twice"), ActorDiedError);
    assert.match(
      (await project.cli("actor", "inspect", "twice")).stdout,
      /Cause of death: its process exited with code 9/,
    );
  });

  it("runs an interrupted call at most once more for each retry, and keeps the order", async () => {
    const actor = await spawn("", { maxRestarts: -1, maxTaskRetries: 2 });
    assert.deepEqual(await Promise.all([actor.crash("retried", 2), actor.note(1), actor.note(2)]), [
      "survived",
      [1],
      [1, 2],
    ]);
    await assert.rejects(actor.crash("exhausted"), ActorUnavailableError);
    await assert.rejects(withOptions(actor, { retries: 0 }).crash("once"), ActorUnavailableError);
    assert.deepEqual([project.read("exhausted"), project.read("once")], ["xxx", "x"]);
  });

  it("retries a thrown error only where a method or a call asks for that", async () => {
    const plain = await spawn("", { maxTaskRetries: 2 });
    const asking = await spawn("", { maxTaskRetries: 2, methods: { flaky: { retryExceptions: true } } });
    const calls = [
      plain.flaky("f1"),
      asking.flaky("f2"),
      withOptions(plain, { retryExceptions: true, retries: 1 }).flaky("f3"),
    ];
    for (const error of await Promise.all(calls.map(failureOf))) assert.equal(error.message, "flaky");
    assert.deepEqual(
      ["f1", "f2", "f3"].map((file) => project.read(file).length),
      [1, 3, 2],
    );
  });

  it("gives up on an actor that keeps dying before it is up", async () => {
    const doomed = await troupe.actors.spawn("fragile.ts:Doomed", { maxRestarts: -1 });
    await assert.rejects(doomed.m(), ActorDiedError);
    assert.equal(project.read("doomed").length, 8);
  });

  for (const shared of [false, true]) {
    const kind = shared ? "a shared actor" : "an actor";

    it(`counts kill with noRestart: false as a crash of ${kind}, and runs no clean-up on either`, async () => {
      const name = `killed-${shared}`;
      const neighbour = await spawn("", { shared });
      await neighbour.note("mine");
      const actor = await spawn(name, { name, shared, maxRestarts: 5 });
      const running = failureOf(actor.wait(name));
      await until(() => project.has(`${name}.reached`));
      await troupe.actors.kill(actor, { noRestart: false });
      assert.ok((await running) instanceof ActorUnavailableError);
      assert.equal((await actor.about()).restarts, 1);

      await troupe.actors.kill(actor);
      await assert.rejects(actor.about(), ActorDiedError);
      assert.deepEqual([project.has(`stopped-${name}`), await neighbour.note("still")], [false, ["mine", "still"]]);
    });

    it(`ends ${kind} on exitActor(): earlier calls finish, that one and later ones reject`, async () => {
      const name = `exits-${shared}`;
      const actor = await spawn(name, { name, shared, maxRestarts: -1, maxConcurrency: 2 });
      const earlier = actor.wait(name);
      const rejected = [actor.leave(), actor.note(1)].map(failureOf);
      await until(() => project.has(`${name}.reached`));
      project.write({ [`${name}.open`]: "" });
      assert.equal(await earlier, "finished");
      for (const error of await Promise.all(rejected)) assert.match(error.message, /is dead: it called exitActor/);
      await until(() => project.has(`stopped-${name}`));
      assert.equal(await infoOf(name), undefined);
    });
  }

  it("takes exitActor() from a timer as an exit, not a crash", async () => {
    await (await spawn("", { name: "timed", maxRestarts: -1 })).leaveLater();
    const error = await until(() =>
      troupe.actors.get("timed").then(
        () => undefined,
        (thrown) => thrown,
      ),
    );
    assert.match(error.message, /called exitActor/);
  });

  it("puts shared actors of the same code in one process", async () => {
    const actors = await Promise.all(
      Array.from({ length: 200 }, () => troupe.actors.spawn("counter.ts:Counter", { shared: true })),
    );
    assert.equal(new Set(await Promise.all(actors.map((actor) => actor.pid()))).size, 1);
    assert.deepEqual(
      await Promise.all(actors.map((actor, index) => actor.add(index))),
      actors.map((_, index) => index),
    );
  });

  const refusals = [
    [{ maxRestarts: -2 }, /"maxRestarts" must be a whole number of at least -1/],
    [{ maxConcurrency: 0 }, /"maxConcurrency"/],
    [{ getIfExists: true }, /needs a "name"/],
    [{ durable: true }, /needs a "name"/],
    [{ name: "" }, /must not be empty/],
    [{ maxRestart: 1 }, /did you mean "maxRestarts"/],
    [{ methods: { note: { readonly: true } } }, /did you mean "readOnly"/],
    [{ methods: { abuot: { readOnly: true } } }, /Did you mean "about"/],
    [{ methods: { note: { group: "io" } } }, /does not declare/],
  ] as const;
  for (const [options, message] of refusals) {
    it(`refuses ${JSON.stringify(options)}`, () =>
      assert.rejects(spawn("", options), { code: "INVALID_ARGUMENT", message }));
  }
});
