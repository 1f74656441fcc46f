// Sources whose rows are in the driver: the items of `from()`, and what comes out of a barrier.
import { createHash } from "node:crypto";
import { ChangeNotifier } from "../../base/change-notifier";
import { ignore, settlesWithin } from "../../base/deferred";
import { encodeValue } from "../../contracts/values/value-writer";
import type { Part, PartSize, Rows } from "../formats/part";
import { noRows, rowsContent } from "./rows";

/** Any number of rows, before they are cut into parts. */
export interface Chunk extends Rows {
  /** The share of the source that has been read with this chunk, where that is known. */
  readonly progress?: number | undefined;
}

/** Rows that trickle in wait no longer than this for their part to fill, once there is a batch of them. */
const LINGER_MS = 50;

/**
 * Reads items in chunks. An item's origin is its number, from 1. `chunkSize` says how many items of a plain iterable to
 * read at a time. An async iterable gives chunks of one item, since its next item may be long in coming.
 */
export async function* itemChunks(
  items: Iterable<unknown> | AsyncIterable<unknown>,
  chunkSize: () => number,
): AsyncGenerator<Chunk> {
  const total = knownLengthOf(items);
  let itemsRead = 0;
  if (Symbol.asyncIterator in items) {
    for await (const item of items) {
      itemsRead++;
      yield { rows: [item], origins: [itemsRead] };
    }
    return;
  }

  const withProgress = (rows: Rows): Chunk => ({ ...rows, progress: total && itemsRead / total });
  let chunk = noRows();
  let size = chunkSize();
  try {
    for (const item of items) {
      itemsRead++;
      chunk.rows.push(item);
      chunk.origins.push(itemsRead);
      if (chunk.rows.length < size) continue;
      yield withProgress(chunk);
      chunk = noRows();
      size = chunkSize();
    }
  } catch (error) {
    // The items before the error still count.
    yield withProgress(chunk);
    throw error;
  }
  yield withProgress(chunk);
}

/** Cuts chunks of any size into parts of the size that is asked for. If the chunks end in an error, all rows come first. */
export async function* rowParts(
  chunks: AsyncIterator<Chunk>,
  nextSize: () => PartSize,
  signal: AbortSignal,
): AsyncGenerator<Part> {
  const buffer = new RowBuffer(chunks, signal);
  try {
    for (;;) {
      const taken = await buffer.take(nextSize());
      const records = taken.rows.length;
      if (records === 0) break;
      yield {
        content: rowsContent(taken),
        records,
        // With the whole part as its unit, a replay waits for all of these rows, however slowly they come.
        recut: { records, unit: records, maxBytes: 0 },
        progress: taken.progress,
        digest: () => digestOf(taken.rows),
      };
    }
    if (buffer.failure) throw buffer.failure.error;
  } finally {
    await buffer.close();
  }
}

/** Reads chunks in the background, so that a part can be taken while the source is still waiting for its next row. */
class RowBuffer {
  /** Set if the chunks have ended in an error. */
  failure: { readonly error: unknown } | undefined;

  readonly #held = noRows();
  readonly #changes = new ChangeNotifier();
  /** Reading stops once this many rows are held. */
  #targetRows = 0;
  #isAtEnd = false;
  /** The share of the source up to the last row that was read, and up to the last row that was taken. */
  #readProgress: number | undefined;
  #takenProgress = 0;
  #filling: Promise<void> | undefined;

  constructor(
    private readonly chunks: AsyncIterator<Chunk>,
    private readonly signal: AbortSignal,
  ) {}

  /** Takes the rows of one part, in whole units unless they are the last. It gives no rows only at the end. */
  async take({ records, unit }: PartSize): Promise<Chunk> {
    const { rows, origins } = this.#held;
    this.#targetRows = records;
    if (rows.length < records && !this.#isAtEnd) {
      this.#filling ??= this.#fill();
      const isFilled = await settlesWithin(this.#filling, LINGER_MS);
      if (!isFilled) await this.#changes.until(() => rows.length >= unit || this.#isAtEnd, this.signal);
    }
    this.signal.throwIfAborted();
    const available = this.#isAtEnd ? rows.length : rows.length - (rows.length % unit);
    const size = Math.min(records, available);
    const progress = this.#advance(size / (rows.length || 1));
    return { rows: rows.splice(0, size), origins: origins.splice(0, size), progress };
  }

  async close(): Promise<void> {
    this.#targetRows = 0;
    const closed = this.chunks.return?.().catch(ignore);
    // A source that is waiting for its next item cannot end before that item comes, which may be never.
    if (!this.#filling) await closed;
  }

  /** The progress after taking this share of the rows that are held. The rows that stay are not done yet. */
  #advance(share: number): number | undefined {
    if (this.#readProgress === undefined) return undefined;
    this.#takenProgress += share * (this.#readProgress - this.#takenProgress);
    return this.#takenProgress;
  }

  async #fill(): Promise<void> {
    const { rows, origins } = this.#held;
    try {
      do {
        const next = await this.chunks.next();
        this.#isAtEnd = next.done === true;
        if (next.done) break;
        for (const row of next.value.rows) rows.push(row);
        for (const origin of next.value.origins) origins.push(origin);
        this.#readProgress = next.value.progress;
        this.#changes.notify();
      } while (rows.length < this.#targetRows && !this.signal.aborted);
    } catch (error) {
      this.#isAtEnd = true;
      this.failure = { error };
    }
    this.#filling = undefined;
    this.#changes.notify();
  }
}

function knownLengthOf(items: object): number | undefined {
  if (Array.isArray(items)) return items.length;
  return items instanceof Set || items instanceof Map ? items.size : undefined;
}

/** Rows that cannot be encoded have no digest, so a resumed write does them again. */
function digestOf(rows: readonly unknown[]): string | undefined {
  try {
    return createHash("sha1").update(encodeValue(rows, "rows")).digest("base64");
  } catch {
    return undefined;
  }
}
