import { Queue } from "../../base/queue";
import { count } from "../../base/words";
import { maxRowsOf } from "../../contracts/batchers/options";
import { troupeError } from "../../contracts/errors/errors";
import type { BatcherHostSpec } from "../../contracts/worker";
import type { IncomingCall } from "../../rpc/incoming-call";
import type { BatcherLog } from "./batcher-log";
import { type RoomWatch, storageFailed } from "./room-watch";
import type { RowJournal } from "./row-journal";
import { type EncodedRows, encodeRows } from "./row-records";

/** Calls share a record, and so a sync, up to this size. A record is read whole, and must fit into a frame. */
const SHARED_RECORD_BYTES = 4 * 1024 ** 2;

/** The calls of `add` and `done`, which are carried out in order, for as long as the batcher is not full. */
export class ProducerLine {
  readonly #calls = new Queue<IncomingCall>();
  /** The calls that are to share the next record. */
  #unstored: { readonly call: IncomingCall; readonly rows: EncodedRows }[] = [];
  #unstoredRows = 0;
  #unstoredBytes = 0;

  /** `onWithdrawn` is told when a call has left the line by itself. */
  constructor(
    private readonly spec: BatcherHostSpec,
    private readonly journal: RowJournal,
    private readonly room: RoomWatch,
    private readonly log: BatcherLog,
    private readonly onWithdrawn: () => void,
  ) {}

  get length(): number {
    return this.#calls.length;
  }

  /** Puts the new calls in line. Returns the calls that left the line; those that failed have been rejected. */
  admit(arrivals: readonly IncomingCall[]): IncomingCall[] {
    for (const call of arrivals) this.#calls.push(call);
    const admitted: IncomingCall[] = [];
    for (let call = this.#calls.peek(); call && this.#tryToRun(call); call = this.#calls.peek()) {
      this.#calls.shift();
      admitted.push(call);
    }
    this.#store();
    // The calls that were there before come first, so those still in line are the last to have arrived.
    const waiting = arrivals.slice(Math.max(0, arrivals.length - this.length));
    for (const call of waiting) this.#withdrawOnceUnwanted(call);
    this.log.count("full", waiting.length, (calls) => `Was full, so ${count(calls, "call")} had to wait for room.`);
    return admitted;
  }

  drain(): IncomingCall[] {
    return this.#calls.drain();
  }

  /** Returns false if the call has to wait for room. */
  #tryToRun(call: IncomingCall): boolean {
    const { journal, spec } = this;
    if (call.isCancelled) return true;
    if (call.method === "done") {
      this.#store();
      this.#markDone(call);
    } else if (journal.isDone) {
      const message = `Batcher "${spec.name}" is done and takes no more rows. Delete it and create it anew to start over.`;
      call.reject(troupeError("BATCHER_DONE", message));
      this.log.count("late", 1, (times) => `Refused ${count(times, "addition")}, since it is done.`);
    } else {
      if (journal.rows + this.#unstoredRows >= maxRowsOf(spec.options)) this.#store();
      if (journal.rows >= maxRowsOf(spec.options)) return false;
      this.#gather(call);
    }
    return true;
  }

  #markDone(call: IncomingCall): void {
    const wasDone = this.journal.isDone;
    try {
      this.journal.markDone();
      if (!wasDone) this.log.note(`Marked done, with ${count(this.journal.rows, "row")} left.`);
    } catch (error) {
      call.reject(storageFailed(this.spec.name, "record that it is done, and still takes rows", error));
    }
  }

  /** Each call is encoded alone, so that rows which cannot be stored fail no other call. */
  #gather(call: IncomingCall): void {
    try {
      const rows = encodeRows(call.args[0] as unknown[]);
      if (!(rows.count > 0)) return;
      if (this.#unstoredBytes + rows.bytes.length > SHARED_RECORD_BYTES) this.#store();
      this.#unstored.push({ call, rows });
      this.#unstoredRows += rows.count;
      this.#unstoredBytes += rows.bytes.length;
    } catch (error) {
      call.reject(error);
    }
  }

  #store(): void {
    const additions = this.#unstored;
    const rowCount = this.#unstoredRows;
    const bytes = this.#unstoredBytes;
    if (additions.length === 0) return;
    this.#unstored = [];
    this.#unstoredRows = 0;
    this.#unstoredBytes = 0;
    const lists = additions.map(({ rows }) => rows);
    try {
      this.#addMakingRoom(lists);
      this.room.noteStored();
      this.log.count("added", rowCount, (rows) => `Added ${count(rows, "row")}.`);
    } catch (error) {
      this.room.noteRefused(error, bytes);
      const refusal = storageFailed(this.spec.name, "store these rows, and added none of them", error);
      for (const { call } of additions) call.reject(refusal);
      this.log.count(
        "unstored",
        additions.length,
        (times) => `Refused ${count(times, "addition")}. ${refusal.message}`,
      );
    }
  }

  #addMakingRoom(lists: readonly EncodedRows[]): void {
    try {
      this.room.throwIfStillFull();
      this.journal.add(lists);
    } catch (error) {
      if (!this.journal.reclaim(true)) throw error;
      this.journal.add(lists);
    }
  }

  /** A call that has to wait never runs once its caller has given up or gone. */
  #withdrawOnceUnwanted(call: IncomingCall): void {
    const withdraw = (): void => {
      if (!this.#calls.remove(call)) return;
      call.reject(troupeError("CLOSED", `The caller left while batcher "${this.spec.name}" was full.`));
      this.onWithdrawn();
    };
    if (call.signal.aborted) withdraw();
    else call.signal.onabort = withdraw;
  }
}
