import assert from "node:assert/strict";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ChangeNotifier } from "../../../runtime/base/change-notifier";
import { JobIndex } from "../../../runtime/server/jobs/job-index";
import { sweepOrphans } from "../../../runtime/server/jobs/orphans";
import type { JobRecord } from "../../../runtime/server/store/records";
import { TestClock } from "../../support/clock";

const INPUTS = ["submission.json", "environment.json", "bundle.mjs", "bundle.mjs.map"];
const FINISHED = [...INPUTS, "stdout.log", "result.bin"];

describe("job folders that have no record", () => {
  let root: string;
  beforeEach(() => {
    root = mkdtempSync(join(tmpdir(), "troupe-test-"));
  });
  afterEach(() => rmSync(root, { recursive: true }));

  function openIndex(ids: string[] = [], remove = async () => {}) {
    const records = ids.map((id) => ({ id, state: "DONE" }) as JobRecord);
    const store = { all: (collection: string) => (collection === "jobs" ? records : []), remove } as never;
    const workspace = { jobFolder: (id: string) => join(root, "jobs", id) };
    return new JobIndex({ clock: new TestClock(), changes: new ChangeNotifier(), store, workspace });
  }

  function makeFolder(path: string, files: string[]) {
    mkdirSync(join(root, path), { recursive: true });
    for (const file of files) writeFileSync(join(root, path, file), "");
  }

  const listing = (path = "jobs") => readdirSync(join(root, path)).sort();
  const link = (id: string, target: string) => symlinkSync(join(root, target), join(root, "jobs", id), "junction");

  it("go at once if they never started, and are otherwise left to the rule for jobs", async () => {
    makeFolder("jobs/job-1", INPUTS);
    makeFolder("jobs/job-2_0", INPUTS);
    makeFolder("jobs/job-2_1", ["bundle.mjs", "environment.json.0123abcd.tmp"]);
    makeFolder("jobs/job-3", FINISHED);
    const kept = await sweepOrphans(openIndex(["job-1"]));
    assert.deepEqual([listing(), kept.map(({ id }) => id)], [["job-1", "job-3"], ["job-3"]]);
  });

  it("take their shared folders with them, and nothing of the user's", async () => {
    makeFolder("jobs/notes", INPUTS);
    makeFolder("jobs/job-1", [...INPUTS, "mine.txt"]);
    makeFolder("shared/job-2-abcd1234", INPUTS);
    makeFolder("shared/job-2-other123", INPUTS);
    makeFolder("shared/job-3-mine", INPUTS);
    link("job-2", "shared/job-2-abcd1234");
    link("job-3", "shared/job-3-mine");
    link("job-4", "shared/job-4-nevermad");
    await sweepOrphans(openIndex());
    assert.deepEqual(
      [listing(), listing("jobs/job-1"), listing("shared")],
      [["job-1", "job-3", "notes"], ["mine.txt"], ["job-2-other123", "job-3-mine"]],
    );
  });

  it("stay while their submission is under way", async () => {
    const index = openIndex();
    const submit = async (id: string) => {
      makeFolder(`jobs/${id}_0`, INPUTS);
      await sweepOrphans(index);
    };
    await index.withNewId(() => [], submit);
    assert.deepEqual(listing(), ["job-1_0"]);
  });

  it("give their id to no new job", async () => {
    makeFolder("jobs/job-1_7", FINISHED);
    const index = openIndex();
    makeFolder("jobs/job-2_3", FINISHED);
    const id = await index.withNewId(
      (candidate) => [`${candidate}_3`],
      async (given) => given,
    );
    assert.equal(id, "job-3");
  });

  for (const [when, storedIds, left] of [
    ["before", ["job-1"], ["job-1"]],
    ["after", [], []],
  ] as const) {
    it(`follow their record if the runtime dies just ${when} a deletion is stored`, async () => {
      makeFolder("jobs/job-1", FINISHED);
      const dying = openIndex(["job-1"], () => new Promise(() => {}));
      void dying.remove(dying.all());
      await sweepOrphans(openIndex([...storedIds]));
      assert.deepEqual(listing(), left);
    });
  }

  it("do not come of a deletion that the store refuses", async () => {
    makeFolder("jobs/job-1", FINISHED);
    const index = openIndex(["job-1"], () => Promise.reject(new Error("refused")));
    await assert.rejects(index.remove(index.all()), /refused/);
    assert.deepEqual([listing(), index.has("job-1"), existsSync(index.paths("job-1").result)], [["job-1"], true, true]);
  });
});
