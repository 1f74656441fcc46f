import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { mock } from "node:test";
import { hasCode } from "../../runtime/contracts/errors/errors";
import { discardStoredMember, StateJournal } from "../../runtime/storage/state-journal";
import type { StateChange } from "../../runtime/storage/state-records";
import { TestClock } from "../support/clock";
import { scratchFolder } from "../support/scratch-folder";
import { commitRound, entryKeyOf, lastRoundIn, QUEUE_LENGTH, valueOf } from "./killed-writer";
import { TINY_LIMITS } from "./tiny-limits";

function entriesFor(key: string, count: number): StateChange[] {
  return Array.from({ length: count }, (_, index) => ({
    kind: "entry",
    key,
    entryKey: entryKeyOf(index),
    value: valueOf(index),
  }));
}

function textsOf(journal: StateJournal, key = ""): string[] {
  return [...journal.entries(key)].map(({ value }) => Buffer.from(value).toString());
}

function checkQueue(journal: StateJournal): void {
  const last = lastRoundIn(journal);
  const length = Math.min(last, QUEUE_LENGTH);
  const expected = Array.from({ length }, (_, index) => `round ${last - length + 1 + index}`);
  assert.deepEqual(textsOf(journal), expected);
}

describe("a state journal with entries", function () {
  this.timeout(120_000);
  let folder: ReturnType<typeof scratchFolder>;
  let path: string;
  let clock: TestClock;
  let journal: StateJournal;
  /** The warning after each change of it. */
  let warnings: (string | undefined)[];
  const onWarningChange = () => warnings.push(journal.warning);

  function reopen() {
    journal.close();
    journal = new StateJournal(path, { limits: TINY_LIMITS, clock, onWarningChange });
  }

  beforeEach(() => {
    folder = scratchFolder();
    path = join(folder.path, "journal");
    clock = new TestClock();
    warnings = [];
    journal = new StateJournal(path, { limits: TINY_LIMITS, clock, onWarningChange });
  });
  afterEach(() => {
    mock.restoreAll();
    journal.close();
    folder[Symbol.dispose]();
  });

  it("has every acknowledged commit after each kill of a process that writes and compacts", async () => {
    for (const rounds of [150, 37, 71]) {
      journal.close();
      const program = ["--require", "tsx/cjs", join(__dirname, "killed-writer.ts"), path];
      const writer = spawn(process.execPath, program, { stdio: ["ignore", "pipe", "inherit"] });
      const exited = once(writer, "exit");
      const acknowledged: number[] = [];
      for await (const line of createInterface(writer.stdout)) {
        if (acknowledged.push(Number(line)) === rounds) writer.kill("SIGKILL");
      }
      await exited;
      reopen();
      assert.ok(acknowledged.length >= rounds && lastRoundIn(journal) >= acknowledged.at(-1)!);
      checkQueue(journal);
    }
  });

  it("stays small under a writer that never yields", () => {
    for (let round = 1; round <= 400; round++) {
      commitRound(journal, round);
      assert.ok(statSync(path).size < 60_000);
    }
    checkQueue(journal);
  });

  it("gives back the room of a removed member while it is idle, or at its next opening", async () => {
    journal.commit([...entriesFor("kept", 20), ...entriesFor("large", 200), ...entriesFor("larger", 600)]);
    await clock.advance(10_000);
    const fullSize = statSync(path).size;
    journal.commit([{ kind: "memberRemoval", key: "larger" }]);
    await clock.advance(10_000);
    assert.ok(statSync(path).size < fullSize / 3);

    journal.close();
    assert.equal(discardStoredMember(path, "large"), true);
    reopen();
    await clock.advance(10_000);
    assert.ok(statSync(path).size < fullSize / 20);
    assert.deepEqual([textsOf(journal, "kept").length, readdirSync(folder.path)], [20, ["journal"]]);
  });

  it("leaves no draft when it is closed in a compaction", () => {
    for (let round = 1; round <= QUEUE_LENGTH || !existsSync(`${path}.tmp`); round++) commitRound(journal, round);
    reopen();
    assert.deepEqual(readdirSync(folder.path), ["journal"]);
    checkQueue(journal);
  });

  it("loses nothing and leaves nothing when the disk is too full to compact, and tries again later", async function () {
    if (!existsSync("/dev/full")) this.skip();
    const logged = mock.method(console, "error", () => {});
    symlinkSync("/dev/full", `${path}.tmp`);
    let round = 0;
    while (logged.mock.callCount() === 0) commitRound(journal, ++round);
    assert.match(String(logged.mock.calls[0]!.arguments[0]), /Could not compact .*ENOSPC/);
    assert.deepEqual(readdirSync(folder.path), ["journal"]);
    checkQueue(journal);

    const { ino } = statSync(path);
    while (statSync(path).ino === ino) commitRound(journal, ++round);
    await clock.advance(10_000);
    checkQueue(journal);
    assert.deepEqual(warnings, [logged.mock.calls[0]!.arguments[0], undefined]);
  });

  it("warns while a damaged value keeps it from compacting, until that member is removed", async () => {
    mock.method(console, "error", () => {});
    journal.commit(entriesFor("damaged", 10));
    await clock.advance(10_000);
    const bytes = readFileSync(path);
    writeFileSync(path, bytes.with(bytes.indexOf("round 7"), 0));
    for (let round = 1; round <= QUEUE_LENGTH * 2; round++) commitRound(journal, round);
    assert.match(journal.warning!, /keeps growing\. .* is damaged at byte \d+.* Restore it/);

    journal.commit([{ kind: "memberRemoval", key: "damaged" }]);
    for (let round = QUEUE_LENGTH * 2 + 1; round <= QUEUE_LENGTH * 4; round++) commitRound(journal, round);
    assert.deepEqual([warnings.length, journal.warning], [2, undefined]);
  });

  it("keeps an output until it has arrived, and then gives its room back", async () => {
    for (const sequence of [1, 2]) {
      const output = { run: "run", sequence, deliveredThrough: 0, bytes: Buffer.alloc(10_000) };
      journal.commit([{ kind: "output", key: "", output }]);
    }
    journal.forgetOutputsThrough("run", 1);
    assert.deepEqual(
      journal.outputs().map(({ sequence }) => sequence),
      [2],
    );
    journal.forgetOutputsThrough("run", 2);
    await clock.advance(10_000);
    assert.ok(statSync(path).size < 1000);
    reopen();
    assert.deepEqual(journal.outputs(), []);
  });

  it("gives the right entries or says that its file is damaged, whichever byte is changed", async () => {
    journal.commit(entriesFor("", 12));
    await clock.advance(10_000);
    const expected = textsOf(journal);
    const sound = readFileSync(path);
    let refusals = 0;
    for (let index = 0; index < sound.length; index++) {
      journal.close();
      writeFileSync(path, sound.with(index, sound[index]! ^ 0x10));
      try {
        reopen();
        assert.deepEqual(textsOf(journal), expected);
      } catch (error) {
        if (!hasCode(error, "STATE_DAMAGED")) throw error;
        assert.ok((error as Error).message.startsWith(`${path} is damaged`));
        refusals++;
      }
    }
    assert.ok(refusals > 0);
  });

  it("opens without reading its values", async () => {
    journal.commit(entriesFor("", 100));
    await clock.advance(10_000);
    journal.close();
    const bytes = readFileSync(path);
    writeFileSync(path, bytes.fill(0, bytes.indexOf("round 7"), bytes.indexOf("round 7") + 1));
    reopen();
    assert.equal(Buffer.from(journal.entry("", entryKeyOf(8))!).toString(), "round 8");
    assert.throws(() => journal.entry("", entryKeyOf(7)), { code: "STATE_DAMAGED" });
  });
});
