import assert from "node:assert/strict";
import { readdirSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { systemClock } from "../../runtime/base/clock";
import { BatcherFiles } from "../../runtime/server/batchers/batcher-files";
import { scratchFolder } from "../support/scratch-folder";

describe("the files of batchers that have no record", () => {
  it("go at once if they hold nothing that is wanted, and otherwise a week after a warning", async () => {
    using folder = scratchFolder();
    const kept = ["live.journal", "lost.journal.7", "lost.progress.1", "mine.journal.backup"];
    for (const name of [...kept, "cut.journal", "cut.reserve", "empty.progress.1", "empty.journal.tmp"])
      writeFileSync(join(folder.path, name), "bytes");
    const warnings: string[] = [];
    const files = new BatcherFiles(folder.path, systemClock, (text) => warnings.push(text));
    const tidy = async () => {
      await files.tidy((id) => id === "live");
      return readdirSync(folder.path).sort();
    };
    await files.markDeleted("cut");
    await tidy();
    assert.deepEqual(await tidy(), [...kept, "lost.unclaimed"].sort());
    assert.equal(warnings.length, 1);
    assert.match(warnings[0]!, /lost\.\* belong to no batcher.*will be removed on/);

    utimesSync(join(folder.path, "lost.unclaimed"), 0, 0);
    assert.deepEqual(await tidy(), ["live.journal", "mine.journal.backup"]);
    assert.match(warnings[1]!, /^Removed the rows in .*lost/);
  });
});
