import { ignore } from "../../base/deferred";
import { type BatcherCalls, PEEK_ROWS } from "../../contracts/batchers/calls";
import type { FailedBatchInfo } from "../../contracts/batchers/status";
import { hasCode, troupeError } from "../../contracts/errors/errors";
import { callOptions } from "../../contracts/options/common";
import type { Call } from "../../rpc/call";
import { type Invocation, invoke } from "../../rpc/invoke";
import type { Period } from "../../rpc/period";
import { currentLifetime } from "../../rpc/run";

const waitOptions = callOptions.pick("signal");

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
  /**
   * Gives the batch back, to be delivered next. The delivery counts towards `maxDeliveries`, unless `isCounted` is false,
   * as it should be when the batch is not at fault.
   */
  release(options?: { isCounted?: boolean }): Promise<void>;
}

/** A batch that has been set aside, and stays on disk until it is requeued or discarded. */
export interface FailedBatch<Row = unknown> extends FailedBatchInfo {
  /** Fewer than `rowCount` only if the rows cannot be read. */
  readonly rows: Row[];
}

/** A queue of rows on disk that any process can add to, and that gives them back in batches. */
export class NamedBatcher<Row = unknown> implements AsyncIterable<Row[]> {
  /** @internal */
  constructor(
    readonly name: string,
    private readonly invocation: Invocation,
    private readonly refuseEarlierRuntime: () => Promise<void>,
  ) {}

  /** Adds rows. They are on disk when this resolves. While the batcher is full, this waits for room or for `signal`. */
  async add(rows: readonly Row[], options: { signal?: AbortSignal } = {}): Promise<void> {
    if (!Array.isArray(rows)) {
      throw troupeError("INVALID_ARGUMENT", "add() takes an array of rows. For one row, pass [row].");
    }
    const checked = waitOptions.check(options, "options of add()");
    // An `await` here would keep the rows in memory for as long as the call waits.
    return invoke({ ...outlastingStop(this.invocation), options: checked }, "add", [rows]) as Promise<void>;
  }

  /** Takes a batch and finishes it at once, or gives `null` if none is ready. */
  async next(): Promise<Row[] | null> {
    const delivery = await this.take({ wait: false });
    if (!delivery) return null;
    const finished = delivery.finish();
    currentLifetime()?.noteHandover(finished);
    await finished;
    return delivery.rows;
  }

  /**
   * Waits for a batch, which the caller must then finish or release. Gives `null` once the batcher is done and every
   * batch has been finished or, with `wait: false`, if none is ready.
   */
  async take({ wait = true }: { wait?: boolean } = {}): Promise<Delivery<Row> | null> {
    // A shared actor or a member holds batches only while it is awake, since nothing stores what it does afterwards.
    const awake = currentLifetime()?.awake;
    const settling = outlastingStop(this.invocation);
    for (;;) {
      if (awake?.hasEnded) return awake.refuse();
      const first = await callAcrossRestarts(leasingFor(awake, this.invocation), "take", wait, true);
      if (!first) return null;
      const { lease, rowCount = first.rows.length } = first;
      const readPiece = (from: number): Promise<unknown[] | null> =>
        callAcrossRestarts(this.invocation, "leasedRows", lease, from);
      const rows = await withLaterPieces(first.rows, rowCount, readPiece);
      // The lease ended between two pieces, as at a restart, and the batch is in line again.
      if (!rows) continue;
      return {
        rows: rows as Row[],
        finish: () => (awake?.hasEnded ? awake.refuse() : callAcrossRestarts(settling, "finish", lease)),
        release: (options) => callAcrossRestarts(settling, "release", lease, options?.isCounted !== false),
      };
    }
  }

  /** The oldest rows that are neither finished nor set aside, in the order in which they were added. It takes none. */
  async peek(rows = PEEK_ROWS): Promise<Row[]> {
    if (!Number.isSafeInteger(rows) || rows < 0) {
      throw troupeError("INVALID_ARGUMENT", "peek() takes the number of rows, a whole number of at least 0.");
    }
    await this.refuseEarlierRuntime();
    const oldest: Row[] = [];
    let from = 0;
    while (oldest.length < rows) {
      const piece = await callAcrossRestarts(this.invocation, "peek", from, rows - oldest.length);
      if (piece.rows.length === 0) break;
      for (const row of piece.rows) oldest.push(row as Row);
      from = piece.next;
    }
    return oldest;
  }

