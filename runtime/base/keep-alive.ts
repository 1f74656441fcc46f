import { ignore } from "./deferred";

/** A call that waits in its caller is on no socket yet, and nothing else may be keeping the process alive for it. */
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
