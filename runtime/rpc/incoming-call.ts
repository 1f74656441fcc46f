import { ignore } from "../base/deferred";
import { sendableThrown } from "../contracts/values/thrown";
import { type CallExtras, Frame, STREAM_WINDOW, valueFrame } from "./frames";

/** Where a call's answers go. */
export interface ReplyChannel {
  reply(call: IncomingCall, frame: Uint8Array): void;
  /** Resolves when the caller has gone. */
  readonly whenClosed?: Promise<void>;
  /** Calls the caller back. */
  request?(method: string, ...args: unknown[]): Promise<unknown>;
}

/** A call that has arrived. Only its first final answer counts. */
export class IncomingCall {
  isAnswered = false;
  /** The caller has withdrawn it. A caller that merely went away has not: what it sent still runs. */
  isCancelled = false;
  isStreaming = false;
  #controller: AbortController | undefined;
  #credit = STREAM_WINDOW;
  #onCredit: (() => void) | undefined;

  constructor(
    readonly replyChannel: ReplyChannel,
    readonly id: number,
    readonly address: string,
    readonly key: string,
    readonly method: string,
    readonly extras: CallExtras | undefined,
    readonly args: unknown[],
  ) {}

  /** Aborts when nobody waits for the answer any more. */
  get signal(): AbortSignal {
    return (this.#controller ??= new AbortController()).signal;
  }

  cancel(): void {
    this.isCancelled = true;
    this.abort();
  }

  abort(): void {
    (this.#controller ??= new AbortController()).abort();
    this.#onCredit?.();
  }

  grant(items: number): void {
    this.#credit += items;
    this.#onCredit?.();
  }

  /** Sends the items no faster than the caller takes them. Resolves with the iterator's return value. */
  async stream(items: AsyncIterable<unknown>): Promise<unknown> {
    const iterator = items[Symbol.asyncIterator]();
    const { signal } = this;
    const isWanted = (): boolean => !signal.aborted && !this.isAnswered;
    this.isStreaming = true;
    // A source of events may never give another item, but ends its wait when it is told to return.
    signal.addEventListener("abort", () => void Promise.resolve(iterator.return?.()).catch(ignore));
    this.replyChannel.reply(this, valueFrame(Frame.stream, this.id));
    try {
      while (isWanted()) {
        const next = await iterator.next();
        if (next.done) return next.value;
        if (isWanted()) this.replyChannel.reply(this, valueFrame(Frame.item, this.id, next.value));
        if (--this.#credit <= 0 && isWanted()) await new Promise<void>((resolve) => (this.#onCredit = resolve));
      }
      return undefined;
    } finally {
      await iterator.return?.();
    }
  }

  resolve(value: unknown): void {
    this.answerWith(this.resultFrame(value));
  }

  reject(error: unknown): void {
    this.answerWith(this.errorFrame(error));
  }

  giveUp(kind: typeof Frame.returned | typeof Frame.lost | typeof Frame.busy): void {
    this.answerWith(valueFrame(kind, this.id));
  }

  /** A result that cannot travel becomes the error that says so. */
  resultFrame(value: unknown): Uint8Array {
    try {
      return valueFrame(Frame.result, this.id, value);
    } catch (error) {
      return this.errorFrame(error);
    }
  }

  errorFrame(error: unknown): Uint8Array {
    return valueFrame(Frame.error, this.id, sendableThrown(error));
  }

  answerWith(frame: Uint8Array): void {
    if (this.isAnswered) return;
    this.isAnswered = true;
    this.replyChannel.reply(this, frame);
  }
}
