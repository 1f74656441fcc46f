import { setMaxListeners } from "node:events";
import type { Clock } from "../base/clock";
import { deferred } from "../base/deferred";
import { troupeError } from "../contracts/errors/errors";

const MAX_REFUSAL_DELAY_MS = 1000;

let lastId = 0;

/** A time during which an instance may do and hold certain things. At its end, whatever is held is given back. */
export class Period {
  readonly id = ++lastId;
  hasEnded = false;

  // These are made on first use, since a family has periods for each of very many members.
  #controller: AbortController | undefined;
  #error: Error | undefined;
  #cleanUps: Map<object, () => void> | undefined;
  #refusals = 0;

  /** `describeEnd` gives the message of `error`. */
  constructor(
    private readonly describeEnd: () => string,
    protected readonly clock: Clock,
  ) {}

  /** Aborts at the end, with `error` as its reason. */
  get signal(): AbortSignal {
    if (!this.#controller) {
      this.#controller = new AbortController();
      setMaxListeners(0, this.#controller.signal);
      if (this.hasEnded) this.#controller.abort(this.error);
    }
    return this.#controller.signal;
  }

  /** What an action fails with once the period is over. */
  get error(): Error {
    this.#error ??= troupeError("ACTOR_ENDED", this.describeEnd());
    return this.#error;
  }

  /**
   * Rejects with `error`, a little later each time. If it rejected at once, a loop that catches errors and tries again
   * would never yield, and would starve the neighbours.
   */
  refuse(): Promise<never> {
    const { promise, reject } = deferred<never>();
    this.#refusals++;
    this.clock.after(Math.min(this.#refusals, MAX_REFUSAL_DELAY_MS), () => reject(this.error));
    return promise;
  }

  /** Has `giveBack` called once at the end, or soon if the end has passed. A later call for `held` replaces this one. */
  own(held: object, giveBack: () => void): void {
    if (this.hasEnded) return queueMicrotask(giveBack);
    this.#cleanUps ??= new Map();
    this.#cleanUps.set(held, giveBack);
  }

  disown(held: object): void {
    this.#cleanUps?.delete(held);
  }

  /** Ending twice is harmless. */
  end(): void {
    this.hasEnded = true;
    // The signal goes first, so that a callee hears that a call is cancelled before it takes back what was leased.
    this.#controller?.abort(this.error);
    for (const giveBack of this.#cleanUps?.values() ?? []) giveBack();
    this.#cleanUps = undefined;
  }
}
