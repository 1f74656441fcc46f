import { Frame } from "../../io/frames";
import type { IncomingCall } from "../../io/incoming-call";
import { ignore } from "../../protocol/deferred";
import { troupeError } from "../../protocol/errors";
import { Queue } from "../../protocol/queue";
import type { BatcherHostSpec, StopReason } from "../../protocol/worker";
import { turnAway } from "../actors/mailbox";
import type { Host, HostServices } from "../host";
import { RowJournal } from "./row-journal";

/** The built-in actor behind a named batcher. */
export class BatcherHost implements Host {
  /** Calls gather for one turn of the event loop, so that additions from many producers share a sync. */
  readonly #inbox = new Queue<IncomingCall>();
  /** Consumers that wait for a batch. */
  readonly #takers = new Queue<IncomingCall>();

  readonly #journal: RowJournal;

  constructor(
    private readonly spec: BatcherHostSpec,
    private readonly services: HostServices,
  ) {
    this.#journal = new RowJournal(spec.journal, services.revive);
  }

  async start(): Promise<string[]> {
    await this.#report();
    return ["add", "next", "take", "done"];
  }

  receive(call: IncomingCall): void {
    if (this.#inbox.length === 0) setImmediate(() => this.#work());
    this.#inbox.push(call);
  }

  stop(reason: StopReason): Promise<void> {
    this.#close((call) => turnAway(call, reason));
    return Promise.resolve();
  }

  abandon(): void {
    this.#close((call) => call.giveUp(Frame.lost));
  }

  #close(answer: (call: IncomingCall) => void): void {
    [...this.#takers.drain(), ...this.#inbox.drain()].forEach(answer);
    this.#journal.close();
  }

  #work(): void {
    if (this.#inbox.length === 0) return;
    const acknowledged: IncomingCall[] = [];
    const attempt = (calls: IncomingCall[], action: () => void): void => {
      try {
        action();
      } catch (error) {
        for (const call of calls) call.reject(error);
      }
    };

    for (let call; (call = this.#inbox.shift());) {
      const calls = [call];
      while (call.method === "add" && this.#inbox.peek()?.method === "add")
        calls.push(this.#inbox.shift() as IncomingCall);
      if (call.method === "take") this.#takers.push(call);
      else attempt(calls, () => this.#perform(calls, acknowledged));
      for (let taker; (this.#hasBatch() || this.#journal.isDone) && (taker = this.#takers.shift());) {
        const consumer = taker;
        attempt([consumer], () => this.#handOut(consumer));
      }
    }
    // A failure here loses nothing: the journal stays as it was, only longer.
    attempt([], () => this.#journal.compact());
    // The runtime hears first, so that a status read after an `add` has resolved counts its rows.
    void this.#report().then(() => acknowledged.forEach((call) => call.resolve(undefined)));
  }

  #perform(calls: IncomingCall[], acknowledged: IncomingCall[]): void {
    const first = calls[0] as IncomingCall;
    if (first.method === "next") return this.#handOut(first);
    if (first.method === "done") this.#journal.finish();
    else if (!this.#journal.isDone) this.#journal.add(calls.map(({ args }) => args[0] as unknown[]));
    else {
      const message = `Batcher "${this.spec.name}" is done and takes no more rows. Delete it and create it anew to start over.`;
      throw troupeError("BATCHER_DONE", message);
    }
    for (const call of calls) acknowledged.push(call);
  }

  #handOut(call: IncomingCall): void {
    // A batch given to a consumer that has gone would be lost.
    if (call.signal.aborted) return call.giveUp(Frame.returned);
    call.resolve(this.#hasBatch() ? this.#journal.take(this.spec.batchSize) : null);
  }

  #hasBatch(): boolean {
    return this.#journal.rows >= (this.#journal.isDone ? 1 : this.spec.batchSize);
  }

  #report(): Promise<void> {
    return this.services.report({ rows: this.#journal.rows, done: this.#journal.isDone }).catch(ignore);
  }
}
