import { ignore } from "./deferred";

/**
 * Keeps the process from exiting while it waits for something that Node cannot see, such as a call that is queued in its
 * caller and so is on no socket yet.
 */
export class KeepAlive {
  #timer: NodeJS.Timeout | undefined;

  set(isNeeded: boolean): void {
    if (isNeeded) this.#timer ??= setInterval(ignore, 60_000);
    else if (this.#timer) {
      clearInterval(this.#timer);
      this.#timer = undefined;
    }
  }
}
