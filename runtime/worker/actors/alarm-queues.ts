import type { Clock } from "../../base/clock";
import { Queue } from "../../base/queue";
import type { AlarmCall } from "./alarm-call";

/** Handlers that return at once follow each other for this long, and share a commit, before anything else may run. */
const BURST_MS = 10;

/**
 * Delivers the alarms of each key one after another, so that a user's call never waits behind more than one. An alarm
 * waits for the handler before it, but not for that handler's commit.
 */
export class AlarmQueues {
  /** By key. The first call of each queue has been delivered, or is about to be. */
  readonly #queues = new Map<string, Queue<AlarmCall>>();
  #burstStartMs = -Infinity;

  constructor(
    private readonly clock: Clock,
    private readonly deliver: (call: AlarmCall) => void,
  ) {}

  push(call: AlarmCall): void {
    const queue = this.#queues.get(call.key) ?? new Queue<AlarmCall>();
    this.#queues.set(call.key, queue);
    queue.push(call);
    if (queue.length === 1) this.#beginBurst(call);
  }

  /** Notes that the call has run, or never will. Doing so twice is harmless. */
  finish(call: AlarmCall): void {
    const queue = this.#queues.get(call.key);
    if (queue?.peek() !== call) return;
    queue.shift();
    const next = queue.peek();
    if (!next) this.#queues.delete(call.key);
    else if (this.clock.monotonicMs() - this.#burstStartMs < BURST_MS) queueMicrotask(() => this.deliver(next));
    else this.clock.after(0, () => this.#beginBurst(next));
  }

  #beginBurst(call: AlarmCall): void {
    this.#burstStartMs = this.clock.monotonicMs();
    this.deliver(call);
  }
}
