import assert from "node:assert/strict";
import type { Troupe } from "troupe";
import { Project } from "../../../support/project";
import { GATE } from "../../../support/sources";
import { failureOf, until } from "../../../support/wait";

const SOURCE = `import { currentActor } from "troupe";
${GATE}
export class Agent {
  state = { count: 0 };
  storage = currentActor().storage;
  post(text: string) { this.storage.set(["message", this.state.count++], { text }); }
  async ask(question: string) {
    const { save, setAlarm } = currentActor();
    this.post(question);
    setAlarm("saved", new Date("2100-01-01"));
    await save();
    this.post("unsaved");
    setAlarm("unsaved", new Date("2100-01-01"));
    await gate("model");
  }
  onAlarm() {}
}
export class Notes {
  set(key: string, value: unknown) { currentActor().storage.set(key, value); }
  list() { return currentActor().storage.list(); }
  save() { return currentActor().save(); }
}`;

describe("storage in a running actor", () => {
  let project: Project;
  let troupe: Troupe;
  before(async () => {
    project = new Project({ "agent.ts": SOURCE });
    troupe = await project.connect();
  });
  after(() => project[Symbol.asyncDispose]());

  const infoOf = async (name: string) => (await troupe.status()).actors.find((actor) => actor.name === name)!;

  it("keeps exactly what save() has committed through a kill -9, is browsed by the CLI, and is cleared by a reset", async () => {
    const agent = await troupe.actors.spawn("agent.ts:Agent", { name: "agent", durable: true });
    await agent.post("hello");
    const asked = failureOf(agent.ask("why?"));
    await project.untilWritten("model.reached");
    process.kill((await infoOf("agent")).pid!, "SIGKILL");
    await asked;
    await agent.post("again");
    assert.deepEqual(await troupe.actors.inspect(agent), {
      state: { count: 3 },
      running: [],
      queued: 0,
      alarms: { saved: new Date("2100-01-01") },
      entries: ["hello", "why?", "again"].map((text, n) => ({ key: ["message", n], value: { text } })),
    });
    await until(async () => (await infoOf("agent")).storageBytes);

    const { stdout } = await project.cli("actor", "inspect", "agent", "--reverse", "--limit", "2");
    assert.match(stdout, /^Storage: \d/m);
    assert.deepEqual(stdout.trimEnd().split("\n").slice(-4), [
      "Entries: 2 entries, last first, and there are more",
      `  ["message", 2] = { text: 'again' }`,
      `  ["message", 1] = { text: 'why?' }`,
      `Next page: troupe actor inspect agent --end '["message", 1]' --reverse --limit 2`,
    ]);
    const last = await project.json("actor", "inspect", "agent", "--end", '["message", 1]', "--reverse");
    assert.deepEqual([last.entries, last.nextPage], [[{ key: ["message", 0], value: { text: "hello" } }], undefined]);
    await assert.rejects(troupe.actors.inspect(agent, { limit: -1 }), { code: "INVALID_ARGUMENT" });

    await troupe.actors.reset(agent);
    assert.deepEqual(await troupe.actors.inspect(agent), { state: { count: 0 }, running: [], queued: 0, alarms: {} });
  });

  it("is each member's own, is read without waking the member, and is cleared by that member's reset", async () => {
    const notes = troupe.actors.family("agent.ts:Notes", { durable: true });
    for (const key of ["a", "b", "c"]) await notes.get(key).set("user:1", key);
    await troupe.actors.restart(notes);
    const { entries } = await troupe.actors.inspect(notes.get("a"), { prefix: "user:" });
    assert.deepEqual(entries, [{ key: "user:1", value: "a" }]);
    const { members, warning } = await infoOf("Notes");
    assert.deepEqual([members, warning], [{ awake: 0, total: 3 }, ""]);

    await troupe.actors.reset(notes.get("a"));
    await troupe.actors.kill(notes);
    await troupe.actors.reset(notes.get("b"));
    const lists = await Promise.all(["a", "b", "c"].map((key) => notes.get(key).list()));
    assert.deepEqual(lists, [[], [], [{ key: "user:1", value: "c" }]]);
  });

  it("needs a durable actor, as does save()", async () => {
    const notes = await troupe.actors.spawn("agent.ts:Notes");
    await assert.rejects(notes.set("a", 1), /storage needs a durable actor/);
    await assert.rejects(notes.save(), /save\(\) needs a durable actor/);
  });
});
