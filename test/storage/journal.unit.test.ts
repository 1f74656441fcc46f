import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { mock } from "node:test";
import { buf as crc32 } from "crc-32";
import { Journal } from "../../runtime/storage/journal";
import { HEADER_BYTES } from "../../runtime/storage/journal-layout";
import { scratchFolder } from "../support/scratch-folder";

function reopen(path: string, ...append: (string | Buffer)[]) {
  const found: string[] = [];
  const journal = Journal.open(path, (record) => found.push(record.toString()));
  for (const text of append) journal.append(Buffer.from(text));
  journal.close();
  return found;
}

/** A journal as the first release wrote it. */
function inVersion1(...texts: string[]) {
  const records = texts.map((text) => {
    const record = Buffer.from(`TRJ1........${text}`);
    record.writeUInt32LE(text.length, 4);
    record.writeInt32LE(crc32(Buffer.from(text), text.length), 8);
    return record;
  });
  return Buffer.concat(records);
}

describe("a journal", () => {
  it("drops a last record that was cut at any byte, and goes on from there", () => {
    using folder = scratchFolder();
    const path = join(folder.path, "journal");
    reopen(path, "first");
    const sound = readFileSync(path).length;
    reopen(path, "second");
    const whole = readFileSync(path);
    for (let length = sound; length < whole.length; length++) {
      writeFileSync(path, whole.subarray(0, length));
      assert.deepEqual(reopen(path, "third"), ["first"]);
      assert.deepEqual(reopen(path), ["first", "third"]);
    }
  });

  it("drops an interrupted record that holds a backup of a journal", () => {
    using folder = scratchFolder();
    const path = join(folder.path, "journal");
    const warn = mock.method(console, "warn", () => {});
    using _ = { [Symbol.dispose]: () => warn.mock.restore() };
    reopen(path, "first");
    const current = readFileSync(path);
    const backups = Buffer.concat([current, inVersion1("old"), current]);

    for (const before of [inVersion1("first"), current]) {
      writeFileSync(path, before);
      reopen(path, backups);
      const whole = readFileSync(path);
      for (let length = before.length; length < whole.length; length++) {
        writeFileSync(path, whole.subarray(0, length));
        assert.deepEqual(reopen(path), ["first"]);
      }
    }

    // A power cut may lose the block with the header, and keep the next.
    reopen(path, backups);
    writeFileSync(path, readFileSync(path).fill(0, current.length, current.length + HEADER_BYTES));
    assert.deepEqual(reopen(path), ["first"]);
  });

  it("goes on from a record that the first release left unfinished", () => {
    using folder = scratchFolder();
    const path = join(folder.path, "journal");
    writeFileSync(path, inVersion1("first", "second").subarray(0, -1));
    assert.deepEqual(reopen(path, "third"), ["first"]);
    assert.deepEqual(reopen(path), ["first", "third"]);
  });

  it("refuses damage before its last record, whichever release wrote it, and leaves the file as it is", () => {
    using folder = scratchFolder();
    const path = join(folder.path, "journal");
    const texts = ["first", "second", "third"];
    for (let oldCount = 0; oldCount <= texts.length; oldCount++) {
      writeFileSync(path, inVersion1(...texts.slice(0, oldCount)));
      reopen(path, ...texts.slice(oldCount));
      const whole = readFileSync(path);
      for (let position = 0; position < whole.indexOf("second") + "second".length; position++) {
        const damaged = whole.with(position, whole[position]! ^ 0x40);
        writeFileSync(path, damaged);
        assert.throws(() => reopen(path), { code: "STATE_DAMAGED" });
        assert.ok(readFileSync(path).equals(damaged));
      }
    }
  });

  it("refuses an end that no interrupted append leaves, though no sound record follows", () => {
    using folder = scratchFolder();
    const path = join(folder.path, "journal");
    reopen(path, "first", "second", "third");
    const whole = readFileSync(path, "latin1");
    for (const text of [
      "not a journal",
      whole.replaceAll("TRJ2", "TRJ3"),
      whole.replace(/second|third/g, (word) => word.toUpperCase()),
    ]) {
      writeFileSync(path, text, "latin1");
      assert.throws(() => reopen(path), { code: "STATE_DAMAGED" });
      assert.equal(readFileSync(path, "latin1"), text);
    }
  });

  it("drops a last record that is zeros from any byte on, and says so", () => {
    using folder = scratchFolder();
    const path = join(folder.path, "journal");
    reopen(path, "first");
    const sound = readFileSync(path).length;
    reopen(path, "second");
    const whole = readFileSync(path);
    const warn = mock.method(console, "warn", () => {});
    using _ = { [Symbol.dispose]: () => warn.mock.restore() };
    for (let start = sound; start < whole.length; start++) {
      writeFileSync(path, Buffer.from(whole).fill(0, start));
      assert.deepEqual(reopen(path), ["first"]);
      assert.match(warn.mock.calls[start - sound]!.arguments[0], /The last 18 bytes .* were dropped/);
    }
  });

  it("is rewritten whole or not at all", () => {
    using folder = scratchFolder();
    const path = join(folder.path, "journal");
    const journal = Journal.open(path, () => {});
    const offset = journal.append(Buffer.from("keep"));
    const failing = () =>
      journal.rewrite((append) => {
        append(Buffer.from("half"));
        throw new Error("disk full");
      });
    assert.throws(failing, { code: "STORAGE_FAILED" });
    journal.append(Buffer.from("drop"));
    journal.rewrite((append) => append(journal.read(offset, 4)));
    journal.append(Buffer.from("more"));
    journal.close();
    assert.deepEqual(reopen(path), ["keep", "more"]);
  });
});
