import { RateLimiter } from "../../base/rate-limiter";
import { TurnTaker } from "../../base/turn-taker";
import type { PaceOptions } from "../../contracts/options/types";
import { POOL_ADDRESS } from "../../contracts/system-methods";
import type { Call, Route } from "../../rpc/call";
import type { OutgoingHook } from "../../rpc/hooks";
import { paceCall } from "./call-pace";

interface PoolRoute extends Route {
  checkOptions(names: string[]): Promise<void>;
}

/** The route of one `map` that has a `rate` or an `inFlight`. Each try of a call passes through it, and so counts. */
export class PacedRoute implements Route {
  readonly address = POOL_ADDRESS;
  readonly timesFromSending = true;
  readonly #limiter: RateLimiter | undefined;
  readonly #sharing: { readonly inFlight: number };
  readonly #calls = new WeakMap<Call, { readonly turns: TurnTaker; tries: number }>();
  #checked: Promise<void> | undefined;

  constructor(
    private readonly next: PoolRoute,
    { rate, inFlight = 1 }: PaceOptions,
    private readonly admitNext: OutgoingHook,
  ) {
    this.#limiter = rate && new RateLimiter(rate.perS);
    this.#sharing = { inFlight };
  }

  get closing(): AbortSignal | undefined {
    return this.next.closing;
  }

  readonly admit: OutgoingHook = (call) => {
    this.admitNext(call);
    const turns = new TurnTaker(this.#limiter);
    this.#calls.set(call, { turns, tries: 0 });
    const sharing = this.#sharing;
    paceCall(call, { sharing, overlaps: sharing.inFlight > 1, turns: this.#limiter && turns });
  };

  submit(call: Call): void {
    this.#checked ??= this.next.checkOptions([this.#limiter ? "rate" : "inFlight"]);
    this.#checked.then(
      () => this.#submitWhenNear(call),
      (error: unknown) => call.fail(error),
    );
  }

  withdraw(call: Call): void {
    this.next.withdraw?.(call);
  }

  #submitWhenNear(call: Call): void {
    const state = this.#calls.get(call);
    if (!state || call.isSettled) return;
    state.tries++;
    state.turns.untilNear(() => this.next.submit(call), state.tries > 1);
  }
}
