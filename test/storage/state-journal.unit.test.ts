import assert from "node:assert/strict";
import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ByteWriter } from "../../runtime/base/byte-writer";
import { Journal } from "../../runtime/storage/journal";
import { discardStoredMember, lastUpdateIn, StateJournal } from "../../runtime/storage/state-journal";
import type { StateChange } from "../../runtime/storage/state-records";
import { scratchFolder } from "../support/scratch-folder";

const state = (key: string, text: string): StateChange => ({
  kind: "state",
  key,
  snapshot: { shape: "null", state: Buffer.from(text) },
});
const alarm = (key: string, name: string, atMs: number): StateChange => ({
  kind: "alarm",
  key,
  alarm: { key, name, atMs },
});

/** Opens the journal afresh, and gives the state and the alarms' times of each key. */
function contentsOf(path: string) {
  const journal = new StateJournal(path);
  const contents = [...journal.keys()].map((key) => [
    key,
    Buffer.from(journal.read(key)!.state).toString(),
    Object.fromEntries([...journal.alarmsOf(key)].map(({ name, atMs }) => [name, atMs])),
  ]);
  journal.close();
  return contents;
}

/** Appends an entry as the first release did. Without a text, it is a removal. */
function appendInFormat1(path: string, key: string, text?: string, alarms = "") {
  const writer = new ByteWriter();
  if (text !== undefined) {
    writer.text(alarms);
    writer.text("null");
    writer.bytes(Buffer.from(text));
  }
  const snapshot = writer.finish();
  writer.text(key);
  writer.bytes(snapshot);
  const journal = Journal.open(path, () => {});
  journal.append(writer.finish());
  journal.close();
}

describe("a state journal", () => {
  let folder: ReturnType<typeof scratchFolder>;
  let path: string;
  beforeEach(() => {
    folder = scratchFolder();
    path = join(folder.path, "journal");
  });
  afterEach(() => folder[Symbol.dispose]());

  it("opens format 1 whole, and keeps its alarms through changes of state and a compaction", () => {
    appendInFormat1(path, "", "old", '[["replaced",1]]');
    appendInFormat1(path, "gone", "gone", '[["gone",1]]');
    appendInFormat1(path, "ключ", "kept", '[["a",3]]');
    appendInFormat1(path, "", "new", '[["a",1],["b",2.5]]');
    appendInFormat1(path, "gone");
    assert.deepEqual(contentsOf(path), [
      ["", "new", { a: 1, b: 2.5 }],
      ["ключ", "kept", { a: 3 }],
    ]);

    const journal = new StateJournal(path);
    journal.commit([state("", "x".repeat(2_000_000)), { kind: "alarmRemoval", key: "", name: "a" }]);
    journal.commit([state("", "newer")]);
    assert.equal(Buffer.from(journal.read("ключ")!.state).toString(), "kept");
    journal.close();
    assert.ok(statSync(path).size < 1000);
    assert.deepEqual(contentsOf(path), [
      ["", "newer", { b: 2.5 }],
      ["ключ", "kept", { a: 3 }],
    ]);
  });

  it("has all of a commit or none of it, wherever a kill cuts it", () => {
    appendInFormat1(path, "k", "before", '[["a",1]]');
    const sizeBefore = statSync(path).size;
    const journal = new StateJournal(path);
    journal.commit([{ kind: "alarmRemoval", key: "k", name: "a" }, alarm("k", "b", 2), state("k", "after")]);
    journal.close();
    const whole = readFileSync(path);
    assert.deepEqual(contentsOf(path), [["k", "after", { b: 2 }]]);
    for (let size = sizeBefore; size < whole.length; size++) {
      writeFileSync(path, whole.subarray(0, size));
      assert.deepEqual(contentsOf(path), [["k", "before", { a: 1 }]]);
    }
  });

  it("names the update that last stored state, through other commits and a compaction", () => {
    assert.equal(lastUpdateIn(path), undefined);
    const journal = new StateJournal(path);
    journal.commit([state("", "x".repeat(2_000_000))], "first");
    journal.commit([alarm("", "a", 1)]);
    assert.equal(lastUpdateIn(path), "first");
    journal.commit([state("", "small")], "second");
    journal.close();
    assert.ok(statSync(path).size < 1000);
    assert.deepEqual([lastUpdateIn(path), contentsOf(path)], ["second", [["", "small", { a: 1 }]]]);
  });

  it("does not name an update whose commit is unfinished, and leaves that commit to its writer", () => {
    const journal = new StateJournal(path);
    journal.commit([state("", "old")], "first");
    journal.commit([state("", "new")], "second");
    journal.close();
    const unfinished = readFileSync(path).subarray(0, -1);
    writeFileSync(path, unfinished);
    assert.deepEqual([lastUpdateIn(path), readFileSync(path)], ["first", unfinished]);
  });

  it("keeps no part of a commit that could not be encoded", () => {
    const journal = new StateJournal(path);
    const unencodable = { key: "a", name: "x", atMs: 1, attempts: 1n as never };
    assert.throws(() => journal.commit([state("a", "a"), { kind: "alarm", key: "a", alarm: unencodable }]));
    journal.commit([state("b", "b")]);
    journal.close();
    assert.deepEqual(contentsOf(path), [["b", "b", {}]]);
  });

  it("discards a member with its alarms", () => {
    const journal = new StateJournal(path);
    journal.commit([state("a", "a"), alarm("a", "x", 1), state("b", "b"), alarm("b", "x", 1)]);
    journal.close();
    assert.deepEqual([discardStoredMember(path, "a"), discardStoredMember(path, "a")], [true, false]);
    const reopened = new StateJournal(path);
    assert.deepEqual([...reopened.allAlarms()], [{ key: "b", name: "x", atMs: 1 }]);
    reopened.close();
  });
});
