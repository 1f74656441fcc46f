import { createWriteStream, statSync } from "node:fs";
import { mkdir, mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { troupeError } from "../contracts/errors/errors";
import { MAX_RECORD_BYTES } from "../contracts/limits";
import type { ReadOptions } from "../contracts/options/types";
import type { Dataset, Troupe } from "../sdk";
import { formatByName } from "../sdk/tools/data";

/**
 * Calls `use` with the rows of a file, a folder or a pattern or, for `-`, of standard input. The dataset is valid only
 * until `use` settles. A single file whose name tells no format is read as JSON.
 */
export async function withRows<T>(
  troupe: Troupe,
  path: string,
  options: ReadOptions,
  use: (rows: Dataset<unknown>) => Promise<T>,
): Promise<T> {
  if (path !== "-") {
    const isJson = !formatByName(path) && statSync(path, { throwIfNoEntry: false })?.isFile();
    return use(troupe.data.read(path, { format: isJson ? "json" : undefined, ...options }));
  }
  // A dataset may be read twice, which a pipe does not allow.
  await mkdir(tmpdir(), { recursive: true, mode: 0o700 });
  const folder = await mkdtemp(join(tmpdir(), "troupe-input-"));
  try {
    const isText = options.format !== "parquet" && options.format !== "arrow";
    await pipeline(isText ? withoutEndlessRow(process.stdin) : process.stdin, createWriteStream(join(folder, "stdin")));
    return await withRows(troupe, join(folder, "stdin"), options, use);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

/**
 * Passes text on until a row is sure to be past the limit, since the reader would see that row only once it had filled
 * the disk. Text in UTF-16 may take twice the bytes that the limit counts.
 */
async function* withoutEndlessRow(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let rowEnds: string[] | undefined;
  let rowBytes = 0;
  for await (const chunk of chunks) {
    // A whole JSON array may stand on one line.
    rowEnds ??= /^[^\w"{]*(\[|$)/.test(chunk.toString("latin1")) ? ["\n", "\r", ","] : ["\n", "\r"];
    rowBytes = rowEnds.some((end) => chunk.includes(end)) ? 0 : rowBytes + chunk.length;
    if (rowBytes > 2 * MAX_RECORD_BYTES) {
      const problem = `a record is over ${MAX_RECORD_BYTES / 2 ** 20} MiB long`;
      throw troupeError("BAD_DATA", `In the standard input, ${problem}. Check its format.`);
    }
    yield chunk;
  }
}
