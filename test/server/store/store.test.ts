import assert from "node:assert/strict";
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { stateSchema } from "../../../runtime/server/store/records";
import { Store } from "../../../runtime/server/store/store";
import { SyncedAdapter } from "../../../runtime/server/store/synced-adapter";
import { Project, scratchFolder } from "../../support/project";
import { COUNTER, service } from "../../support/sources";

const batcher = (id: string) => ({ id, name: id, options: { batchSize: 1 } });

describe("the store", () => {
  it("has a change on disk when it resolves, and lets concurrent changes share a write", async () => {
    using folder = scratchFolder();
    const path = join(folder.path, "state.json");
    let writes = 0;
    class Counting extends SyncedAdapter {
      override write(state) {
        writes++;
        return super.write(state);
      }
    }
    const store = await Store.open(new Counting(path, assert.fail));
    const put = async (id: string) => {
      await store.put("batchers", batcher(id));
      assert.ok(readFileSync(path, "utf8").includes(`"${id}"`));
    };
    writes = 0;
    await Promise.all(Array.from({ length: 200 }, (_, index) => put(`b${index}`)));
    assert.equal(writes, 1);
    assert.equal(JSON.parse(readFileSync(path, "utf8")).formatVersion, 1);
  });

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
