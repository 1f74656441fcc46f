import { systemClock, type Timer } from "../../base/clock";
import { ignore } from "../../base/deferred";
import { RateMeter } from "../../base/rate-meter";
import { count } from "../../base/words";
import type { BatcherCalls } from "../../contracts/batchers/calls";
import { troupeError } from "../../contracts/errors/errors";
import type { BatcherHostSpec, StopReason } from "../../contracts/worker";
import { Frame } from "../../rpc/frames";
import type { IncomingCall, ReplyChannel } from "../../rpc/incoming-call";
import { turnAway } from "../actors/mailbox";
import type { Host, HostServices } from "../host";
import { BatchQueue } from "./batch-queue";
import { BatcherLog } from "./batcher-log";
import { ConsumerLine } from "./consumer-line";
import { Deliveries } from "./deliveries";
import { showFailedRows, showOldestRows } from "./inspection";
import { RowSender } from "./pieces";
import { ProducerLine } from "./producer-line";
import { RoomWatch, storageFailed } from "./room-watch";
import { RowJournal } from "./row-journal";

/** How often the rates are reported while they are above zero, so that they are seen to fall when the calls stop. */
const RATE_REPORT_MS = 1000;
const ROOM_CHECK_MS = 2000;
const LOG_PERIOD_MS = 20_000;

type Method = keyof BatcherCalls;

const METHODS: Method[] = [
  "add",
  "done",
  "take",
  "leasedRows",
  "finish",
  "release",
  "peek",
  "failed",
  "failedRows",
  "requeue",
  "discard",
];

/**
 * The built-in actor behind a named batcher. A row stays in the journal from `add` until its batch is finished. `take`
 * only leases a batch, and leases are kept in memory alone, so a batch whose consumer or host dies is delivered again.
 */
export class BatcherHost implements Host {
  /** Calls gather for one turn of the event loop, so that those of many producers and consumers share a sync. */
  readonly #inbox: IncomingCall[] = [];
  /** These wait for the turn too. If an orderly stop comes first, it is what ended their consumers. */
  readonly #closedHolders: ReplyChannel[] = [];
  readonly #rates = { added: new RateMeter(), finished: new RateMeter() };
  readonly #log = new BatcherLog();

  readonly #journal: RowJournal;
  readonly #queue: BatchQueue;
  readonly #deliveries: Deliveries;
  readonly #room: RoomWatch;
  readonly #sender: RowSender;
  readonly #producers: ProducerLine;
  readonly #consumers: ConsumerLine;
  #turn: NodeJS.Immediate | undefined;
  #timer: Timer | undefined;
  #roomTimer: Timer | undefined;
  #logTimer: Timer | undefined;
  #isClosed = false;