  /**
   * The batches that have been set aside, with their rows.
   *
   * @example
   * for (const { id, reason, rows } of await clicks.failed()) console.log(id, reason, rows);
   */
  async failed(): Promise<FailedBatch<Row>[]> {
    const batches: FailedBatch<Row>[] = [];
    for (const info of await this.listFailed()) {
      const rows = await this.failedRows(info.id, info.rowCount);
      if (rows) batches.push({ ...info, rows });
    }
    return batches;
  }

  /** @internal The batches that have been set aside, without their rows. */
  async listFailed(): Promise<FailedBatchInfo[]> {
    await this.refuseEarlierRuntime();
    return callAcrossRestarts(this.invocation, "failed");
  }

  /** @internal The first rows of a batch that is set aside, or `null` if it no longer is. */
  async failedRows(id: string, rowCount: number): Promise<Row[] | null> {
    const readPiece = (from: number): Promise<unknown[] | null> =>
      callAcrossRestarts(this.invocation, "failedRows", id, from);
    const rows = await withLaterPieces([], rowCount, readPiece);
    return rows && (rows.slice(0, rowCount) as Row[]);
  }

  /** Has the batches that are set aside, or those with these ids, delivered anew, even after `done()`. Gives how many. */
  requeue(ids?: readonly string[]): Promise<number> {
    return this.#settleFailed("requeue", ids);
  }

  /** Removes the batches that are set aside, or those with these ids, for good. Gives how many. */
  discard(ids?: readonly string[]): Promise<number> {
    return this.#settleFailed("discard", ids);
  }

  /**
   * Says that no more rows will come, which releases the last, short batch. It is final. If earlier additions wait for
   * room, this waits behind them or for `signal`.
   */
  async done(options: { signal?: AbortSignal } = {}): Promise<void> {
    const checked = waitOptions.check(options, "options of done()");
    await callAcrossRestarts({ ...outlastingStop(this.invocation), options: checked }, "done");
  }

  /**
   * Takes batches as they become ready, until the batcher is done and empty. A batch is finished when the loop comes
   * round for the next. If the loop is left in any other way, its batch is delivered again. That delivery counts
   * towards `maxDeliveries`, because an iterator cannot tell a `break` from a throw.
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

  /** These are not sent again after a restart, since other batches may have been set aside by then. */
  async #settleFailed(method: "requeue" | "discard", ids: readonly string[] | undefined): Promise<number> {
    if (ids !== undefined && !(Array.isArray(ids) && ids.every((id) => typeof id === "string"))) {
      throw troupeError(
        "INVALID_ARGUMENT",
        "Pass an array of the ids that failed() gives, or nothing for all batches.",
      );
    }
    await this.refuseEarlierRuntime();
    return (await invoke(this.invocation, method, [ids])) as number;
  }
}

/** For calls that change the batcher. They are sent for their effect, although this file awaits them. */
function outlastingStop(invocation: Invocation): Invocation {
  const admit = (call: Call): void => {
    call.outlastsStop = true;
  };
  return { ...invocation, admit };
}

/** For `take`. When the period ends, a call that still waits is cancelled, and the batcher takes its batches back. */
function leasingFor(period: Period | undefined, invocation: Invocation): Invocation {
  if (!period) return invocation;
  const admit = (call: Call): void => {
    call.leasePeriod = period;
    call.addHeaders({ instance: period.id });
  };
  return { ...invocation, options: { signal: period.signal }, admit };
}

/** Sends a call again if the batcher restarts under it. Use this only for calls that do no harm when they run twice. */
async function callAcrossRestarts<Method extends keyof BatcherCalls>(
  invocation: Invocation,
  method: Method,
  ...args: Parameters<BatcherCalls[Method]>
): Promise<ReturnType<BatcherCalls[Method]>> {
  let quickFailures = 0;
  for (;;) {
    const startedMs = performance.now();
    try {
      return (await invoke(invocation, method, args)) as ReturnType<BatcherCalls[Method]>;
    } catch (error) {
      const wasQuick = performance.now() - startedMs <= QUICK_FAILURE_MS;
      quickFailures = wasQuick ? quickFailures + 1 : 0;
      if (!hasCode(error, "ACTOR_UNAVAILABLE") || quickFailures === MAX_QUICK_FAILURES) throw error;
    }
  }
}

/** Appends pieces to `rows` until there are `rowCount`, or a piece is empty. Gives `null` if the batch goes away first. */
async function withLaterPieces(
  rows: unknown[],
  rowCount: number,
  readPiece: (from: number) => Promise<unknown[] | null>,
): Promise<unknown[] | null> {
  while (rows.length < rowCount) {
    const piece = await readPiece(rows.length);
    if (!piece) return null;
    if (piece.length === 0) break;
    for (const row of piece) rows.push(row);
  }
  return rows;
}
