import { createHash } from "node:crypto";
import { ChangeNotifier } from "../../base/change-notifier";
import { ignore, settlesWithin } from "../../base/deferred";
import { encodeValue } from "../../contracts/values/value-writer";
import type { Part, Rows, Wanted } from "../formats/part";

/** Rows that are in this process. */
export interface Chunk extends Rows {
  readonly progress?: number | undefined;
}

/** Rows that trickle in wait no longer than this for their block to fill, once there is a batch of them. */
const LINGER_MS = 50;

/** Each item's origin is its number, from 1. `ahead` says how many items of a plain iterable to read at a time. */
export async function* itemChunks(
  items: Iterable<unknown> | AsyncIterable<unknown>,
  ahead: () => number,
): AsyncGenerator<Chunk> {
  const { length, size } = items as { length?: number; size?: number };
  const total = Array.isArray(items) || items instanceof Set || items instanceof Map ? (length ?? size) : undefined;
  let number = 0;
  if (Symbol.asyncIterator in items) {
    for await (const item of items) yield { rows: [item], origins: [++number] };
    return;
  }
  let chunk: Rows = { rows: [], origins: [] };
  let wanted = ahead();
  const full = (): Chunk => ({ ...chunk, progress: total && number / total });
  try {
    for (const item of items) {
      chunk.rows.push(item);
      if (chunk.origins.push(++number) < wanted) continue;
      yield full();
      [chunk, wanted] = [{ rows: [], origins: [] }, ahead()];
    }
  } catch (error) {
    yield full();
    throw error;
  }
  yield full();
}

/** Cuts chunks of any size into parts of the size that is wanted. If the chunks end in an error, all rows come first. */
export async function* rowParts(
  chunks: AsyncIterator<Chunk>,
  wanted: () => Wanted,
  signal: AbortSignal,
): AsyncGenerator<Part> {
  const held: Rows = { rows: [], origins: [] };
  const changes = new ChangeNotifier();
  const state = {
    target: 0,
    isAtEnd: false,
    progress: undefined as number | undefined,
    failure: undefined as { error: unknown } | undefined,
  };
  let filling: Promise<void> | undefined;

  async function fill(): Promise<void> {
    try {
      do {
        const next = await chunks.next();
        state.isAtEnd = next.done === true;
        if (next.done) break;
        for (const row of next.value.rows) held.rows.push(row);
        for (const origin of next.value.origins) held.origins.push(origin);
        state.progress = next.value.progress;
        changes.notify();
      } while (held.rows.length < state.target && !signal.aborted);
    } catch (error) {
      Object.assign(state, { isAtEnd: true, failure: { error } });
    }
    filling = undefined;
    changes.notify();
  }

  try {
    for (;;) {
      const { records, unit } = wanted();
      state.target = records;
      if (held.rows.length < records && !state.isAtEnd) {
        const isFilled = await settlesWithin((filling ??= fill()), LINGER_MS);
        if (!isFilled) await changes.until(() => held.rows.length >= unit || state.isAtEnd, signal);
      }
      signal.throwIfAborted();
      const { length } = held.rows;
      const size = Math.min(records, state.isAtEnd ? length : length - (length % unit));
      if (size === 0) break;
      const rows = held.rows.splice(0, size);
      const origins = held.origins.splice(0, size);
      const recut = { records: size, unit: size, maxBytes: 0 };
      yield {
        content: { kind: "rows", rows, origins },
        records: size,
        recut,
        progress: state.progress,
        digest: () => digestOf(rows),
      };
    }
    if (state.failure) throw state.failure.error;
  } finally {
    state.target = 0;
    // A source that is waiting for its next item cannot end before that comes, which may be never.
    const closed = chunks.return?.().catch(ignore);
    if (!filling) await closed;
  }
}

function digestOf(rows: readonly unknown[]): string | undefined {
  try {
    return createHash("sha1").update(encodeValue(rows, "rows")).digest("base64");
  } catch {
    return undefined;
  }
}
