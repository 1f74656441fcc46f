import { deferred, type Deferred } from "../base/deferred";
import { Queue } from "../base/queue";
import { STREAM_WINDOW } from "./frames";

/** The call that feeds a stream. */
interface StreamSource {
  grant(items: number): void;
  /** Says whether the consumer is waiting. */
  hold(isHeld: boolean): void;
  cancel(): void;
}

/** The consumer's end of an async generator in another process. Leaving the loop ends the generator. */
export class RemoteStream implements AsyncIterableIterator<unknown> {
  readonly #items = new Queue<unknown>();
  readonly #readers = new Queue<Deferred<IteratorResult<unknown>>>();
  #ending: { readonly value?: unknown; readonly failure?: { readonly error: unknown } } | undefined;
  #taken = 0;

  constructor(private readonly source: StreamSource) {}

  [Symbol.asyncIterator](): this {
    return this;
  }

  next(): Promise<IteratorResult<unknown>> {
    const reader = deferred<IteratorResult<unknown>>();
    this.#readers.push(reader);
    this.#serve();
    return reader.promise;
  }

  return(value?: unknown): Promise<IteratorResult<unknown>> {
    this.#items.drain();
    this.#ending = {};
    this.source.cancel();
    this.#serve();
    return Promise.resolve({ done: true, value });
  }

  push(item: unknown): void {
    if (this.#ending) return;
    this.#items.push(item);
    this.#serve();
  }

  end(value: unknown): void {
    this.#ending ??= { value };
    this.#serve();
  }

  /** The items that came before the failure are still given out. */
  fail(error: unknown): void {
    this.#ending ??= { failure: { error } };
    this.#serve();
  }

  #serve(): void {
    for (let reader; (this.#items.length > 0 || this.#ending) && (reader = this.#readers.shift());) {
      if (this.#items.length > 0) {
        reader.resolve({ done: false, value: this.#items.shift() });
        if (++this.#taken % (STREAM_WINDOW / 2) === 0) this.source.grant(STREAM_WINDOW / 2);
        continue;
      }
      if (this.#ending?.failure) reader.reject(this.#ending.failure.error);
      else reader.resolve({ done: true, value: this.#ending?.value });
      this.#ending = {};
    }
    this.source.hold(this.#readers.length > 0);
  }
}
