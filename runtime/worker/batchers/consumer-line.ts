import { Queue } from "../../base/queue";
import { messageOf } from "../../base/thrown";
import type { FirstPiece } from "../../contracts/batchers/calls";
import { hasCode, troupeError } from "../../contracts/errors/errors";
import { MAX_FRAME_BYTES } from "../../contracts/limits";
import { Frame, valueFrame } from "../../rpc/frames";
import type { IncomingCall, ReplyChannel } from "../../rpc/incoming-call";
import type { Batch } from "./batch";
import type { BatchQueue } from "./batch-queue";
import type { Deliveries } from "./deliveries";
import { type RowSender, UnreadableRows } from "./pieces";
import type { RowJournal } from "./row-journal";

/** The calls of `take`. Consumers that wait are served in order, and before those that asked not to wait. */
export class ConsumerLine {
  readonly #waiting = new Queue<IncomingCall>();
  /** The consumers' connections whose closing is being watched for. */
  readonly #watchedHolders = new WeakSet<ReplyChannel>();

  /** `onClosed` is told when a connection has closed that may hold leases. */
  constructor(
    private readonly name: string,
    private readonly journal: RowJournal,
    private readonly queue: BatchQueue,
    private readonly deliveries: Deliveries,
    private readonly sender: RowSender,
    private readonly onClosed: (holder: ReplyChannel) => void,
  ) {}

  get length(): number {
    return this.#waiting.length;
  }

  serve(arrivals: readonly IncomingCall[]): void {
    const impatient = new Queue<IncomingCall>();
    for (const call of arrivals) (call.args[0] ? this.#waiting : impatient).push(call);
    this.#handOut(this.#waiting);
    this.#handOut(impatient);
    const isOver = this.journal.isDone && this.journal.rows === 0;
    for (const call of [...impatient, ...(isOver ? this.drain() : [])]) call.resolve(null);
  }

  /** Answers a call of `leasedRows`. */
  sendMore(call: IncomingCall): void {
    const [lease, from] = call.args as [string, number];
    const batch = this.deliveries.leased(lease);
    if (batch) this.#send(call, lease, () => this.sender.sendPiece(call, batch.rows.slice(from), "delivered"));
    if (!call.isAnswered) call.resolve(null);
  }

  drain(): IncomingCall[] {
    return this.#waiting.drain();
  }

  #handOut(line: Queue<IncomingCall>): void {
    while (line.length > 0 && this.queue.readyInMs === 0) {
      const leased = this.deliveries.lease(stillWanted(line));
      for (const { call, lease, batch } of leased) {
        this.#watch(call.replyChannel);
        this.#send(call, lease, () => this.#sendBatch(call, lease, batch));
      }
      // A call whose batch turned out to be unreadable keeps its place.
      for (const { call } of leased) {
        if (call.isAnswered) line.remove(call);
      }
      while (line.peek()?.isAnswered) line.shift();
    }
  }

  #sendBatch(call: IncomingCall, lease: string, batch: Batch): void {
    const rowCount = batch.rows.length;
    const wrap = (rows: unknown[]): FirstPiece =>
      rows.length < rowCount ? { lease, rows, rowCount } : { lease, rows };
    if (call.args[1] === true) return this.sender.sendPiece(call, batch.rows, "delivered", wrap);

    if (batch.rows.reduce((sum, { block }) => sum + block.rowBytes, 0) > MAX_FRAME_BYTES) {
      const message = `The next batch of "${this.name}" takes more than 1 GiB, which this program's copy of Troupe cannot receive. Update its troupe package.`;
      throw troupeError("NOT_SENDABLE", message);
    }
    call.answerWith(valueFrame(Frame.result, call.id, wrap(this.sender.valuesOf(batch.rows, "delivered"))));
  }

  /** Ends the lease if `send` fails. The call is then left unanswered only if rows were set aside. */
  #send(call: IncomingCall, lease: string, send: () => void): void {
    try {
      send();
    } catch (error) {
      if (error instanceof UnreadableRows) return this.deliveries.setAsideUnreadable(lease, error);
      this.deliveries.cancel([lease]);
      call.reject(hasCode(error, "NOT_SENDABLE") ? error : readFailed(this.name, error));
    }
  }

  #watch(holder: ReplyChannel): void {
    if (this.#watchedHolders.has(holder)) return;
    this.#watchedHolders.add(holder);
    void holder.whenClosed?.then(() => this.onClosed(holder));
  }
}

export function readFailed(name: string, cause: unknown): Error {
  const message = `Batcher "${name}" could not read its rows, and keeps them: ${messageOf(cause)}. Check the disk, and try again.`;
  return troupeError("STORAGE_FAILED", message, { cause });
}

/** Gives up on the calls whose consumers have gone, as it comes to them. */
function* stillWanted(calls: Iterable<IncomingCall>): Generator<IncomingCall, void> {
  for (const call of calls) {
    if (call.signal.aborted) call.giveUp(Frame.returned);
    if (!call.isAnswered) yield call;
  }
}
