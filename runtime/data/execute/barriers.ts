import { count } from "../../base/words";
import { troupeError } from "../../contracts/errors/errors";
import { type Draw, takeRandom } from "../batching/random";
import type { Rows } from "../formats/part";
import type { Chunk } from "./row-source";
import { approximateBytes } from "./row-values";
import { slice } from "./step-run";

const DRAIN_ROWS = 4096;

export async function* limited(chunks: AsyncIterable<Chunk>, limit: number): AsyncGenerator<Chunk> {
  let given = 0;
  if (limit === 0) return;
  for await (const chunk of chunks) {
    const part = slice(chunk, 0, limit - given);
    given += part.rows.length;
    yield { ...part, progress: Math.max(given / limit, chunk.progress ?? 0) };
    if (given === limit) return;
  }
}

/** One row is drawn for each that comes in, so the order cannot depend on how rows were cut into blocks. */
export async function* shuffled(
  chunks: AsyncIterable<Chunk>,
  size: number,
  draw: Draw,
  maxBytes: number,
): AsyncGenerator<Chunk> {
  const buffer: [row: unknown, origin: number][] = [];
  const seen = { rows: 0, bytes: 0, progress: undefined as number | undefined };
  const drawInto = ({ rows, origins }: Rows): void => {
    const [row, origin] = takeRandom(buffer, draw);
    rows.push(row);
    origins.push(origin);
  };
  const progress = (): number | undefined => seen.progress && seen.progress * (1 - buffer.length / (seen.rows || 1));

  for await (const { rows, origins, progress: upstream } of chunks) {
    Object.assign(seen, {
      rows: seen.rows + rows.length,
      bytes: seen.bytes + approximateBytes(rows),
      progress: upstream,
    });
    const out: Rows = { rows: [], origins: [] };
    rows.forEach((row, index) => buffer.push([row, origins[index] as number]) > size && drawInto(out));
    const bytesPerRow = seen.bytes / seen.rows + 64;
    if (buffer.length * bytesPerRow > maxBytes) {
      const fitting = Math.floor(maxBytes / bytesPerRow);
      const mebibytes = Math.round(maxBytes / 2 ** 20);
      const message = `A shuffle buffer of ${count(size, "row")} does not fit in ${mebibytes} MiB, which hold about ${fitting.toLocaleString("en-US")}. Lower "shuffleBufferMinSize", or raise "maxMemoryMb".`;
      throw troupeError("MEMORY_LIMIT", message);
    }
    yield { ...out, progress: progress() };
  }
  while (buffer.length > 0) {
    const out: Rows = { rows: [], origins: [] };
    while (buffer.length > 0 && out.rows.length < DRAIN_ROWS) drawInto(out);
    yield { ...out, progress: progress() };
  }
}
