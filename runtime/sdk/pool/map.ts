import { ChangeNotifier } from "../../base/change-notifier";
import { Queue } from "../../base/queue";
import type { MapOptions } from "../../contracts/options/types";
import { mapOptions } from "../../contracts/pool/options";

/** What came of one item. Something thrown that is not an `Error` is the `cause` of one. */
export type MapResult<Item, Value> = { readonly item: Item; readonly index: number } & (
  { readonly value: Value; readonly error?: undefined } | { readonly value?: undefined; readonly error: Error }
);

interface Slot<Item> {
  result?: MapResult<Item, unknown>;
}

/** `bind` gives the function to call, for a signal that cancels its calls. */
export async function* mapItems<Item>(
  items: Iterable<Item> | AsyncIterable<Item>,
  bind: (cancel: AbortSignal) => (item: Item) => Promise<unknown>,
  options: MapOptions,
): AsyncGenerator<MapResult<Item, unknown>, void> {
  const checked = mapOptions.check(options, "options of map()");
  const { concurrency, ordered, onProgress, signal } = mapOptions.withDefaults(checked);
  if (!(Symbol.iterator in Object(items) || Symbol.asyncIterator in Object(items))) {
    throw new TypeError("map() takes an array, or another iterable or async iterable, of items.");
  }
  signal?.throwIfAborted();
  const ended = new AbortController();
  const call = bind(ended.signal);
  const changes = new ChangeNotifier();
  const outcomes = new Queue<Slot<Item>>();
  const { length, size } = items as { length?: number; size?: number };
  const progress = { done: 0, failed: 0, total: length ?? size };
  const flow = { started: 0, given: 0, isRead: false, failure: undefined as { error: unknown } | undefined };

  const finish = (slot: Slot<Item>, result: MapResult<Item, unknown>): void => {
    if (ended.signal.aborted) return;
    slot.result = result;
    if (!ordered) outcomes.push(slot);
    progress.done++;
    if (result.error) progress.failed++;
    try {
      onProgress?.({ ...progress });
    } catch (error) {
      ended.abort(error);
    }
    changes.notify();
  };

  // Reading runs beside the loop below, so that a slow source does not hold back the outcomes that are ready.
  async function read(): Promise<void> {
    for await (const item of items) {
      const slot: Slot<Item> = {};
      const index = flow.started++;
      if (ordered) outcomes.push(slot);
      call(item).then(
        (value) => finish(slot, { item, index, value }),
        (cause: unknown) =>
          finish(slot, { item, index, error: cause instanceof Error ? cause : new Error(String(cause), { cause }) }),
      );
      const hasRoom = (): boolean => flow.started - flow.given < concurrency;
      if (!hasRoom()) await changes.until(hasRoom, ended.signal);
      if (ended.signal.aborted) return;
    }
    progress.total = flow.started;
  }

  const cancel = (): void => ended.abort(signal?.reason);
  signal?.addEventListener("abort", cancel);
  void read()
    .catch((error: unknown) => (flow.failure = { error }))
    .then(() => {
      flow.isRead = true;
      changes.notify();
    });
  try {
    const isOver = (): boolean => flow.isRead && flow.given === flow.started;
    for (;;) {
      ended.signal.throwIfAborted();
      if (!outcomes.peek()?.result) await changes.until(() => outcomes.peek()?.result ?? isOver(), ended.signal);
      const result = outcomes.shift()?.result;
      if (!result) break;
      flow.given++;
      changes.notify();
      yield result;
    }
    if (flow.failure) throw flow.failure.error;
  } finally {
    signal?.removeEventListener("abort", cancel);
    ended.abort();
  }
}
