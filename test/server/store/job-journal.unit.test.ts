import assert from "node:assert/strict";
import { readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { SyncedAdapter } from "../../../runtime/server/store/synced-adapter";
import { RELEASED, stateFolder } from "./state-folder";

const released = JSON.parse(RELEASED);
const job = (number: number, more = {}) => ({ ...released.jobs[0], id: `job-${number}`, ...more });
const journalOf = (folder: ReturnType<typeof stateFolder>) => join(dirname(folder.path), "jobs.journal");

describe("the records of jobs", () => {
  it("cost their own size to change, however many are kept, and leave state.json alone", async () => {
    const bytesForOneJob = async (kept: number) => {
      using folder = stateFolder();
      const store = await folder.open();
      await Promise.all(Array.from({ length: kept }, (_, number) => store.put("jobs", job(number))));
      const before = { journal: statSync(journalOf(folder)), state: statSync(folder.path) };
      await store.put("jobs", job(99_999));
      const after = statSync(journalOf(folder));
      assert.deepEqual([after.ino, statSync(folder.path).ino], [before.journal.ino, before.state.ino]);
      return after.size - before.journal.size;
    };
    assert.equal(await bytesForOneJob(5000), await bytesForOneJob(5));
  });

  it("keep their order and their latest content through removals and compactions", async () => {
    using folder = stateFolder();
    const store = await folder.open();
    await Promise.all([1, 2, 3].map((number) => store.put("jobs", job(number))));
    await store.remove("jobs", "job-2");
    for (let round = 0; round < 5; round++) {
      await Promise.all(Array.from({ length: 2100 }, () => store.put("jobs", job(1, { attempt: round }))));
    }
    await store.put("counters", { id: "jobs", last: 3 });
    assert.ok(statSync(journalOf(folder)).size < 5000);
    const reopened = await folder.open();
    assert.deepEqual(reopened.all("jobs"), [job(1, { attempt: 4 }), job(3)]);
    assert.deepEqual(reopened.all("counters"), [{ id: "jobs", last: 3 }]);
  });

  it("come whole out of format 1, also if the runtime is killed before they have left state.json", async () => {
    class Killed extends SyncedAdapter {
      override write(state) {
        return state.jobs ? super.write(state) : Promise.reject(new Error("killed"));
      }
    }
    using folder = stateFolder({ "state.json": RELEASED });
    await assert.rejects(folder.open(undefined, Killed), /killed/);
    const store = await folder.open();
    assert.deepEqual([store.all("jobs"), store.all("counters")], [released.jobs, released.counters]);
    assert.equal(folder.read("state.json.format-1"), RELEASED);
    for (const copy of folder.bothCopies()) assert.ok(!("jobs" in copy));
  });

  it("are refused, and left as they are, if one could lead out of the state folder or the file is damaged", async () => {
    using folder = stateFolder();
    const store = await folder.open();
    await store.put("jobs", job(1));
    await store.put("jobs", job(2, { id: "../job" }));
    await assert.rejects(folder.open(), { code: "STATE_DAMAGED", message: /jobs\.journal .*\(jobs\.1\.id\)/ });

    const damaged = readFileSync(journalOf(folder)).fill("x", 20, 30);
    writeFileSync(journalOf(folder), damaged);
    await assert.rejects(folder.open(), { code: "STATE_DAMAGED", message: /jobs\.journal is damaged at byte 0/ });
    assert.deepEqual(readFileSync(journalOf(folder)), damaged);
  });
});
