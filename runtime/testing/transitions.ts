import { ignore } from "../base/deferred";

/** The starts, restarts and stops of one test actor, which take place one after another. */
export class Transitions {
  /** Settles when the latest transition that was asked for is over. */
  #last: Promise<void> = Promise.resolve();
  #interruptions = 0;

  enqueue(transition: () => Promise<unknown>): Promise<void> {
    const interruptions = this.#interruptions;
    const done = this.#last.then(async () => {
      if (this.#interruptions === interruptions) await transition();
    });
    this.#last = done.catch(ignore);
    return done;
  }

  /** Drops the transitions that have not begun. The caller must see to it that the one under way ends. */
  interrupt(): void {
    this.#interruptions++;
  }

  /** Resolves once no transition is left, and none has been asked for during `check`. */
  async whenIdle(check?: () => Promise<void>): Promise<void> {
    let awaited: Promise<void> | undefined;
    while (awaited !== this.#last) {
      awaited = this.#last;
      await awaited;
      if (awaited === this.#last) await check?.();
    }
  }
}