  constructor(
    private readonly spec: BatcherHostSpec,
    private readonly services: Pick<HostServices, "revive" | "report">,
    private readonly clock = systemClock,
  ) {
    const journal = new RowJournal(spec.journal, spec.options, services.revive, clock);
    this.#journal = journal;
    this.#log.note(`Started with ${count(journal.rows, "row")}${journal.isDone ? ", and is done" : ""}.`);
    this.#queue = new BatchQueue(journal, spec.options, clock);
    this.#deliveries = new Deliveries(spec, journal, this.#queue, this.#log, clock);
    this.#room = new RoomWatch(spec.journal, journal, clock);
    this.#sender = new RowSender(services.revive);
    this.#producers = new ProducerLine(spec, journal, this.#room, this.#log, () => this.#wake());
    this.#consumers = new ConsumerLine(spec.name, journal, this.#queue, this.#deliveries, this.#sender, (holder) => {
      this.#closedHolders.push(holder);
      this.#wake();
    });
  }

  async start(): Promise<string[]> {
    this.#room.check();
    this.#roomTimer = this.clock.every(ROOM_CHECK_MS, () => this.#checkRoom());
    this.#logTimer = this.clock.every(LOG_PERIOD_MS, () => this.#endLogPeriod());
    await this.#report();
    return METHODS;
  }

  receive(call: IncomingCall): void {
    if (this.#isClosed) return call.giveUp(Frame.returned);
    if (!METHODS.includes(call.method as Method)) {
      const message = `This runtime's batchers have no method ${call.method}(). "troupe stop" lets a later release take over.`;
      return call.reject(troupeError("METHOD_NOT_FOUND", message));
    }
    this.#inbox.push(call);
    this.#wake();
  }

  stop(reason: StopReason): Promise<void> {
    if (!this.#isClosed) {
      this.#deliveries.cancelAll();
      this.#log.note(`Stopped with ${count(this.#journal.rows, "row")}.`);
    }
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
    this.#timer?.cancel();
    this.#roomTimer?.cancel();
    this.#logTimer?.cancel();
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
    const callsOf = (...methods: Method[]): IncomingCall[] =>
      calls.filter(({ method }) => methods.includes(method as Method));
    const results = new Map<IncomingCall, unknown>();

    const releases = callsOf("release");
    const finishes = callsOf("finish");
    this.#release(releases);
    this.#finish(finishes);
    for (const holder of this.#closedHolders.splice(0)) {
      this.#deliveries.fail(this.#deliveries.leasesOf(holder), "closed");
    }
    for (const call of callsOf("requeue", "discard")) {
      rejectOnFailure(call, () => results.set(call, this.#settle(call)));
    }
    if (finishes.length + results.size > 0) this.#journal.reclaim(this.#room.isShort);

    const rowsBefore = this.#journal.rows;
    const admitted = this.#producers.admit(callsOf("add", "done"));
    const rowsAfter = this.#journal.rows;
    this.#rates.added.record(rowsAfter - rowsBefore);
    for (const call of callsOf("leasedRows")) this.#consumers.sendMore(call);
    this.#consumers.serve(callsOf("take"));
    // Rows that were set aside just now have made room for producers.
    if (this.#journal.rows < rowsAfter) this.#wake();
    for (const call of callsOf("peek", "failed", "failedRows")) rejectOnFailure(call, () => this.#show(call));

    // Unlike any other actor, a batcher waits for the runtime before it answers, so that a status read after an `add`
    // has resolved counts its rows. A call that was rejected above keeps that answer.
    void this.#report().then(() => {
      for (const call of [...releases, ...finishes, ...admitted, ...results.keys()]) call.resolve(results.get(call));
    });
    this.#setTimer();
  }

  /** Wakes the host when `maxWaitS` releases a batch that a consumer waits for, or when the rates are due. */
  #setTimer(): void {
    const isFlowing = this.#rates.added.perSecond > 0 || this.#rates.finished.perSecond > 0;
    const batchInMs = this.#consumers.length > 0 ? this.#queue.readyInMs : Infinity;
    const dueInMs = Math.min(batchInMs, isFlowing ? RATE_REPORT_MS : Infinity);
    this.#timer?.cancel();
    if (dueInMs < Infinity) this.#timer = this.clock.after(dueInMs, () => this.#wake());
  }

  #checkRoom(): void {
    const before = this.#room.impairment?.message;
    this.#journal.tidy(this.#room.isShort);
    this.#room.check();
    if (this.#room.impairment?.message !== before) void this.#report();
  }

  #endLogPeriod(): void {
    this.#log.endPeriod();
    if (this.#log.hasLines) void this.#report();
  }

  #release(calls: readonly IncomingCall[]): void {
    for (const { args } of calls) {
      const leases = [args[0] as string];
      if (args[1] === false) this.#deliveries.cancel(leases);
      else this.#deliveries.fail(leases, "released");
    }
  }

  #finish(calls: readonly IncomingCall[]): void {
    try {
      this.#rates.finished.record(this.#deliveries.finish(calls.map(({ args }) => args[0] as string)));
    } catch (error) {
      this.#room.noteRefused(error, 0);
      const refusal = storageFailed(this.spec.name, "record that the batch is finished, and keeps its rows", error);
      this.#log.count("unfinished", calls.length, (times) => `Refused ${count(times, "call")}. ${refusal.message}`);
      for (const call of calls) call.reject(refusal);
    }
  }

  #settle({ method, args }: IncomingCall): number {
    const ids = args[0] as string[] | undefined;
    return method === "requeue" ? this.#deliveries.requeue(ids) : this.#deliveries.discard(ids);
  }

  #show(call: IncomingCall): void {
    if (call.method === "failed") call.resolve(this.#deliveries.listFailed());
    else if (call.method === "peek") showOldestRows(call, this.spec.name, this.#journal, this.#sender);
    else showFailedRows(call, this.spec.name, this.#deliveries, this.#sender);
  }

  #report(): Promise<void> {
    const { rows, isDone } = this.#journal;
    const { added, finished } = this.#rates;
    const batcher = {
      rows,
      done: isDone,
      unfinishedBatches: this.#deliveries.leasedCount,
      failedBatches: this.#deliveries.failedCount,
      waitingProducers: this.#producers.length,
      addedPerS: added.perSecond,
      finishedPerS: finished.perSecond,
    };
    const flow = { added: added.recorded, finished: finished.recorded };
    const notes = this.#log.takeLines();
    return this.services.report({ batcher, flow, notes, impairment: this.#room.impairment }).catch(ignore);
  }
}

function rejectOnFailure(call: IncomingCall, action: () => unknown): void {
  try {
    action();
  } catch (error) {
    call.reject(error);
  }
}
