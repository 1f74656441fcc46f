import { createWriteStream, statSync } from "node:fs";
import { mkdir, mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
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
    await pipeline(process.stdin, createWriteStream(join(folder, "stdin")));
    return await withRows(troupe, join(folder, "stdin"), options, use);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
