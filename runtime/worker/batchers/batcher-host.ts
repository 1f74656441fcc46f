import { randomUUID } from "node:crypto";
import { ignore } from "../../base/deferred";
import { Queue } from "../../base/queue";
import { RateMeter } from "../../base/rate-meter";
import { maxRowsOf } from "../../contracts/batchers/options";
import { troupeError } from "../../contracts/errors/errors";
import type { BatcherHostSpec, LeasedBatch, StopReason } from "../../contracts/worker";
import { Frame } from "../../rpc/frames";
import type { IncomingCall, ReplyChannel } from "../../rpc/incoming-call";
import { turnAway } from "../actors/mailbox";
import type { Host, HostServices } from "../host";
import { BatchQueue } from "./batch-queue";
import { RowJournal, type StoredRow } from "./row-journal";

/** How often the rates are reported while they are above zero, so that they are seen to fall when the calls stop. */
const RATE_REPORT_MS = 1000;

/**
 * The built-in actor behind a named batcher. A row stays in the journal from `add` until its batch is finished. `take`
 * only leases a batch, and leases are kept in memory alone, so a batch whose consumer or host dies is delivered again.
 */
export class BatcherHost implements Host {
  /** Calls gather for one turn of the event loop, so that those of many producers and consumers share a sync. */
  readonly #inbox: IncomingCall[] = [];
  /** Calls of `add` that wait for room, and of `done` that came after them. */
  readonly #producers = new Queue<IncomingCall>();
  /** Calls of `take` that wait for a batch. */
  readonly #consumers = new Queue<IncomingCall>();
  /** The batches that consumers hold, by their leases. */
  readonly #leases = new Map<string, { readonly rows: StoredRow[]; readonly holder: ReplyChannel }>();
  /** The consumers' connections whose closing is being watched for. */
  readonly #watchedHolders = new WeakSet<ReplyChannel>();
  readonly #rates = { added: new RateMeter(), finished: new RateMeter() };

  readonly #journal: RowJournal;
  readonly #queue: BatchQueue;
  #turn: NodeJS.Immediate | undefined;
  #timer: NodeJS.Timeout | undefined;
  #isClosed = false;

  constructor(
    private readonly spec: BatcherHostSpec,
    private readonly services: HostServices,
  ) {
    this.#journal = new RowJournal(spec.journal, services.revive);
    this.#queue = new BatchQueue(this.#journal, spec.options);
  }

  async start(): Promise<string[]> {
    await this.#report();
    return ["add", "take", "finish", "release", "done"];
  }

  receive(call: IncomingCall): void {
    if (this.#isClosed) return call.giveUp(Frame.returned);
    this.#inbox.push(call);
    this.#wake();
  }

  stop(reason: StopReason): Promise<void> {
    this.#close((call) => turnAway(call, reason));
    // Calls that were carried out are answered after a report. Wait for that, or their callers would send them again.
    return this.#report();
  }

  abandon(): void {
    this.#close((call) => call.giveUp(Frame.lost));
  }

  #close(answer: (call: IncomingCall) => void): void {
    this.#isClosed = true;
    clearImmediate(this.#turn);
    clearTimeout(this.#timer);
    const unanswered = [...this.#producers.drain(), ...this.#consumers.drain(), ...this.#inbox.splice(0)];
    for (const call of unanswered) answer(call);
    this.#journal.close();
  }

  #wake(): void {
    if (!this.#isClosed) this.#turn ??= setImmediate(() => this.#work());
  }

  /** Handles the calls of one turn. Finishing comes before adding, which needs the room, and adding before taking. */
  #work(): void {
    this.#turn = undefined;
    const calls = this.#inbox.splice(0);
    const callsOf = (...methods: string[]): IncomingCall[] => calls.filter(({ method }) => methods.includes(method));
    const releases = callsOf("release");
    const finishes = callsOf("finish");
    for (const call of callsOf("add", "done")) this.#producers.push(call);
    for (const call of releases) this.#release(call.args[0] as string);
    this.#finish(finishes);
    const admitted = this.#admitProducers();
    this.#serveConsumers(callsOf("take"));

    try {
      this.#journal.compact();
    } catch {
      // Nothing is lost: the journal stays as it was, only longer than it need be.
    }
    // Unlike any other actor, a batcher waits for the runtime before it answers, so that a status read after an `add`
    // has resolved counts its rows. A call that was rejected above keeps that answer.
    void this.#report().then(() => {
      for (const call of [...releases, ...finishes, ...admitted]) call.resolve(undefined);
    });
    this.#setTimer();
  }

  /** Wakes the host when `maxWaitS` releases a batch that a consumer waits for, or when the rates are due. */
  #setTimer(): void {
    const isFlowing = this.#rates.added.perSecond > 0 || this.#rates.finished.perSecond > 0;
    const batchInMs = this.#consumers.length > 0 ? this.#queue.readyInMs : Infinity;
    const dueInMs = Math.min(batchInMs, isFlowing ? RATE_REPORT_MS : Infinity);
    clearTimeout(this.#timer);
    if (dueInMs < Infinity) this.#timer = setTimeout(() => this.#wake(), dueInMs);
  }

