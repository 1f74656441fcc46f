import assert from "node:assert/strict";
import { appendFileSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { rename } from "node:fs/promises";
import { join } from "node:path";
import { mock } from "node:test";
import timers from "node:timers/promises";
import { renameWithRetries } from "../../runtime/storage/atomic-file";
import { LogReader } from "../../runtime/storage/log-reader";
import { fileNameFor } from "../../runtime/storage/workspace";
import { scratchFolder } from "../support/scratch-folder";

describe("replacing a file that is locked", () => {
  beforeEach(() => mock.method(timers, "setTimeout", () => Promise.resolve()));
  afterEach(() => mock.restoreAll());

  // Only Windows locks files in this way, so the refusals are staged.
  async function check(refusals: number) {
    using folder = scratchFolder();
    const from = join(folder.path, "new");
    const to = join(folder.path, "old");
    writeFileSync(from, "new");
    writeFileSync(to, "old");
    const locked = (...paths) =>
      refusals-- > 0
        ? Promise.reject(Object.assign(new Error("locked"), { code: "EPERM" }))
        : rename(paths[0], paths[1]);
    const code = await renameWithRetries(from, to, locked).catch((error) => error.code);
    return [code, readFileSync(to, "utf8")];
  }

  it("succeeds once the lock passes", async () => assert.deepEqual(await check(3), [undefined, "new"]));
  it("reports a lasting lock, and keeps the old file", async () =>
    assert.deepEqual(await check(Infinity), ["EPERM", "old"]));
});

describe("reading a log", () => {
  it("misses nothing across a rotation or a character split between reads", () => {
    using folder = scratchFolder();
    const path = join(folder.path, "a.log");
    const reader = new LogReader(path);
    const euro = Buffer.from("€");
    assert.equal(reader.read(), "");
    appendFileSync(path, Buffer.concat([Buffer.from("one "), euro.subarray(0, 1)]));
    assert.equal(reader.read(), "one ");
    appendFileSync(path, euro.subarray(1));
    renameSync(path, `${path}.1`);
    appendFileSync(path, " two");
    assert.equal(reader.read(), "€ two");
    assert.equal(reader.read(), "");
  });
});

describe("file names for users' names", () => {
  it("are never paths, and differ where the names do", () => {
    const files = ["../../etc", "a/b", "a_b", "A_b", "..", "CON", "漢", "字", "x".repeat(500)].map((name) =>
      fileNameFor(name),
    );
    for (const file of files) assert.match(file, /^[\w-]{17,60}$/);
    assert.equal(new Set(files.map((file) => file.toLowerCase())).size, files.length);
  });
});
