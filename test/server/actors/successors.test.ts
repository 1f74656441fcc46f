import assert from "node:assert/strict";
import type { Troupe } from "troupe";
import { Client } from "../../../runtime/sdk/client";
import { actorSetupOf, registerSuccessor } from "../../../runtime/sdk/tools/actors";
import { Project } from "../../support/project";

const source = (version: string) => `export class Tally {
  constructor(readonly given: any) { if (given === "refuse") throw new Error("refused"); }
  about() { return ["${version}", this.given, process.env.FLAVOUR]; }
  ask() { return this.given.about(); }
  crash() { process.exit(3); }
}`;
const TARGET = "tally.ts:Tally";

describe("a dead actor", () => {
  let project: Project;
  let troupe: Troupe;
  let client: Client;
  before(async () => {
    project = new Project({ "tally.ts": source("v1") });
    troupe = await project.connect();
    client = Client.at(project.root, { role: "program" });
  });
  after(async () => {
    client.close();
    await project[Symbol.asyncDispose]();
  });

  const infoOf = async (name: string) => (await troupe.status()).actors.find((actor) => actor.name === name)!;
  const editsOf = async (name: string) => client.control.request("actors.edits", { id: (await infoOf(name)).id });
  const registerAgain = async (name: string, newArgs?: unknown[]) => {
    const former = await infoOf(name);
    const { args, options } = await actorSetupOf(client, former);
    return registerSuccessor(client, former, TARGET, { args: newArgs ?? args, options: { ...options, name } });
  };

  it("passes on a handle, and the namespace of its creator's connection, but not its owner", async () => {
    const other = await project.connect({ namespace: "other" });
    const peer = await troupe.actors.spawn(TARGET, { name: "peer", args: [new Date(5)] });
    const actor = await other.actors.spawn(TARGET, { name: "asks", args: [peer], lifetime: "owned" });
    await assert.rejects(actor.crash());
    assert.deepEqual((await actorSetupOf(client, await infoOf("asks"))).options, { name: "asks", namespace: "other" });
    await registerAgain("asks");
    assert.deepEqual((await (await other.actors.get("asks")).ask())[1], new Date(5));
  });

  it("passes on its variables after a first start that was refused, and keeps them out of the status", async () => {
    const actor = await troupe.actors.spawn(TARGET, { name: "refused", args: ["refuse"], env: { FLAVOUR: "mint" } });
    await assert.rejects(actor.about());
    assert.doesNotMatch(JSON.stringify(await troupe.status()), /mint/);
    await registerAgain("refused", [1]);
    assert.deepEqual((await (await troupe.actors.get("refused")).about()).slice(1), [1, "mint"]);
  });

  it("passes on its place in troupe.json, and knows when the file declares it differently", async () => {
    const declare = (actors: object) => project.write({ "troupe.json": JSON.stringify({ actors }) });
    declare({ declared: { target: TARGET, args: [1], env: { FLAVOUR: "mint" } } });
    await project.json("deploy");
    await assert.rejects((await troupe.actors.get("declared")).crash());
    assert.equal((await registerAgain("declared")).isDeclared, true);
    assert.equal((await editsOf("declared")).isDeclaredDifferently, false);
    declare({ declared: { target: TARGET, args: [1], env: { FLAVOUR: "lime" } } });
    assert.equal((await editsOf("declared")).isDeclaredDifferently, true);
    declare({});
    await project.json("deploy");
    const ended = await client.control.request("actors.listEnded", {});
    assert.deepEqual([ended.length, ended[0]?.name], [1, "declared"]);
  });

  it("restarts on the code that it had, and is reloaded onto the current code unless it was killed", async () => {
    const actor = await troupe.actors.spawn(TARGET, { name: "edited", args: [7] });
    await assert.rejects(actor.crash());
    assert.equal((await editsOf("edited")).isCodeEdited, false);
    project.write({ "tally.ts": source("v2") });
    assert.equal((await editsOf("edited")).isCodeEdited, true);
    await troupe.actors.restart("edited");
    assert.equal((await actor.about())[0], "v1");
    await assert.rejects(actor.crash());
    await troupe.actors.reload("edited");
    assert.deepEqual((await actor.about()).slice(0, 2), ["v2", 7]);
    await troupe.actors.kill(actor);
    await assert.rejects(troupe.actors.reload(actor), { code: "ACTOR_DIED" });
  });
});