  /** Carries out the producers' calls in order, for as long as there is room. Returns the calls that left the line. */
  #admitProducers(): IncomingCall[] {
    const journal = this.#journal;
    const admitted: IncomingCall[] = [];
    const unstored: IncomingCall[] = [];
    let heldRows = journal.rows;
    for (let call = this.#producers.peek(); call; call = this.#producers.peek()) {
      if (call.method === "done") {
        this.#store(unstored.splice(0));
        rejectOnFailure([call], () => journal.markDone());
      } else if (journal.isDone) {
        const message = `Batcher "${this.spec.name}" is done and takes no more rows. Delete it and create it anew to start over.`;
        call.reject(troupeError("BATCHER_DONE", message));
      } else if (!call.isCancelled) {
        if (heldRows >= maxRowsOf(this.spec.options)) {
          // The call stays in line, unless its producer gives up or ends first.
          const waiting = call;
          waiting.signal.onabort = () => this.#withdraw(waiting);
          break;
        }
        heldRows += rowsOf(call).length;
        unstored.push(call);
      }
      this.#producers.shift();
      admitted.push(call);
    }
    this.#store(unstored);
    return admitted;
  }

  /** Writes the rows of several calls of `add` with one sync. */
  #store(additions: readonly IncomingCall[]): void {
    const journal = this.#journal;
    const before = journal.rows;
    if (additions.length > 0) rejectOnFailure(additions, () => journal.add(additions.map(rowsOf)));
    this.#rates.added.record(journal.rows - before);
  }

  #withdraw(call: IncomingCall): void {
    if (this.#producers.remove(call)) call.resolve(undefined);
    this.#wake();
  }

  /** An unknown lease is ignored. It has been settled already, or is from before a restart and its rows are in line again. */
  #finish(calls: readonly IncomingCall[]): void {
    const leases = [...new Set(calls.map(({ args }) => args[0] as string))];
    const rows = leases.flatMap((lease) => this.#leases.get(lease)?.rows ?? []);
    rejectOnFailure(calls, () => {
      if (rows.length > 0) this.#journal.finish(rows);
      for (const lease of leases) this.#leases.delete(lease);
      this.#rates.finished.record(rows.length);
    });
  }

  #release(lease: string): void {
    const batch = this.#leases.get(lease);
    if (batch) this.#queue.giveBack(batch.rows);
    this.#leases.delete(lease);
  }

  /** Consumers that wait are served in order, and before those that asked not to wait. */
  #serveConsumers(takes: readonly IncomingCall[]): void {
    const waits = (call: IncomingCall): boolean => Boolean(call.args[0]);
    for (const call of takes.filter(waits)) this.#consumers.push(call);
    const isOver = this.#journal.isDone && this.#journal.rows === 0;
    while (this.#consumers.length > 0 && (isOver || this.#queue.readyInMs === 0)) {
      this.#handOut(this.#consumers.shift() as IncomingCall);
    }
    for (const call of takes) {
      if (!waits(call)) this.#handOut(call);
    }
  }

  /** Answers a call of `take` with a batch, or with `null` if none is ready. */
  #handOut(call: IncomingCall): void {
    if (call.signal.aborted) return call.giveUp(Frame.returned);
    if (this.#queue.readyInMs > 0) return call.resolve(null);
    const holder = call.replyChannel;
    rejectOnFailure([call], () => {
      const lease = randomUUID();
      const rows = this.#queue.take();
      this.#leases.set(lease, { rows, holder });
      call.resolve({ lease, rows: rows.map(({ value }) => value) } satisfies LeasedBatch);
    });
    this.#releaseWhenClosed(holder);
  }

  #releaseWhenClosed(holder: ReplyChannel): void {
    if (this.#watchedHolders.has(holder)) return;
    this.#watchedHolders.add(holder);
    void holder.whenClosed?.then(() => {
      for (const [lease, batch] of this.#leases) {
        if (batch.holder === holder) this.#release(lease);
      }
      this.#wake();
    });
  }

  #report(): Promise<void> {
    const { rows, isDone } = this.#journal;
    const { added, finished } = this.#rates;
    const batcher = {
      rows,
      done: isDone,
      unfinishedBatches: this.#leases.size,
      failedBatches: 0,
      waitingProducers: this.#producers.length,
      addedPerS: added.perSecond,
      finishedPerS: finished.perSecond,
    };
    return this.services.report({ batcher }).catch(ignore);
  }
}

function rowsOf(addition: IncomingCall): unknown[] {
  return addition.args[0] as unknown[];
}

function rejectOnFailure(calls: readonly IncomingCall[], action: () => void): void {
  try {
    action();
  } catch (error) {
    for (const call of calls) call.reject(error);
  }
}
