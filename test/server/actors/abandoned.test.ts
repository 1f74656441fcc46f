import assert from "node:assert/strict";
import { Project } from "../../support/project";
import { failureOf, until } from "../../support/wait";

describe("a program's actor that has crashed", () => {
  it("is ill health while the program runs, and afterwards only stays listed", async () => {
    await using project = new Project({ "fragile.ts": "export class Fragile { die() { process.exit(3); } }" });
    const program = await project.connect();
    await failureOf((await program.actors.spawn("fragile.ts:Fragile")).die!());
    await until(async () => (await project.json("status")).health.state === "UNHEALTHY");
    await program.close();
    await until(async () => (await project.json("status")).health.state === "HEALTHY");
    assert.equal((await project.json("status")).actors[0]!.state, "DEAD");
  });
});
