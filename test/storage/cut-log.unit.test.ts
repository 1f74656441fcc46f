import assert from "node:assert/strict";
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { cutLog } from "../../runtime/storage/cut-log";
import { LogReader } from "../../runtime/storage/log-reader";
import { scratchFolder } from "../support/scratch-folder";

describe("a log that is cut in place", () => {
  it("gives a reader each line once, and says if the reader has missed some", () => {
    using folder = scratchFolder();
    const path = join(folder.path, "stdout.log");
    const reader = new LogReader(path);
    const readAcrossCut = (unread: string) => {
      appendFileSync(path, "same\n".repeat(100));
      reader.read();
      appendFileSync(path, unread);
      cutLog(path, 50);
      appendFileSync(path, "after\n");
      return reader.read();
    };
    assert.equal(readAcrossCut(""), "after\n");
    assert.equal(readAcrossCut("same\n"), "same\nafter\n");
    const notice = "[troupe] Earlier output was dropped.\n";
    assert.equal(readAcrossCut("many\n".repeat(20)), `${notice}${"many\n".repeat(10)}after\n`);
  });
});
