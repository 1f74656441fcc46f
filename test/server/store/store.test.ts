import assert from "node:assert/strict";
import { mkdirSync, readdirSync, renameSync, rmSync } from "node:fs";
import { stateSchema } from "../../../runtime/server/store/format-2";
import { Project } from "../../support/project";
import { COUNTER, service } from "../../support/sources";

describe("the store", () => {
  it("reads an empty version or actor name, and a zero end time, of a deployment as absent", async () => {
    await using project = new Project({ "service.ts": service("v1") });
    await project.json("deploy", "service.ts:Service");
    await project.json("stop");
    const state = JSON.parse(project.read(".troupe/state.json"));
    Object.assign(state.applications[0].deployments[0].target, { version: "", actorName: "", endTimeMs: 0 });
    const { version, actorName, endTimeMs, startTimeMs } =
      stateSchema.parse(state).applications[0]!.deployments[0]!.target;
    assert.deepEqual([version, actorName, endTimeMs, startTimeMs > 0], [undefined, undefined, undefined, true]);
  });

  it("starts with what a later release has stored, warns of an unknown collection, and erases none of it", async () => {
    await using project = new Project({ "counter.ts": COUNTER, "service.ts": service("v1") });
    await project.json("actor", "register", "counter.ts:Counter", "--name", "hits");
    await project.json("deploy", "service.ts:Service");
    await project.json("stop");
    const state = JSON.parse(project.read(".troupe/state.json"));
    const laterParts = ({ actors: [actor], applications: [application] }) => [
      actor,
      actor.options,
      application,
      application.deployments[0],
    ];
    for (const part of laterParts(state)) part.later = "kept";
    state.queues = [{ id: "mail" }];
    project.write({ ".troupe/state.json": JSON.stringify(state), "service.ts": service("v2") });

    assert.match((await project.cli("start")).stderr, /holds "queues", which this Troupe does not know/);
    assert.equal(await project.json("actor", "call", "hits", "add", "1"), 1);
    await project.json("actor", "kill", "hits");
    await project.json("deploy", "service.ts:Service");
    await project.json("stop");
    for (const file of ["state.json", "state.json.last-good"]) {
      const saved = JSON.parse(project.read(`.troupe/${file}`));
      assert.ok(saved.actors[0].death);
      assert.notEqual(saved.applications[0].deployedAtMs, state.applications[0].deployedAtMs);
      assert.deepEqual(saved.queues, state.queues);
      for (const part of laterParts(saved)) assert.equal(part.later, "kept");
    }
  });

  it("takes a batcher with an option of a later release for the same batcher", async () => {
    await using project = new Project();
    await project.json("batcher", "create", "clicks", "--batch-size", "2");
    await project.json("stop");
    const state = JSON.parse(project.read(".troupe/state.json"));
    state.batchers[0].options.later = 1;
    project.write({ ".troupe/state.json": JSON.stringify(state) });

    await project.json("batcher", "create", "clicks", "--batch-size", "2");
    assert.equal((await project.error("batcher", "create", "clicks", "--batch-size", "3")).code, "BATCHER_CONFLICT");
    assert.equal(JSON.parse(project.read(".troupe/state.json")).batchers[0].options.later, 1);
  });

  it("refuses a change that cannot be written, and leaves no trace of it", async () => {
    await using project = new Project();
    await project.json("batcher", "create", "before", "--batch-size", "1");
    const path = project.path(".troupe", "state.json");
    renameSync(path, `${path}.aside`);
    mkdirSync(path);
    assert.equal((await project.error("batcher", "create", "refused", "--batch-size", "1")).code, "STORAGE_FAILED");
    rmSync(path, { recursive: true });
    await project.json("batcher", "create", "after", "--batch-size", "1");
    await project.killRuntime();
    assert.deepEqual(
      (await project.json("batcher", "list")).map(({ name }) => name),
      ["before", "after"],
    );
  });

  for (const [kind, damage] of Object.entries({
    "cut short": '{"formatVersion": 1, "act',
    empty: "",
    "of the wrong shape": '{"formatVersion": 1}',
  })) {
    it(`sets aside a file that is ${kind}, goes on from the last good copy, and says so`, async () => {
      await using project = new Project({ "counter.ts": COUNTER });
      await project.json("actor", "register", "counter.ts:Counter", "--name", "hits");
      await project.json("stop");
      project.write({ ".troupe/state.json": damage });

      assert.match((await project.cli("start")).stderr, /was damaged and is kept as/);
      assert.equal(await project.json("actor", "call", "hits", "add", "1"), 1);
      const kept = readdirSync(project.path(".troupe")).find((name) => name.includes("damaged"));
      assert.equal(project.read(`.troupe/${kept}`), damage);
    });
  }

  for (const [code, content] of Object.entries({ STATE_DAMAGED: "{broken", STATE_TOO_NEW: '{"formatVersion": 999}' })) {
    it(`refuses to start with ${code}, and leaves the file untouched`, async () => {
      await using project = new Project({ ".troupe/state.json": content });
      assert.equal((await project.error("start")).code, code);
      assert.equal(project.read(".troupe/state.json"), content);
    });
  }
});
