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
  const queue = new CallBatcher<Item, Exclude<Result, Error>>(handler);
  queue.configure(options);
  const call = (item: Item): Promise<Exclude<Result, Error>> => queue.add(item);
  return Object.assign(call, {
    setMaxBatchSize: (maxBatchSize: number) => queue.configure({ maxBatchSize }),
    setBatchWaitTimeoutS: (batchWaitTimeoutS: number) => queue.configure({ batchWaitTimeoutS }),
  });
}

/** A call of the batched function that has no result yet. */
interface PendingItem<Item, Result> extends Deferred<Result> {
  readonly item: Item;
  readonly arrivedAtMs: number;
  /** The signal of the request that made the call, if a request did. */
  readonly signal: AbortSignal | undefined;
}

/**
 * The queue behind one batched function. A batch starts when fewer than `maxConcurrentBatches` are running, and either
 * it is full or its oldest item has waited for `batchWaitTimeoutS`. Items stay in the queue until their batch starts, so
 * a batch that has to wait for the handler goes on filling.
 */
class CallBatcher<Item, Result> {
  readonly #settings = { ...batchOptions.defaults };
  readonly #waiting = new Queue<PendingItem<Item, Result>>();
  #runningBatches = 0;
  /** Set while a timer runs for the oldest waiting item. */
  #cancelTimer: (() => void) | undefined;

  constructor(private readonly handler: (items: Item[]) => readonly unknown[] | Promise<readonly unknown[]>) {}

  configure(changes: BatchOptions): void {
    Object.assign(this.#settings, batchOptions.check(changes, "options of batched()"));
    batchWatcher()?.configured(this.#settings);
  }

  add(item: Item): Promise<Result> {
    const request = currentRun();
    // The handler runs outside any run, where nothing would refuse the code of an instance that has ended.
    if (request?.owner?.lifetime?.hasEnded) return request.owner.lifetime.refuse();
    const signal = request?.isActive ? request.source.signal : undefined;
    const { promise, resolve, reject } = deferred<Result>();
    this.#waiting.push({ promise, resolve, reject, item, arrivedAtMs: performance.now(), signal });
    this.#startBatches(false);
    return promise;
  }

  /** Starts as many batches as may run. If the timer has fired, the first of them need not be full. */
  #startBatches(hasTimerFired: boolean): void {
    let mayBePartial = hasTimerFired;
    while (this.#runningBatches < this.#settings.maxConcurrentBatches) {
      const oldest = this.#waiting.peek();
      if (!oldest) return;
      if (!mayBePartial && this.#waiting.length < this.#settings.maxBatchSize) {
        this.#cancelTimer ??= this.#startTimer(oldest.arrivedAtMs);
        return;
      }
      this.#cancelTimer?.();
      this.#cancelTimer = undefined;
      const batch = this.#takeBatch();
      if (batch.length > 0) void this.#run(batch);
      mayBePartial = false;
    }
  }

  /** Returns the function that cancels the timer. */
  #startTimer(arrivedAtMs: number): () => void {
    const fire = (): void => {
      this.#cancelTimer = undefined;
      this.#startBatches(true);
    };
    const leftMs = arrivedAtMs + this.#settings.batchWaitTimeoutS * 1000 - performance.now();
    if (leftMs > 0) {
      const timeout = setTimeout(fire, leftMs);
      return () => clearTimeout(timeout);
    }
    // Even when the time is up, the batch waits for one turn of the event loop, so that calls which arrived together
    // stay together.
    const immediate = setImmediate(fire);
    return () => clearImmediate(immediate);
  }

  /** An item whose request has been cancelled is rejected here, and does not reach the handler. */
  #takeBatch(): PendingItem<Item, Result>[] {
    const batch: PendingItem<Item, Result>[] = [];
    while (batch.length < this.#settings.maxBatchSize) {
      const pending = this.#waiting.shift();
      if (!pending) break;
      if (pending.signal?.aborted) pending.reject(pending.signal.reason);
      else batch.push(pending);
    }
    return batch;
  }

  async #run(batch: PendingItem<Item, Result>[]): Promise<void> {
    this.#runningBatches++;
    batchWatcher()?.ran(batch.length);
    // The handler is called as a plain function, so that this queue does not become its `this`.
    const { handler } = this;
    const handle = async (): Promise<unknown> => handler(batch.map(({ item }) => item));
    try {
      // A batch belongs to none of its requests, and must not be cancelled with the one that happened to fill it.
      const results = await (runStorage()?.exit(handle) ?? handle());
      settleEach(batch, results);
    } catch (error) {
      for (const { reject } of batch) reject(error);
    }
    this.#runningBatches--;
    this.#startBatches(false);
  }
}

/** Gives each item its own result. Throws unless the handler has returned exactly one for each. */
function settleEach<Result>(batch: readonly Deferred<Result>[], results: unknown): void {
  if (!Array.isArray(results) || results.length !== batch.length) {
    const got = Array.isArray(results) ? `${results.length} results` : "no array";
    throw troupeError(
      "INVALID_ARGUMENT",
      `The batch handler returned ${got} for ${batch.length} items. Return one result for each, in order.`,
    );
  }
  batch.forEach(({ resolve, reject }, index) => {
    const result = results[index] as Result;
    if (result instanceof Error) reject(result);
    else resolve(result);
  });
}

/** A replica counts batches for its metrics, and fits its request limit to theirs. Other processes have no watcher. */
function batchWatcher(): BatchWatcher | undefined {
  const assigned = assignment();
  return assigned?.kind === "replica" ? assigned.batchWatcher : undefined;
}
