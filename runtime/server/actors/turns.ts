import type { Clock } from "../../base/clock";
import { KeyedLock } from "../../base/keyed-lock";

/** How often a command that waits for the user's code asks whether it should go on waiting. */
const RECONSIDER_MS = 250;

/** One command's hold on an actor or a name. */
export interface Turn {
  /** Aborts when whoever gave the command has gone. */
  readonly caller: AbortSignal;
  /** Whether a later command, whose caller is still there, waits for this turn to end. */
  isAwaited(): boolean;
}

/**
 * Has the commands for one key take turns. A command whose caller goes before its turn has come never runs. A command
 * that waits for the user's code can see that it holds up a later one, which may well be the one that mends that code.
 */
export class Turns {
  readonly #lock = new KeyedLock();
  /** By key, the turns that have been asked for and are not over. */
  readonly #unfinished = new Map<string, Set<Turn>>();

  async take<T>(key: string, caller: AbortSignal, command: (turn: Turn) => Promise<T>): Promise<T> {
    const turns = this.#unfinished.get(key) ?? new Set();
    const turn: Turn = { caller, isAwaited: () => [...turns].some((other) => other !== turn && !other.caller.aborted) };
    this.#unfinished.set(key, turns.add(turn));
    try {
      return await this.#lock.run(key, () => command(turn), caller);
    } finally {
      turns.delete(turn);
      if (turns.size === 0) this.#unfinished.delete(key);
    }
  }
}

/** Runs a task that may never end by itself, with a signal that aborts once `reasonToGiveUp` gives a reason. */
export async function untilGivenUp<T>(
  clock: Clock,
  reasonToGiveUp: () => Error | undefined,
  task: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const giveUp = new AbortController();
  const timer = clock.every(RECONSIDER_MS, () => {
    const reason = reasonToGiveUp();
    if (reason) giveUp.abort(reason);
  });
  try {
    return await task(giveUp.signal);
  } finally {
    timer.cancel();
  }
}
