import assert from "node:assert/strict";
import fs, { copyFileSync, existsSync, readdirSync, readFileSync, rmSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { mock } from "node:test";
import fc from "fast-check";
import { hasCode } from "../../runtime/contracts/errors/errors";
import { FIRST_BOOKMARK } from "../../runtime/storage/journal-layout";
import { type EntryRange, lastUpdateIn, StateJournal } from "../../runtime/storage/state-journal";
import type { StateChange, StoredOutput } from "../../runtime/storage/state-records";
import { TestClock } from "../support/clock";
import { scratchFolder } from "../support/scratch-folder";
import { TINY_LIMITS } from "./tiny-limits";

/** `FUZZ_SEED` and `FUZZ_RUNS` give other cases and more of them. Each case here is long, so there are fewer. */
const SETTINGS = { seed: Number(process.env.FUZZ_SEED ?? 1), numRuns: Number(process.env.FUZZ_RUNS ?? 1000) / 100 };

const MEMBERS = ["", "a", "ab", "1:a", "ключ\ud800"];

const key = fc.constantFrom(...MEMBERS);
const entryKey = fc.string({ unit: fc.constantFrom("\0", "a", "b", "\xff"), maxLength: 3 });
const name = fc.constantFrom("x", "y");
const bytes = fc.uint8Array({ minLength: 1, maxLength: 200, size: "medium" });
const kind = <const Kind>(value: Kind) => fc.constant(value);
const output = fc.record({ run: name, sequence: fc.nat(9), deliveredThrough: fc.nat(5), bytes });

const change = fc.oneof<fc.WeightedArbitrary<StateChange>[]>(
  { weight: 20, arbitrary: fc.record({ kind: kind("entry"), key, entryKey, value: bytes }) },
  { weight: 8, arbitrary: fc.record({ kind: kind("entryRemoval"), key, entryKey }) },
  { weight: 5, arbitrary: fc.record({ kind: kind("state"), key, snapshot: fc.record({ shape: name, state: bytes }) }) },
  {
    weight: 2,
    arbitrary: fc.record({ key, name, atMs: fc.nat() }).map((alarm) => ({ kind: "alarm", key: alarm.key, alarm })),
  },
  { weight: 1, arbitrary: fc.record({ kind: kind("alarmRemoval"), key, name }) },
  { weight: 1, arbitrary: fc.record({ kind: kind("output"), key: kind(""), output }) },
  { weight: 1, arbitrary: fc.record({ kind: kind("memberRemoval"), key }) },
);

/** After `after` more calls that succeed, the next `times` calls throw. They may be the journal's or the draft's. */
const fault = fc.record({
  call: fc.constantFrom("writeSync", "fdatasyncSync", "renameSync", "fsyncSync"),
  after: fc.nat(4),
  times: fc.constantFrom(1, 2),
});
type Fault = typeof fault extends fc.Arbitrary<infer Value> ? Value : never;

const round = fc.record({
  changes: fc.array(change, { minLength: 1, maxLength: 8 }),
  updateId: fc.option(name, { nil: undefined }),
  fault: fc.oneof({ weight: 4, arbitrary: kind(undefined) }, { weight: 1, arbitrary: fault }),
  range: fc.record({ start: entryKey, end: entryKey, reverse: fc.boolean() }, { requiredKeys: [] }),
  afterwards: fc.oneof(
    { weight: 12, arbitrary: kind("nothing") },
    { weight: 3, arbitrary: kind("pause") },
    { weight: 1, arbitrary: fc.constantFrom("reopening", "kill") },
  ),
});

const hex = (value: Uint8Array | undefined) => value && Buffer.from(value).toString("hex");
const describeOutput = ({ run, sequence, bytes }: StoredOutput) => [run, sequence, hex(bytes)];

/** Makes the disk fail until the result is disposed. A write that fails has reached the file, which is the worst case. */
function failing(fault: Fault | undefined): Disposable {
  if (!fault) return { [Symbol.dispose]() {} };
  const original = fs[fault.call] as (...args: unknown[]) => unknown;
  let calls = 0;
  const replaced = mock.method(fs, fault.call, (...args: unknown[]) => {
    calls++;
    if (calls <= fault.after || calls > fault.after + fault.times) return original(...args);
    if (fault.call === "writeSync") original(...args);
    throw Object.assign(new Error("The disk has failed"), { code: "EIO" });
  });
  return { [Symbol.dispose]: () => replaced.mock.restore() };
}

/** Says whether the commit was stored. */
function tryCommit(journal: StateJournal, changes: StateChange[], updateId: string | undefined): boolean {
  try {
    journal.commit(changes, updateId);
    return true;
  } catch (error) {
    if (!hasCode(error, "STORAGE_FAILED")) throw error;
    return false;
  }
}

class Member {
  state: string | undefined;
  readonly alarms = new Map<string, number>();
  readonly entries = new Map<string, string | undefined>();
}

/** What a journal should hold, in plain maps. */
class Model {
  readonly members = new Map(MEMBERS.map((key) => [key, new Member()]));
  outputs: StoredOutput[] = [];
  updateId: string | undefined;

  commit(changes: StateChange[], updateId: string | undefined) {
    for (const change of changes) this.apply(change);
    this.updateId = updateId ?? this.updateId;
  }

  apply(change: StateChange) {
    const member = this.members.get(change.key)!;
    if (change.kind === "entry") member.entries.set(change.entryKey, hex(change.value));
    if (change.kind === "entryRemoval") member.entries.delete(change.entryKey);
    if (change.kind === "state") member.state = hex(change.snapshot.state);
    if (change.kind === "alarm") member.alarms.set(change.alarm.name, change.alarm.atMs);
    if (change.kind === "alarmRemoval") member.alarms.delete(change.name);
    if (change.kind === "memberRemoval") this.members.set(change.key, new Member());
    if (change.kind === "output") {
      const { run, deliveredThrough } = change.output;
      const needed = this.outputs.filter((output) => output.run === run && output.sequence > deliveredThrough);
      this.outputs = [...needed, change.output];
    }
  }

  check(journal: StateJournal, range: EntryRange = {}) {
    const { start = "", end = "\uffff", reverse } = range;
    assert.deepEqual(journal.outputs().map(describeOutput), this.outputs.map(describeOutput));
    for (const [key, { state, alarms, entries }] of this.members) {
      assert.equal(hex(journal.read(key)?.state), state);
      assert.deepEqual(new Map([...journal.alarmsOf(key)].map(({ name, atMs }) => [name, atMs])), alarms);
      assert.equal(hex(journal.entry(key, start)), entries.get(start));
      const expected = [...entries].filter(([entryKey]) => entryKey >= start && entryKey < end);
      expected.sort(([a], [b]) => (a < b ? -1 : 1));
      const listed = [...journal.entries(key, range)].map(({ entryKey, value }) => [entryKey, hex(value)]);
      assert.deepEqual(listed, reverse ? expected.reverse() : expected);
    }
  }
}

describe("the entries of a state journal", () => {
  afterEach(() => mock.restoreAll());

  it("are those of a sorted map through checkpoints, compactions, and a kill or a failed write at any step", async function () {
    this.timeout(120_000);
    mock.method(console, "error", () => {});
    using folder = scratchFolder();
    const path = join(folder.path, "journal");
    const copy = join(folder.path, "copy");

    /** Opens what a kill would leave now, or what a backup would hold that took the file's size earlier. */
    function checkCopy(model: Model, size?: number) {
      copyFileSync(path, copy);
      if (size !== undefined) truncateSync(copy, size);
      const journal = new StateJournal(copy, { limits: TINY_LIMITS, clock: new TestClock() });
      model.check(journal);
      journal.close();
      assert.equal(lastUpdateIn(copy), model.updateId);
    }

    const property = fc.asyncProperty(
      fc.array(round, { minLength: 30, maxLength: 80, size: "max" }),
      async (rounds) => {
        for (const file of readdirSync(folder.path)) rmSync(join(folder.path, file));
        const model = new Model();
        const clock = new TestClock();
        let journal = new StateJournal(path, { limits: TINY_LIMITS, clock });
        try {
          for (const { changes, updateId, fault, range, afterwards } of rounds) {
            {
              using _ = failing(fault);
              const isStored = tryCommit(journal, changes, updateId);
              assert.ok(isStored || fault);
              if (isStored) model.commit(changes, updateId);
            }
            model.check(journal, range);
            checkCopy(model);

            if (afterwards === "pause") {
              const before = readFileSync(path);
              await clock.advance(4);
              checkCopy(model);
              const isSameFile = readFileSync(path).includes(before.subarray(FIRST_BOOKMARK.end));
              if (isSameFile) checkCopy(model, before.length);
            } else if (afterwards !== "nothing") {
              const leavesDraft = afterwards === "kill" && existsSync(`${path}.tmp`);
              if (leavesDraft) copyFileSync(`${path}.tmp`, copy);
              journal.close();
              if (leavesDraft) copyFileSync(copy, `${path}.tmp`);
              journal = new StateJournal(path, { limits: TINY_LIMITS, clock });
            }
          }
          await clock.advance(10_000);
          model.check(journal);
          checkCopy(model);
        } finally {
          journal.close();
        }
      },
    );
    await fc.assert(property, SETTINGS);
  });
});
