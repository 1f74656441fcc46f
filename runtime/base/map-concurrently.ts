import { ChangeNotifier } from "./change-notifier";
import { Queue } from "./queue";

/** What came of one item. Something thrown that is not an `Error` is the `cause` of one. */
export type MapResult<Item, Value> = { readonly item: Item; readonly index: number } & (
  { readonly value: Value; readonly error?: undefined } | { readonly value?: undefined; readonly error: Error }
);

export interface MapSettings<Item, Value> {
  readonly call: (item: Item) => Promise<Value>;
  /** How many items may be running, or finished and not yet read, at once. */
  readonly concurrency: number;
  /** Whether results come in the order of the items. Otherwise they come as they finish. */
  readonly ordered: boolean;
  /** Ends the map, whose loop then throws the signal's reason. */
  readonly signal?: AbortSignal | undefined;
  /** Called each time that an item finishes. If it throws, the map ends with that error. */
  readonly onProgress?: ((progress: { done: number; failed: number; total: number | undefined }) => void) | undefined;
}

/** The place of one item's result in the queue of results. */
interface ResultSlot<Item, Value> {
  result?: MapResult<Item, Value>;
}

/**
 * Calls a function for several items at a time, and yields a result for each. A call that fails does not end the map.
 * If the source of the items throws, the results of the items before that come first.
 *
 * Nothing happens until the first result is asked for. Then `setUp` runs, so whatever it throws reaches the reader's
 * loop. Its signal aborts when the map ends for any reason, and is meant to cancel the calls that are still running.
 */
export async function* mapConcurrently<Item, Value>(
  items: Iterable<Item> | AsyncIterable<Item>,
  setUp: (ended: AbortSignal) => MapSettings<Item, Value>,
): AsyncGenerator<MapResult<Item, Value>, void> {
  const ended = new AbortController();
  const { call, concurrency, ordered, onProgress, signal } = setUp(ended.signal);
  signal?.throwIfAborted();
  const changes = new ChangeNotifier();
  const slots = new Queue<ResultSlot<Item, Value>>();
  const { length, size } = items as { length?: number; size?: number };
  const progress = { done: 0, failed: 0, total: length ?? size };
  const source: { isRead: boolean; failure?: { error: unknown } } = { isRead: false };
  let started = 0;
  let yielded = 0;

  const hasRoom = (): boolean => started - yielded < concurrency;
  const isOver = (): boolean => source.isRead && yielded === started;

  function finish(slot: ResultSlot<Item, Value>, result: MapResult<Item, Value>): void {
    if (ended.signal.aborted) return;
    slot.result = result;
    if (!ordered) slots.push(slot);
    progress.done++;
    if (result.error) progress.failed++;
    try {
      onProgress?.({ ...progress });
    } catch (error) {
      ended.abort(error);
    }
    changes.notify();
  }

  async function startCalls(): Promise<void> {
    for await (const item of items) {
      const slot: ResultSlot<Item, Value> = {};
      const index = started++;
      if (ordered) slots.push(slot);
      call(item).then(
        (value) => finish(slot, { item, index, value }),
        (thrown: unknown) => finish(slot, { item, index, error: asError(thrown) }),
      );
      if (!hasRoom()) await changes.until(hasRoom, ended.signal);
      if (ended.signal.aborted) return;
    }
    progress.total = started;
  }

  const cancel = (): void => ended.abort(signal?.reason);
  signal?.addEventListener("abort", cancel);
  // The source is read beside the loop below, so that a slow source does not hold back the results that are ready.
  void startCalls()
    .catch((error: unknown) => {
      source.failure = { error };
    })
    .then(() => {
      source.isRead = true;
      changes.notify();
    });
  try {
    for (;;) {
      ended.signal.throwIfAborted();
      if (!slots.peek()?.result) await changes.until(() => slots.peek()?.result ?? isOver(), ended.signal);
      const result = slots.shift()?.result;
      if (!result) break;
      yielded++;
      changes.notify();
      yield result;
    }
    if (source.failure) throw source.failure.error;
  } finally {
    signal?.removeEventListener("abort", cancel);
    ended.abort();
  }
}

function asError(thrown: unknown): Error {
  return thrown instanceof Error ? thrown : new Error(String(thrown), { cause: thrown });
}
