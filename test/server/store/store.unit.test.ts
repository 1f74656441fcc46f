import assert from "node:assert/strict";
import { mkdirSync, rmSync } from "node:fs";
import { SyncedAdapter } from "../../../runtime/server/store/synced-adapter";
import { batcher, PRESENT, RELEASED, stateFolder } from "./state-folder";

/** The released state file, with a value put at each dotted path. */
function releasedWith(values: Record<string, unknown>) {
  const state = JSON.parse(RELEASED);
  for (const [path, value] of Object.entries(values)) {
    const keys = path.split(".");
    const parent = keys.slice(0, -1).reduce((object, key) => object[key], state);
    parent[keys.at(-1)!] = value;
  }
  return JSON.stringify(state);
}

const TARGET = "applications.0.deployments.0.target";

describe("the store", () => {
  it("has a change on disk when it resolves, and lets concurrent changes share a write", async () => {
    using folder = stateFolder();
    let writes = 0;
    class Counting extends SyncedAdapter {
      override write(state) {
        writes++;
        return super.write(state);
      }
    }
    const store = await folder.open(undefined, Counting);
    const put = async (id: string) => {
      await store.put("batchers", batcher(id));
      assert.ok(folder.read("state.json").includes(`"${id}"`));
    };
    writes = 0;
    await Promise.all(Array.from({ length: 200 }, (_, index) => put(`b${index}`)));
    assert.equal(writes, 1);
    assert.equal(JSON.parse(folder.read("state.json")).formatVersion, 2);
    assert.deepEqual(folder.warnings, []);
  });

  it("gives the cause of a refused write for as long as writes would be refused", async () => {
    using folder = stateFolder();
    const store = await folder.open();
    assert.equal(await store.writeProblem(), undefined);
    rmSync(folder.path);
    mkdirSync(folder.path);
    await assert.rejects(store.put("batchers", batcher("refused")), { code: "STORAGE_FAILED" });
    assert.match((await store.writeProblem()) ?? "", /EISDIR/);
    assert.match((await store.writeProblem()) ?? "", /EISDIR/);

    rmSync(folder.path, { recursive: true });
    assert.equal(await store.writeProblem(), undefined);
    assert.deepEqual(JSON.parse(folder.read("state.json")).batchers, []);
  });

  it("opens a file of the present format without rewriting it, also after a byte order mark", async () => {
    const files = { "state.json": `\uFEFF${PRESENT}` };
    using folder = stateFolder(files);
    assert.equal((await folder.open()).all("actors").length, 3);
    assert.equal(folder.read("state.json"), files["state.json"]);
  });
});

describe("what another release has stored", () => {
  async function checkSurvives(values: Record<string, unknown>) {
    const text = releasedWith(values);
    using folder = stateFolder({ "state.json": text });
    const store = await folder.open();
    await store.put("listeners", { id: "http", port: 8001 });
    const { jobs, counters, ...rest } = JSON.parse(text);
    const expected = { ...rest, formatVersion: 2, listeners: [{ id: "http", port: 8001 }] };
    assert.deepEqual(folder.bothCopies(), [expected, expected]);
    const warnings = [...folder.warnings];
    const reopened = await folder.open();
    assert.deepEqual([reopened.all("jobs"), reopened.all("counters")], [jobs, counters]);
    return warnings;
  }

  it("survives as an unknown collection, with a warning", async () => {
    const warnings = await checkSurvives({ queues: [{ id: "../mail" }], constructor: { any: "shape" } });
    assert.deepEqual(
      warnings.map((warning) => /holds "(\w+)"/.exec(warning)?.[1]),
      ["queues", "constructor"],
    );
  });

  it("survives as an unknown key of any object in the file", async () => {
    const pathsIn = (value: unknown, path: string): string[] => {
      if (typeof value !== "object" || value === null) return [];
      const inner = Object.entries(value).flatMap(([key, each]) => pathsIn(each, `${path}${key}.`));
      return path === "" || Array.isArray(value) ? inner : [`${path}later`, ...inner];
    };
    const paths = pathsIn(JSON.parse(RELEASED), "");
    assert.ok(paths.includes("pipelines.0.failures.0.later") && paths.includes(`${TARGET}.given.autoscaling.later`));
    assert.deepEqual(await checkSurvives(Object.fromEntries(paths.map((path) => [path, { a: [1] }]))), []);
  });

  it("survives as an option that is out of range, or at odds with another", async () => {
    const warnings = await checkSurvives({
      "actors.0.options.lifetime": "leased",
      "actors.0.given.maxRestarts": -2,
      "actors.0.options.methods": { add: { maxTaskRetries: 0.5, later: true } },
      [`${TARGET}.given.numReplicas`]: 5000,
      [`${TARGET}.replicaConfig.actorOptions.gpus`]: 0.5,
      "batchers.0.options.shuffleSeed": 7,
      "jobs.0.options": { cpus: 0.5, timeoutMin: 100_000, slurm: { later: "x" } },
    });
    assert.deepEqual(warnings, []);
  });

  it("survives a recovery from the last good copy", async () => {
    const text = releasedWith({ queues: [], "actors.0.options.later": 1 });
    using folder = stateFolder({ "state.json": "{", "state.json.last-good": text });
    await folder.open();
    for (const { queues, actors } of folder.bothCopies())
      assert.deepEqual([queues, actors], [[], JSON.parse(text).actors]);
    assert.match(folder.warnings.join("\n"), /was damaged.*\n.*holds "queues"/);
  });

  it("survives in a record that is put anew, whose known keys and options can still be taken away", async () => {
    using folder = stateFolder({ "state.json": releasedWith({ "jobs.1.later": 1, "jobs.1.options.later": 2 }) });
    const store = await folder.open();
    const rewritten = JSON.parse(RELEASED).jobs[1];
    assert.ok(rewritten.location);
    delete rewritten.location;
    await store.put("jobs", rewritten);
    assert.deepEqual((await folder.open()).all("jobs")[1], { ...rewritten, later: 1 });
  });
});

