import assert from "node:assert/strict";
import { Project } from "../support/project";
import { failureOf, until } from "../support/wait";

const SOURCE = `import { connect } from "troupe";
  export class Fragile { die() { console.log("last words"); process.exit(3); } }
  export async function relay() { await (await (await connect()).actors.spawn(Fragile)).die(); }
  export class Service { fetch() { return relay(); } }
  export function crash() { console.log("last words"); process.exit(3); }`;

function assertHasSummary({ message, summary }: any) {
  assert.match(message, /exited with code 3\. The end of its log:\n[^]*last words/);
  assert.match(summary, /exited with code 3\.$/);
  assert.ok(message.startsWith(summary));
}

describe("a failure that quotes the log of a crashed process", () => {
  let project: Project;
  before(() => (project = new Project({ "work.ts": SOURCE })));
  after(() => project[Symbol.asyncDispose]());

  it("has a summary without that log, as a job", async () => {
    const troupe = await project.connect();
    await failureOf((await troupe.executor().submit("work.ts:relay")).result());
    assertHasSummary((await troupe.status()).jobs[0]);
    assert.match((await project.startCli(["job", "list"]).ended).stdout, /exited with code 3\.$/m);
  });

  it("shows its text once when it is printed", async () => {
    const actor = await (await project.connect()).actors.spawn("work.ts:Fragile");
    const error = await failureOf(actor.die!());
    assertHasSummary(error);
    assert.deepEqual(Object.keys(error), ["code"]);
  });

  it("has a summary as a request", async () => {
    const troupe = await project.connect();
    await troupe.deployments.deploy("work.ts:Service");
    assert.equal((await fetch((await troupe.status()).applications[0]!.url)).status, 500);
    assertHasSummary(
      await until(async () => (await troupe.status()).applications[0]!.deployments[0]!.failedRequests[0]),
    );
  });

  it("has a summary as a row of a pipeline", async () => {
    const troupe = await project.connect();
    await troupe.data.from([1]).map("work.ts:crash").count({ onError: "skip" });
    assertHasSummary((await troupe.status()).pipelines[0]!.failures[0]);
  });
});
