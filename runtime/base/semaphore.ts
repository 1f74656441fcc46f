import { deferred, type Deferred } from "./deferred";
import { Queue } from "./queue";

/** Lets a limited number of holders in at once, in the order in which they asked. The limit may change. */
export class Semaphore {
  #holders = 0;
  readonly #waiting = new Queue<Deferred<void>>();

  constructor(private readonly limit: () => number) {}

  acquire(): Promise<void> {
    const entry = deferred();
    this.#waiting.push(entry);
    this.#admit();
    return entry.promise;
  }

  release(): void {
    this.#holders--;
    this.#admit();
  }

  #admit(): void {
    while (this.#waiting.length > 0 && this.#holders < this.limit()) {
      this.#holders++;
      this.#waiting.shift()?.resolve();
    }
  }
}
