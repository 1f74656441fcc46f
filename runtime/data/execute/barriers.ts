import { count } from "../../base/words";
import { troupeError } from "../../contracts/errors/errors";
import { type Draw, takeRandom } from "../batching/random";
import type { Rows } from "../formats/part";
import type { Chunk } from "./row-source";
import { approximateBytes } from "./row-values";
import { noRows, sliceRows } from "./rows";

/** The size of the chunks in which a shuffle buffer is emptied once its input has ended. */
const DRAIN_ROWS = 4096;
/** About the memory that a row's entry in a shuffle buffer takes, apart from the row. */
const ENTRY_BYTES = 64;

/** The first rows. As soon as it has them it closes its input, which stops the segment before it. */
export async function* limited(chunks: AsyncIterable<Chunk>, limit: number): AsyncGenerator<Chunk> {
  if (limit === 0) return;
  let given = 0;
  for await (const chunk of chunks) {
    const kept = sliceRows(chunk, 0, limit - given);
    given += kept.rows.length;
    yield { ...kept, progress: Math.max(given / limit, chunk.progress ?? 0) };
    if (given === limit) return;
  }
}

/**
 * Shuffles rows through a buffer. Once the buffer is full, one row is drawn for each row that comes in, so the order
 * cannot depend on how the rows were cut into blocks.
 */
export async function* shuffled(
  chunks: AsyncIterable<Chunk>,
  bufferSize: number,
  draw: Draw,
  maxBytes: number,
): AsyncGenerator<Chunk> {
  const buffer: [row: unknown, origin: number][] = [];
  let rowsSeen = 0;
  let bytesSeen = 0;
  let inputProgress: number | undefined;

  function drawInto({ rows, origins }: Rows): void {
    const [row, origin] = takeRandom(buffer, draw);
    rows.push(row);
    origins.push(origin);
  }

  /** The rows that are still in the buffer do not count as done. */
  function progress(): number | undefined {
    return inputProgress === undefined ? undefined : inputProgress * (1 - buffer.length / (rowsSeen || 1));
  }

  for await (const chunk of chunks) {
    const { rows, origins } = chunk;
    rowsSeen += rows.length;
    bytesSeen += approximateBytes(rows);
    inputProgress = chunk.progress;
    const drawn = noRows();
    for (let index = 0; index < rows.length; index++) {
      buffer.push([rows[index], origins[index] as number]);
      if (buffer.length > bufferSize) drawInto(drawn);
    }
    const bytesPerRow = bytesSeen / rowsSeen + ENTRY_BYTES;
    if (buffer.length * bytesPerRow > maxBytes) throw bufferTooLarge(bufferSize, bytesPerRow, maxBytes);
    yield { ...drawn, progress: progress() };
  }
  while (buffer.length > 0) {
    const drawn = noRows();
    while (buffer.length > 0 && drawn.rows.length < DRAIN_ROWS) drawInto(drawn);
    yield { ...drawn, progress: progress() };
  }
}

function bufferTooLarge(bufferSize: number, bytesPerRow: number, maxBytes: number): Error {
  const fitting = Math.floor(maxBytes / bytesPerRow).toLocaleString("en-US");
  const mebibytes = Math.round(maxBytes / 2 ** 20);
  return troupeError(
    "MEMORY_LIMIT",
    `A shuffle buffer of ${count(bufferSize, "row")} does not fit in ${mebibytes} MiB, which hold about ${fitting}. Lower "shuffleBufferMinSize", or raise "maxMemoryMb".`,
  );
}
