import { ignore } from "../../base/deferred";
import { hasCode, troupeError } from "../../contracts/errors/errors";
import { callOptions } from "../../contracts/options/common";
import type { LeasedBatch } from "../../contracts/worker";
import { type Invocation, invoke } from "../../rpc/invoke";

const addOptions = callOptions.pick("signal");

/**
 * A consumer may wait through any number of restarts, but a call that itself crashes the batcher must not repeat for
 * ever. So a call is given up after this many attempts in a row that each failed within `QUICK_FAILURE_MS`.
 */
const MAX_QUICK_FAILURES = 20;
const QUICK_FAILURE_MS = 10_000;

/** A batch that one consumer holds. If that consumer's process ends without finishing it, another consumer gets it. */
export interface Delivery<Row> {
  readonly rows: Row[];
  /** Removes the rows for good. */
  finish(): Promise<void>;
  /** Gives the batch back, to be delivered next. */
  release(): Promise<void>;
}

/** A queue of rows on disk that any process can add to, and that gives them back in batches. */
export class NamedBatcher<Row = unknown> implements AsyncIterable<Row[]> {
  /** @internal */
  constructor(
    readonly name: string,
    private readonly invocation: Invocation,
  ) {}

  /** Adds rows. They are on disk when this resolves. While the batcher is full, this waits for room or for `signal`. */
  add(rows: readonly Row[], options: { signal?: AbortSignal } = {}): Promise<void> {
    try {
      if (!Array.isArray(rows)) {
        throw troupeError("INVALID_ARGUMENT", "add() takes an array of rows. For one row, pass [row].");
      }
      const checked = addOptions.check(options, "options of add()");
      // The call is not awaited here, because only a call that nobody awaits outlasts the actor that made it.
      return invoke({ ...this.invocation, options: checked }, "add", [rows]) as Promise<void>;
    } catch (error) {
      return Promise.reject(error as Error);
    }
  }

  /** Takes a batch and finishes it at once, or gives `null` if none is ready. */
  async next(): Promise<Row[] | null> {
    const delivery = await this.take({ wait: false });
    await delivery?.finish();
    return delivery?.rows ?? null;
  }

  /**
   * Waits for a batch, which the caller must then finish or release. Gives `null` once the batcher is done and every
   * batch has been finished or, with `wait: false`, if none is ready.
   */
  async take({ wait = true }: { wait?: boolean } = {}): Promise<Delivery<Row> | null> {
    const batch = (await this.#callAcrossRestarts("take", wait)) as LeasedBatch | null;
    if (!batch) return null;
    const settle = async (method: "finish" | "release"): Promise<void> => {
      await this.#callAcrossRestarts(method, batch.lease);
    };
    return { rows: batch.rows as Row[], finish: () => settle("finish"), release: () => settle("release") };
  }

  /** Says that no more rows will come, which releases the last, short batch. It is final. */
  async done(): Promise<void> {
    await this.#callAcrossRestarts("done");
  }

  /**
   * Takes batches as they become ready, until the batcher is done and empty. A batch is finished when the loop comes
   * round for the next. If the loop is left in any other way, its batch is delivered again.
   */
  async *[Symbol.asyncIterator](): AsyncGenerator<Row[], void> {
    for (;;) {
      const delivery = await this.take();
      if (!delivery) return;
      let isFinished = false;
      try {
        yield delivery.rows;
        isFinished = true;
      } finally {
        // A failure to give the batch back loses no rows, and must not hide why the loop was left.
        await (isFinished ? delivery.finish() : delivery.release().catch(ignore));
      }
    }
  }

  /** Sends a call again if the batcher restarts under it. Use this only for calls that do no harm when they run twice. */
  async #callAcrossRestarts(method: string, ...args: unknown[]): Promise<unknown> {
    let quickFailures = 0;
    for (;;) {
      const startedMs = performance.now();
      try {
        return await invoke(this.invocation, method, args);
      } catch (error) {
        const wasQuick = performance.now() - startedMs <= QUICK_FAILURE_MS;
        quickFailures = wasQuick ? quickFailures + 1 : 0;
        if (!hasCode(error, "ACTOR_UNAVAILABLE") || quickFailures === MAX_QUICK_FAILURES) throw error;
      }
    }
  }
}
