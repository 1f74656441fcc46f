import { createWriteStream } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { formatByName } from "../sdk/data/formats/input-files";
import type { ReadOptions } from "../sdk/data/options";
import type { Troupe } from "../sdk/troupe";

const ROWS_AT_ONCE = 10_000;

/** Passes the rows of a file, or for `-` of standard input, to `add`. One bad row refuses all. Gives their number. */
export async function addFile(
  troupe: Troupe,
  path: string,
  options: ReadOptions,
  add: (rows: unknown[]) => Promise<void>,
): Promise<number> {
  if (path === "-") {
    // The rows are read twice, which a pipe does not allow.
    const folder = await mkdtemp(join(tmpdir(), "troupe-input-"));
    try {
      await pipeline(process.stdin, createWriteStream(join(folder, "stdin")));
      return await addFile(troupe, join(folder, "stdin"), options, add);
    } finally {
      await rm(folder, { recursive: true, force: true });
    }
  }
  const dataset = troupe.data.read<unknown>(path, { format: formatByName(path) ? undefined : "json", ...options });
  const rows = await dataset.count();
  for await (const batch of dataset.batches({ batchSize: ROWS_AT_ONCE })) await add(batch);
  return rows;
}
