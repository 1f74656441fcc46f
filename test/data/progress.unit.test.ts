import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { itemChunks, rowParts } from "../../runtime/data/execute/row-source";
import { RowTotal } from "../../runtime/data/execute/row-total";
import { fileParts } from "../../runtime/data/formats/file-source";
import { findFiles } from "../../runtime/data/formats/input-files";
import type { Part } from "../../runtime/data/formats/part";
import type { Operation } from "../../runtime/data/plan";
import { range } from "../support/rows";
import { scratchFolder } from "../support/scratch-folder";
import { until } from "../support/wait";

const ROWS = 40_000;
const SIZE = { records: 500, unit: 1, maxBytes: 2 ** 20 };
const rows = range(0, ROWS).map((n) => JSON.stringify({ text: createHash("md5").update(String(n)).digest("hex") }));
const lines = `${rows.join("\n")}\n`;

async function assertInStep(parts: AsyncIterable<Part>) {
  let done = 0;
  for await (const { records, progress = NaN } of parts) {
    done += records;
    assert.ok(Math.abs(progress - done / ROWS) < 0.01, `${progress} after ${done} rows`);
  }
  assert.equal(done, ROWS);
}

describe("the progress of a source", () => {
  for (const [name, content] of Object.entries({
    "a.jsonl": lines,
    "a.jsonl.gz": gzipSync(lines),
    "array.json": `[${rows.join(",")}]`,
    "array.json.gz": gzipSync(`[${rows.join(",")}]`),
    "utf-16.jsonl": Buffer.from(`\ufeff${lines}`, "utf16le"),
  })) {
    it(`does not count what has only been read ahead of ${name}`, async () => {
      using folder = scratchFolder();
      writeFileSync(join(folder.path, name), content);
      const files = await findFiles([name], folder.path);
      await assertInStep(
        fileParts(
          files,
          {},
          () => SIZE,
          () => {},
        ),
      );
    });
  }

  it("does not count the rows of a large chunk that have not been taken", async () => {
    const chunks = itemChunks(rows, () => 15_000);
    await assertInStep(rowParts(chunks, () => SIZE, new AbortController().signal));
  });

  it("is measured against the counted rows of all files, or against the limit", async () => {
    using folder = scratchFolder();
    writeFileSync(join(folder.path, "a.jsonl.gz"), gzipSync(lines));
    writeFileSync(join(folder.path, "b.csv"), 'id,text\n1,"two\nlines"\n2,b\n');
    const files = await findFiles(["."], folder.path);
    const totalOf = (...operations: Operation[]) => {
      const total = new RowTotal();
      void total.count(files, {}, operations, new AbortController().signal);
      return until(() => total.rows);
    };
    assert.equal(await totalOf({ kind: "shuffle", shuffleBufferMinSize: 9 }), ROWS + 2);
    assert.equal(await totalOf({ kind: "limit", rows: 70 }), 70);
    assert.equal(await totalOf({ kind: "limit", rows: 1e6 }), ROWS + 2);
  });

  it("is not counted for a run that ends soon, and the count keeps no process alive", async () => {
    using folder = scratchFolder();
    writeFileSync(join(folder.path, "a.jsonl"), lines);
    const files = await findFiles(["."], folder.path);
    const run = new AbortController();
    const total = new RowTotal();
    const resources = process.getActiveResourcesInfo();
    const counting = total.count(files, {}, [], run.signal);
    assert.deepEqual(process.getActiveResourcesInfo(), resources);
    run.abort();
    await counting;
    assert.equal(total.rows, undefined);
  });
});
