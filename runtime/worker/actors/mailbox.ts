import { Frame } from "../../io/frames";
import type { IncomingCall } from "../../io/peer";
import { type Deferred, deferred } from "../../protocol/deferred";
import { Queue } from "../../protocol/queue";
import { trimHostFrames } from "../../protocol/stack";
import type { StopReason } from "../../protocol/worker";
import { runtimeStopped } from "../../sdk/control/control";

/** Runs calls in the order of their arrival, so many at a time, and answers them. */
export class Mailbox {
  readonly #queue = new Queue<IncomingCall>();
  readonly #running = new Set<IncomingCall>();
  #closing: { readonly reason: StopReason; readonly drained: Deferred<void> } | undefined;

  constructor(
    private readonly slots: number,
    private readonly perform: (call: IncomingCall) => unknown,
  ) {}

  post(call: IncomingCall): void {
    if (this.#closing) turnAway(call, this.#closing.reason);
    else if (this.#running.size < this.slots) this.#run(call);
    else this.#queue.push(call);
  }

  /** Turns away the calls that have not started, and resolves when the others have finished. */
  close(reason: StopReason): Promise<void> {
    this.#closing ??= { reason, drained: deferred() };
    for (const call of this.#queue.drain()) turnAway(call, reason);
    this.#advance();
    return this.#closing.drained.promise;
  }

  abandon(): void {
    for (const call of [...this.#running, ...this.#queue.drain()]) call.giveUp(Frame.lost);
  }

  #run(call: IncomingCall): void {
    let result: unknown;
    try {
      result = this.perform(call);
    } catch (error) {
      return fail(call, error);
    }
    // A method that returns at once never takes a slot, nor waits for a turn of the event loop.
    if (!isThenable(result)) return call.resolve(result);
    this.#running.add(call);
    const finish = (): void => {
      this.#running.delete(call);
      this.#advance();
    };
    Promise.resolve(result).then(
      (value) => {
        call.resolve(value);
        finish();
      },
      (error: unknown) => {
        fail(call, error);
        finish();
      },
    );
  }

  #advance(): void {
    for (let call; this.#running.size < this.slots && (call = this.#queue.shift());) this.#run(call);
    if (this.#running.size === 0) this.#closing?.drained.resolve();
  }
}

export function turnAway(call: IncomingCall, reason: StopReason): void {
  if (reason === "stopping") call.reject(runtimeStopped());
  else call.giveUp(Frame.returned);
}

function fail(call: IncomingCall, error: unknown): void {
  trimHostFrames(error);
  call.reject(error);
}

function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof value === "object" && typeof (value as PromiseLike<unknown> | null)?.then === "function";
}
