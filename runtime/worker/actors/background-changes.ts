import type { Clock, Timer } from "../../base/clock";

/** Changes that have waited this long for a call to end get a line in the log. */
const LONG_WAIT_MS = 2000;

/** Keeps track of what an instance changes outside its calls, as in a timer or a listener. */
export class BackgroundChanges {
  /** Whether there are changes that have not been captured. */
  arePending = false;

  #wasActive = false;
  #longWait: Timer | undefined;
  #hasWarned = false;

  /** `key` is the member's, or empty. */
  constructor(
    private readonly key: string,
    private readonly clock: Clock,
  ) {}

  /** Call this when background code writes an entry, sends a message or saves. A member that does so is not idle. */
  noteActivity(): void {
    this.#wasActive = true;
  }

  /** Whether there has been activity since this was last called. */
  takeActivity(): boolean {
    const wasActive = this.#wasActive;
    this.#wasActive = false;
    return wasActive;
  }

  /** Call this when the changes have to wait for a running call. `lookAgain` is called if they have waited for long. */
  noteWaiting(lookAgain: () => void): void {
    this.#longWait ??= this.clock.after(LONG_WAIT_MS, () => {
      this.#longWait = undefined;
      lookAgain();
      if (this.arePending) this.#warn();
    });
  }

  /** Call this when the changes have been captured or undone. */
  clear(): void {
    this.arePending = false;
    this.#longWait?.cancel();
    this.#longWait = undefined;
  }

  #warn(): void {
    if (this.#hasWarned) return;
    this.#hasWarned = true;
    const where = this.key && ` in member "${this.key}"`;
    console.warn(
      `What a timer or a listener has changed${where} waits for the end of a slow call, which may have unsaved changes. ` +
        `A crash would lose both. Call await save() in either of them to store both now.`,
    );
  }
}
