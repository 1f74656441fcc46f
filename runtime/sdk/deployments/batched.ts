import { deferred, type Deferred } from "../../base/deferred";
import { Queue } from "../../base/queue";
import type { BatchWatcher } from "../../contracts/deployments/metrics";
import { batchOptions } from "../../contracts/deployments/options";
import { troupeError } from "../../contracts/errors/errors";
import type { BatchOptions } from "../../contracts/options/types";
import { assignment } from "../../rpc/process-role";
import { currentRun, runStorage } from "../../rpc/run";

/** Takes one item, and gives its result once its batch has run. The setters apply from the next batch. */
export interface Batched<Item, Result> {
  (item: Item): Promise<Result>;
  setMaxBatchSize(size: number): void;
  setBatchWaitTimeoutS(seconds: number): void;
}

interface Entry<Item, Result> extends Deferred<Result> {
  readonly item: Item;
  readonly atMs: number;
  /** That of the request which brought it. */
  readonly signal: AbortSignal | undefined;
}

/**
 * Gathers single calls into batches. The handler gets the items in order of arrival, and returns as many results; an
 * `Error` among them fails only its own item.
 *
 * @example
 * embed = batched((texts: string[]) => this.model.embedAll(texts), { maxBatchSize: 32 });
 */
export function batched<Item, Result>(
  handler: (items: Item[]) => readonly Result[] | Promise<readonly Result[]>,
  options: BatchOptions = {},
): Batched<Item, Exclude<Result, Error>> {
  if (typeof handler !== "function") throw new TypeError("batched() takes the function that handles a batch.");
  const settings = { ...batchOptions.defaults };
  const waiting = new Queue<Entry<Item, Result>>();
  let running = 0;
  let cancelWait: (() => void) | undefined;

  function configure(changes: BatchOptions): void {
    Object.assign(settings, batchOptions.check(changes, "options of batched()"));
    batchWatcher()?.configured(settings);
  }

  function advance(isDue: boolean): void {
    for (let first, due = isDue; running < settings.maxConcurrentBatches && (first = waiting.peek()); due = false) {
      if (!due && waiting.length < settings.maxBatchSize) return void (cancelWait ??= wait(first.atMs));
      cancelWait?.();
      cancelWait = undefined;
      const batch = takeBatch();
      if (batch.length > 0) void run(batch);
    }
  }

  /** Even when the time is up it waits one turn, so that calls which arrived together stay together. */
  function wait(sinceMs: number): () => void {
    const leftMs = sinceMs + settings.batchWaitTimeoutS * 1000 - performance.now();
    const due = (): void => {
      cancelWait = undefined;
      advance(true);
    };
    if (leftMs > 0) return clearTimeout.bind(undefined, setTimeout(due, leftMs));
    return clearImmediate.bind(undefined, setImmediate(due));
  }

  function takeBatch(): Entry<Item, Result>[] {
    const batch: Entry<Item, Result>[] = [];
    for (let entry; batch.length < settings.maxBatchSize && (entry = waiting.shift());) {
      if (entry.signal?.aborted) entry.reject(entry.signal.reason);
      else batch.push(entry);
    }
    return batch;
  }

  async function run(batch: Entry<Item, Result>[]): Promise<void> {
    running++;
    batchWatcher()?.ran(batch.length);
    const handle = async (): Promise<unknown> => handler(batch.map(({ item }) => item));
    try {
      // A batch belongs to none of its requests, and must not be cancelled with the one that happened to fill it.
      const results = await (runStorage()?.exit(handle) ?? handle());
      if (!Array.isArray(results) || results.length !== batch.length) {
        const got = Array.isArray(results) ? `${results.length} results` : "no array";
        throw troupeError(
          "INVALID_ARGUMENT",
          `The batch handler returned ${got} for ${batch.length} items. Return one result for each, in order.`,
        );
      }
      batch.forEach(({ resolve, reject }, index) =>
        (results[index] instanceof Error ? reject : resolve)(results[index] as Result),
      );
    } catch (error) {
      for (const { reject } of batch) reject(error);
    }
    running--;
    advance(false);
  }

  configure(options);
  const call = (item: Item): Promise<Result> => {
    const request = currentRun();
    const entry = {
      ...deferred<Result>(),
      item,
      atMs: performance.now(),
      signal: request?.isActive ? request.source.signal : undefined,
    };
    waiting.push(entry);
    advance(false);
    return entry.promise;
  };
  return Object.assign(call as (item: Item) => Promise<Exclude<Result, Error>>, {
    setMaxBatchSize: (maxBatchSize: number) => configure({ maxBatchSize }),
    setBatchWaitTimeoutS: (batchWaitTimeoutS: number) => configure({ batchWaitTimeoutS }),
  });
}

/** In a replica, what hears of the batches. */
function batchWatcher(): BatchWatcher | undefined {
  const assigned = assignment();
  return assigned?.kind === "replica" ? assigned.batchWatcher : undefined;
}
