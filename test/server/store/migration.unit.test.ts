import assert from "node:assert/strict";
import { mkdirSync, rmSync } from "node:fs";
import * as z from "zod/mini";
import { stateSchema as format1 } from "../../../runtime/server/store/format-1";
import { stateSchema as format2 } from "../../../runtime/server/store/format-2";
import { SyncedAdapter } from "../../../runtime/server/store/synced-adapter";
import type { MigrationStep, VersionedFormat } from "../../../runtime/storage/migrate";
import { batcher, RELEASED, stateFolder } from "./state-folder";

// Formats 2 and 3 are made up. Each step marks the batchers' names, which shows how often and in what order steps ran.
const schemaOf = (version: number) => z.extend(format2, { formatVersion: z.literal(version) });
const marking = (mark: string) => (old) => ({
  ...old,
  batchers: old.batchers.map((record) => ({ ...record, name: record.name + mark })),
});
const formatWith = (secondUpgrade: MigrationStep["upgrade"]): VersionedFormat<any> => ({
  steps: [
    { from: format1, upgrade: marking("→2") },
    { from: schemaOf(2), upgrade: secondUpgrade },
  ],
  latest: schemaOf(3),
});
const FORMAT_3 = formatWith(marking("→3"));

const inFormat = (formatVersion: number, more = {}) =>
  JSON.stringify({ ...JSON.parse(RELEASED), formatVersion, ...more });

async function checkMigrates(folder: ReturnType<typeof stateFolder>, name = "rows→2→3") {
  const store = await folder.open(FORMAT_3);
  assert.equal(store.all("batchers")[0]!.name, name);
  await store.put("batchers", batcher("new"));
  for (const { formatVersion, batchers } of folder.bothCopies()) {
    assert.deepEqual([formatVersion, batchers[0].name, batchers.length], [3, name, 2]);
  }
}

const savedCopies = (folder: ReturnType<typeof stateFolder>) =>
  Object.fromEntries(Object.entries(folder.files()).filter(([name]) => name.includes(".format-")));

describe("opening a state file of an older format", () => {
  it("keeps the old bytes, applies the steps in order, and writes both copies at once", async () => {
    using folder = stateFolder({ "state.json": RELEASED, "state.json.last-good": RELEASED });
    await folder.open(FORMAT_3);
    for (const { formatVersion } of folder.bothCopies()) assert.equal(formatVersion, 3);
    await checkMigrates(folder);
    assert.deepEqual(savedCopies(folder), { "state.json.format-1": RELEASED });
    assert.deepEqual(folder.warnings, []);
  });

  it("applies only the steps that the file lacks, and keeps what it does not know", async () => {
    const text = inFormat(2, { queues: [1] });
    using folder = stateFolder({ "state.json": text });
    await checkMigrates(folder, "rows→3");
    assert.deepEqual(savedCopies(folder), { "state.json.format-2": text });
    for (const { queues } of folder.bothCopies()) assert.deepEqual(queues, [1]);
  });

  it("never replaces an earlier copy that differs", async () => {
    const earlier = { "state.json.format-1": "first", "state.json.format-1.2": "second" };
    using folder = stateFolder({ "state.json": RELEASED, ...earlier });
    await checkMigrates(folder);
    assert.deepEqual(savedCopies(folder), { ...earlier, "state.json.format-1.3": RELEASED });
  });

  for (const [kind, files] of Object.entries<Record<string, string>>({
    missing: {},
    "cut short": { "state.json": "{" },
    "of the wrong shape for its own format": { "state.json": inFormat(1, { batchers: 7 }) },
  })) {
    it(`migrates the last good copy where the file is ${kind}`, async () => {
      using folder = stateFolder({ ...files, "state.json.last-good": RELEASED });
      await checkMigrates(folder);
      assert.deepEqual(savedCopies(folder), { "state.json.format-1": RELEASED });
      assert.match(folder.warnings.join(), /Its last good copy has taken over/);
    });
  }

  for (const [kind, upgrade] of Object.entries({
    throws: () => assert.fail("a bug"),
    "gives the wrong shape": () => ({}),
  })) {
    it(`changes nothing, and takes nothing for damage, where a step ${kind}`, async () => {
      const files = { "state.json": RELEASED, "state.json.last-good": inFormat(3) };
      using folder = stateFolder(files);
      await assert.rejects(folder.open(formatWith(upgrade)), { code: "STORAGE_FAILED", message: /from format 2 to 3/ });
      assert.deepEqual(folder.files(), files);
    });
  }

  it("replaces nothing if it cannot keep the copy", async () => {
    using folder = stateFolder({ "state.json": RELEASED });
    mkdirSync(`${folder.path}.format-1`);
    await assert.rejects(folder.open(FORMAT_3));
    assert.equal(folder.read("state.json"), RELEASED);
  });
});

// Each file is replaced in one step, so these are all the states that a kill can leave between the old and the new.
describe("a migration that is cut short", () => {
  class Killed extends SyncedAdapter {
    override write() {
      return Promise.reject(new Error("killed"));
    }
  }

  for (const [source, text] of Object.entries({ "the file": RELEASED, "the last good copy": "{" })) {
    it(`starts again from ${source}, after the old bytes were kept`, async () => {
      using folder = stateFolder({ "state.json": text, "state.json.last-good": RELEASED });
      await assert.rejects(folder.open(FORMAT_3, Killed), /killed/);
      assert.deepEqual(savedCopies(folder), { "state.json.format-1": RELEASED });
      await checkMigrates(folder);
      assert.deepEqual(savedCopies(folder), { "state.json.format-1": RELEASED });
    });
  }

  for (const isFileLost of [false, true]) {
    it(`is not applied twice if the last good copy was still old${isFileLost ? ", and has to take over" : ""}`, async () => {
      using folder = stateFolder({ "state.json": RELEASED });
      await folder.open(FORMAT_3);
      folder.write("state.json.last-good", RELEASED);
      if (isFileLost) rmSync(folder.path);
      await checkMigrates(folder);
      assert.deepEqual(savedCopies(folder), { "state.json.format-1": RELEASED });
    });
  }
});

describe("opening a state file of a newer format", () => {
  it("is refused, and changes nothing, though the last good copy could be read", async () => {
    const files = { "state.json": inFormat(4), "state.json.last-good": RELEASED };
    using folder = stateFolder(files);
    await assert.rejects(folder.open(FORMAT_3), { code: "STATE_TOO_NEW", message: /has format 4, .* reads up to 3/ });
    assert.deepEqual(folder.files(), files);
  });
});
