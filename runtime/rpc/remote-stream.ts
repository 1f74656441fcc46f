import { deferred, type Deferred } from "../base/deferred";
import { Queue } from "../base/queue";
import { STREAM_WINDOW } from "./frames";

/** The call that feeds a stream. */
interface StreamSource {
  grant(items: number): void;
  /** Says whether the consumer waits for an item, and so needs the process to stay alive. */
  hold(isHeld: boolean): void;
  cancel(): void;
}

/** How a stream ended: with the generator's return value, or with an error. */
type StreamEnd = { readonly value: unknown } | { readonly error: unknown };

const FINISHED: StreamEnd = { value: undefined };
/**
 * Credit is granted for this many items at a time, so that the producer need not stop while the grant is on its way.
 */
const ITEMS_PER_GRANT = STREAM_WINDOW / 2;

/**
 * The consumer's end of an async generator in another process. The producer is never more than `STREAM_WINDOW` items
 * ahead. Leaving the loop ends the generator.
 */
export class RemoteStream implements AsyncIterableIterator<unknown> {
  readonly #items = new Queue<unknown>();
  readonly #readers = new Queue<Deferred<IteratorResult<unknown>>>();
  #end: StreamEnd | undefined;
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
    this.#end = FINISHED;
    this.source.cancel();
    this.#serve();
    return Promise.resolve({ done: true, value });
  }

  push(item: unknown): void {
    if (this.#end) return;
    this.#items.push(item);
    this.#serve();
  }

  end(value: unknown): void {
    this.#end ??= { value };
    this.#serve();
  }

  /** The consumer still gets the items that came before the failure. */
  fail(error: unknown): void {
    this.#end ??= { error };
    this.#serve();
  }

  /** Gives each waiting reader an item or, when no items are left, the end of the stream. */
  #serve(): void {
    while (this.#readers.length > 0 && this.#items.length > 0) {
      this.#readers.shift()?.resolve({ done: false, value: this.#items.shift() });
      this.#taken++;
      if (this.#taken % ITEMS_PER_GRANT === 0) this.source.grant(ITEMS_PER_GRANT);
    }
    while (this.#readers.length > 0 && this.#end) {
      const reader = this.#readers.shift();
      if ("error" in this.#end) reader?.reject(this.#end.error);
      else reader?.resolve({ done: true, value: this.#end.value });
      // As with a generator, only the first reader gets the return value or the error.
      this.#end = FINISHED;
    }
    this.source.hold(this.#readers.length > 0);
  }
}
