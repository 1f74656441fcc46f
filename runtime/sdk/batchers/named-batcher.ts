import { ignore } from "../../base/deferred";
import { hasCode, troupeError } from "../../contracts/errors/errors";
import { callOptions } from "../../contracts/options/common";
import type { LeasedBatch } from "../../contracts/worker";
import { type Invocation, invoke } from "../../rpc/invoke";

const addOptions = callOptions.pick("signal");

/** A batch that is its consumer's for now. Unless it is finished, it goes to another when that process ends. */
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

  /** Adds rows. They are on disk when this resolves. While the batcher is full it waits, or until `signal` aborts. */
  async add(rows: readonly Row[], options: { signal?: AbortSignal } = {}): Promise<void> {
    if (!Array.isArray(rows)) {
      throw troupeError("INVALID_ARGUMENT", "add() takes an array of rows. For one row, pass [row].");
    }
    const checked = addOptions.check(options, "options of add()");
    await invoke({ ...this.invocation, options: checked }, "add", [rows]);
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
    const settle = (method: string) => async (): Promise<void> =>
      void (await this.#callAcrossRestarts(method, batch.lease));
    return { rows: batch.rows as Row[], finish: settle("finish"), release: settle("release") };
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
    for (let delivery; (delivery = await this.take());) {
      let isFinished = false;
      try {
        yield delivery.rows;
        isFinished = true;
      } finally {
        // A failure to give it back must not hide why the loop was left, and loses nothing.
        await (isFinished ? delivery.finish() : delivery.release().catch(ignore));
      }
    }
  }

  /** For the calls that do no harm when they run twice. */
  async #callAcrossRestarts(method: string, ...args: unknown[]): Promise<unknown> {
    for (let attempt = 1; ; attempt++) {
      const startedMs = performance.now();
      try {
        return await invoke(this.invocation, method, args);
      } catch (error) {
        // A consumer may wait through any number of restarts, but a call that brings one about must not repeat for ever.
        if (performance.now() - startedMs > PATIENT_MS) attempt = 0;
        if (!hasCode(error, "ACTOR_UNAVAILABLE") || attempt === MAX_ATTEMPTS) throw error;
      }
    }
  }
}

const MAX_ATTEMPTS = 20;
const PATIENT_MS = 10_000;