describe("a state file that the runtime could not rely on", () => {
  for (const [path, value] of Object.entries({
    formatVersion: 0,
    "actors.0.id": "../a",
    "actors.0.code.bundle": "a/b",
    "actors.0.options": null,
    "actors.0.options.durable": "yes",
    "actors.0.given.maxRestarts": "3",
    [`${TARGET}.given.autoscaling.maxReplicas`]: "2",
    [`${TARGET}.replicaConfig.actorOptions.env`]: "A=1",
    "batchers.0.id": "",
    "batchers.0.options.batchSize": undefined,
    "pipelines.0.id": "..",
    "jobs.0.array.id": "/",
    "jobs.0.options.setup": "ls",
    "jobs.0.state": "LOST",
  })) {
    it(`counts as damaged with ${JSON.stringify(value)} at ${path}`, async () => {
      const files = { "state.json": releasedWith({ [path]: value }) };
      using folder = stateFolder(files);
      await assert.rejects(folder.open(), {
        code: "STATE_DAMAGED",
        message: new RegExp(`\\(${path}: Invalid \\w+: `),
      });
      assert.deepEqual(folder.files(), files);
    });
  }
});

describe("the stored death of an actor", () => {
  async function partsAfterReading(message: string, stored = {}) {
    const death = { error: { name: "ActorDiedError", message, ...stored }, isExpected: false, hasRun: true };
    using folder = stateFolder({ "state.json": releasedWith({ "actors.0.death": death }) });
    const { error } = (await folder.open()).all("actors")[0]!.death!;
    assert.equal(error.message, message);
    return [error.reason?.message, error.reason?.summary, error.summary];
  }

  it("gets the reason that the first release kept only in the message", async () => {
    const parts = await partsAfterReading('Actor "a" is dead: Actor "b" is dead: so.');
    assert.deepEqual(parts, ['Actor "b" is dead: so.', undefined, undefined]);
  });

  it("gets a summary where the message ends with lines from the log", async () => {
    const tail = " The end of its log:\none The end of its log:\ntwo";
    assert.deepEqual(await partsAfterReading(`Actor "a" is dead: its process exited.${tail}`), [
      `its process exited.${tail}`,
      "its process exited.",
      'Actor "a" is dead: its process exited.',
    ]);
  });

  it("keeps a reason that it has, and gets none from a message of another form", async () => {
    const [kept] = await partsAfterReading('Actor "a is dead: b" is dead: c', { reason: { message: "c" } });
    assert.equal(kept, "c");
    assert.deepEqual(await partsAfterReading("Something else."), [undefined, undefined, undefined]);
  });
});

describe("a failed row that the first release stored", () => {
  it("gets its message without the place, where the message begins with the place", async () => {
    const state = JSON.parse(RELEASED);
    const row = { place: "a.csv:2", step: "read" };
    state.pipelines[0].failures = [
      { ...row, message: "a.csv:2: too many cells." },
      { ...row, message: "TypeError: no." },
    ];
    using folder = stateFolder({ "state.json": JSON.stringify(state) });
    const { failures } = (await folder.open()).all("pipelines")[0]!;
    assert.deepEqual(
      failures.map(({ reason }) => reason),
      ["too many cells.", undefined],
    );
  });
});
