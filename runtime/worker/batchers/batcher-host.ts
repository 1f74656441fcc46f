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

const RATE_REPORT_MS = 1000;

/** The built-in actor behind a named batcher. */
export class BatcherHost implements Host {
  /** Calls gather for one turn of the event loop, so that those of many producers and consumers share a sync. */
  #inbox: IncomingCall[] = [];
  /** Calls of `add` that wait for room, and of `done` that came after them. */
  readonly #producers = new Queue<IncomingCall>();
  readonly #consumers = new Queue<IncomingCall>();
  /** The batches that are out, by their leases. */
  readonly #leases = new Map<string, { readonly rows: StoredRow[]; readonly holder: ReplyChannel }>();
  readonly #holders = new WeakSet<ReplyChannel>();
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
    // Calls that were carried out are answered after a report. Left unanswered, they would be sent again.
    return this.#report();
  }

  abandon(): void {
    this.#close((call) => call.giveUp(Frame.lost));
  }

  #close(answer: (call: IncomingCall) => void): void {
    this.#isClosed = true;
    clearImmediate(this.#turn);
    clearTimeout(this.#timer);
    [...this.#producers.drain(), ...this.#consumers.drain(), ...this.#inbox.splice(0)].forEach(answer);
    this.#journal.close();
  }

  #wake(): void {
    if (!this.#isClosed) this.#turn ??= setImmediate(() => this.#work());
  }

  #work(): void {
    this.#turn = undefined;
    const calls = this.#inbox.splice(0);
    const called = (...methods: string[]): IncomingCall[] => calls.filter(({ method }) => methods.includes(method));
    for (const call of called("add", "done")) this.#producers.push(call);
    for (const call of called("release")) this.#release(call.args[0] as string);
    const carriedOut = [...called("release"), ...this.#finish(called("finish")), ...this.#admit()];

    for (const call of called("take")) if (call.args[0]) this.#consumers.push(call);
    const isOver = this.#journal.isDone && this.#journal.rows === 0;
    for (let call; (isOver || this.#queue.readyInMs === 0) && (call = this.#consumers.shift());) this.#handOut(call);
    for (const call of called("take")) if (!call.args[0]) this.#handOut(call);

    // A failure here loses nothing: the journal stays as it was, only longer.
    attempt([], () => this.#journal.compact());
    // The runtime hears first, so that a status read after an `add` has resolved counts its rows.
    void this.#report().then(() => carriedOut.forEach((call) => call.resolve(undefined)));

    const isFlowing = this.#rates.added.perSecond > 0 || this.#rates.finished.perSecond > 0;
    const dueMs = Math.min(
      this.#consumers.length > 0 ? this.#queue.readyInMs : Infinity,
      isFlowing ? RATE_REPORT_MS : Infinity,
    );
    clearTimeout(this.#timer);
    if (dueMs < Infinity) this.#timer = setTimeout(() => this.#wake(), dueMs);
  }

  /** Carries out the producers' calls for as long as there is room, and returns them. */
  #admit(): IncomingCall[] {
    const journal = this.#journal;
    const admitted: IncomingCall[] = [];
    const additions: IncomingCall[] = [];
    let held = journal.rows;
    const store = (): void => {
      const calls = additions.splice(0);
      const before = journal.rows;
      if (calls.length > 0) attempt(calls, () => journal.add(calls.map(({ args }) => args[0] as unknown[])));
      this.#rates.added.record(journal.rows - before);
    };
    for (let call; (call = this.#producers.peek()); this.#producers.shift()) {
      if (call.method === "done") {
        store();
        attempt([call], () => journal.markDone());
      } else if (journal.isDone) {
        const message = `Batcher "${this.spec.name}" is done and takes no more rows. Delete it and create it anew to start over.`;
        call.reject(troupeError("BATCHER_DONE", message));
      } else if (!call.isCancelled) {
        if (held >= maxRowsOf(this.spec.options)) {
          // It stays in line, unless its producer gives up or ends first.
          call.signal.onabort = () => this.#withdraw(call);
          break;
        }
        held += (call.args[0] as unknown[]).length;
        additions.push(call);
      }
      admitted.push(call);
    }
    store();
    return admitted;
  }

  #withdraw(call: IncomingCall): void {
    if (this.#producers.remove(call)) call.resolve(undefined);
    this.#wake();
  }

  /** A lease that is unknown has been settled already, or is from before a restart and its rows are in line again. */
  #finish(calls: IncomingCall[]): IncomingCall[] {
    const leases = [...new Set(calls.map(({ args }) => args[0] as string))];
    const rows = leases.flatMap((lease) => this.#leases.get(lease)?.rows ?? []);
    attempt(calls, () => {
      if (rows.length > 0) this.#journal.finish(rows);
      for (const lease of leases) this.#leases.delete(lease);
      this.#rates.finished.record(rows.length);
    });
    return calls;
  }

  #release(lease: string): void {
    const batch = this.#leases.get(lease);
    if (batch) this.#queue.giveBack(batch.rows);
    this.#leases.delete(lease);
  }

  #handOut(call: IncomingCall): void {
    if (call.signal.aborted) return call.giveUp(Frame.returned);
    if (this.#queue.readyInMs > 0) return call.resolve(null);
    const holder = call.replyChannel;
    attempt([call], () => {
      const lease = randomUUID();
      const rows = this.#queue.take();
      this.#leases.set(lease, { rows, holder });
      call.resolve({ lease, rows: rows.map(({ value }) => value) } satisfies LeasedBatch);
    });
    if (this.#holders.has(holder)) return;
    this.#holders.add(holder);
    void holder.whenClosed?.then(() => {
      for (const [lease, batch] of this.#leases) if (batch.holder === holder) this.#release(lease);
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
      waitingProducers: this.#producers.length,
      addedPerS: added.perSecond,
      finishedPerS: finished.perSecond,
    };
    return this.services.report({ batcher }).catch(ignore);
  }
}

function attempt(calls: readonly IncomingCall[], action: () => void): void {
  try {
    action();
  } catch (error) {
    for (const call of calls) call.reject(error);
  }
}
