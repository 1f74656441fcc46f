import type { RateLimiter, Turn, Withdraw } from "./rate-limiter";

/** What a call that is ready to start needs of its `TurnTaker`. */
export type Turns = Pick<TurnTaker, "untilTurn" | "release" | "end">;

/** One call's dealings with a rate limiter, through any number of tries. Without a limiter, every turn comes at once. */
export class TurnTaker {
  #withdraw: Withdraw | undefined;
  #turn: Turn | undefined;

  constructor(private readonly limiter: RateLimiter | undefined) {}

  /** Calls `setOut` when it is time to find a worker for the call. */
  untilNear(setOut: () => void, isRetry: boolean): void {
    if (!this.limiter) return setOut();
    const wait = { isOver: false };
    const withdraw = this.limiter.untilNear(() => {
      wait.isOver = true;
      setOut();
    }, isRetry);
    // If there was no wait, `setOut` may have begun the next one already.
    if (!wait.isOver) this.#withdraw = withdraw;
  }

  /** Calls `start` when the call may start. Unless `holdMs` is 0, `release` is due once the call has run for that long. */
  untilTurn(start: (holdMs: number) => void): void {
    if (!this.limiter) return start(0);
    this.#withdraw = this.limiter.untilTurn((turn) => {
      this.#turn = turn;
      start(turn.holdMs);
    });
  }

  release(): void {
    this.#turn?.release();
  }

  /** Ends the present try, whether it waits or runs. */
  end(): void {
    this.#withdraw?.();
    this.#turn?.end();
  }
}
