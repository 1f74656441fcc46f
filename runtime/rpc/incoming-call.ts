import { deferred, type Deferred, ignore } from "../base/deferred";
import { troupeError } from "../contracts/errors/errors";
import { sendableThrown } from "../contracts/values/thrown";
import type { CallContext, CallHeaders, CallNote } from "./call-context";
import { Frame, STREAM_WINDOW, valueFrame } from "./frames";
import { WaitingArguments } from "./waiting-arguments";

/** Where a call's answers go. */
export interface ReplyChannel {
  reply(call: IncomingCall, frame: Uint8Array): void;
  /** Resolves when the caller has gone. */
  readonly whenClosed?: Promise<void>;
}

/** Follows a call that may last, on behalf of whoever limits how many calls run. */
export interface CallWatcher {
  streamOpened(call: IncomingCall): void;
  /** The call has waited for its caller, and goes on once the promise has resolved, if there is one. */
  beforeResuming(call: IncomingCall): Promise<void> | undefined;
  aborted(call: IncomingCall): void;
}

/**
 * A call on the callee's side. Only its first final answer is sent, so whoever gives up on a call need not know whether
 * the call has been answered. It is also the call's context: it has the caller's headers, and a signal.
 */
export class IncomingCall implements CallContext {
  isAnswered = false;
  /** Whether the caller has cancelled the call. A caller that merely goes away cancels nothing: its calls still run. */
  isCancelled = false;
  isStreaming = false;
  /** Set while the call waits for its caller to take items or to send input. */
  isWaitingForCaller = false;
  watcher: CallWatcher | undefined;
  /** For code that runs on every call, and so cannot afford a signal. */
  onAbort: (() => void) | undefined;
  /** Hears the caller's answer to the note `ready`. */
  onTurn: ((holdMs: number) => void) | undefined;
  /** Made on first use, since most calls never need a signal. */
  #controller: AbortController | undefined;
  /** How many more items the stream may send before it must wait for the consumer. */
  #credit = STREAM_WINDOW;
  #onCredit: (() => void) | undefined;
  /** Set while `read` waits for the caller. */
  #pendingRead: Deferred<Uint8Array | null> | undefined;
  #args: unknown[];
  #haveArgsBeenRead = false;
  /** Set from `putAside` until the arguments are read or the call is answered. */
  #waitingArgs: WaitingArguments | undefined;

  constructor(
    readonly replyChannel: ReplyChannel,
    readonly id: number,
    readonly address: string,
    readonly key: string,
    readonly method: string,
    readonly headers: CallHeaders | undefined,
    args: unknown[],
  ) {
    this.#args = args;
  }

  /** Whoever queues a call should leave these alone until the call starts, since reading them brings them into memory. */
  get args(): unknown[] {
    this.#haveArgsBeenRead = true;
    if (this.#waitingArgs) {
      this.#args = this.#waitingArgs.readFromDisk() ?? this.#args;
      this.#releaseWaitingArgs();
    }
    return this.#args;
  }

  /** Aborts when nobody waits for the answer any more. */
  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    return this.#controller.signal;
  }

  /** For a call with large arguments that has just been delivered. If it has to wait, they come under the bound. */
  putAside(encodedArgs: Uint8Array, revived: unknown[]): void {
    if (this.#haveArgsBeenRead || this.isAnswered) return;
    try {
      this.#waitingArgs = new WaitingArguments(this.method, encodedArgs, revived);
      if (!this.#waitingArgs.isOnDisk) return;
    } catch (refusal) {
      this.reject(refusal);
      // The call is in a queue already, which skips it only if it is cancelled.
      this.cancel();
    }
    this.#args = [];
  }

  cancel(): void {
    this.isCancelled = true;
    this.abort();
  }

  abort(reason?: unknown): void {
    this.#controller ??= new AbortController();
    this.#controller.abort(reason);
    this.onAbort?.();
    this.watcher?.aborted(this);
    this.#onCredit?.();
    this.#pendingRead?.reject(inputClosed());
  }

  /**
   * Gives the next chunk of the call's input, or `null` at its end. The caller sends a chunk only when it is asked, so a
   * slow reader slows the source down, and a call that is handed back has lost none of its input. Read one chunk at a time.
   */
  read(): Promise<Uint8Array | null> {
    if (this.isAnswered || this.#controller?.signal.aborted) return Promise.reject(inputClosed());
    this.#pendingRead = deferred();
    this.replyChannel.reply(this, valueFrame(Frame.read, this.id));
    return this.#waitForCaller(this.#pendingRead.promise);
  }

  receiveInput(value: unknown): void {
    if (value === null || value instanceof Uint8Array) this.#pendingRead?.resolve(value);
    else this.#pendingRead?.reject(value);
  }

  /** Tells the caller that the call goes on, but no longer takes one of the callee's slots. */
  giveUpSlot(): void {
    this.replyChannel.reply(this, valueFrame(Frame.free, this.id));
  }

  note(note: CallNote): void {
    if (!this.isAnswered) this.replyChannel.reply(this, valueFrame(Frame.note, this.id, note));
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
    if (this.isAnswered) return undefined;
    this.isStreaming = true;
    // An iterator over events may never give another item, so the loop below would never see the abort. Telling the
    // iterator to return ends that wait.
    signal.addEventListener("abort", () => void Promise.resolve(iterator.return?.()).catch(ignore));
    this.replyChannel.reply(this, valueFrame(Frame.stream, this.id));
    this.watcher?.streamOpened(this);
    try {
      while (isWanted()) {
        const next = await iterator.next();
        if (next.done) return next.value;
        if (isWanted()) this.replyChannel.reply(this, valueFrame(Frame.item, this.id, next.value));
        this.#credit--;
        if (this.#credit <= 0 && isWanted()) await this.#waitForCaller(this.#creditOrAbort());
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

  /** Ends the call without a result, and leaves it to the caller's route to decide what follows. */
  giveUp(kind: typeof Frame.returned | typeof Frame.lost | typeof Frame.busy): void {
    this.answerWith(valueFrame(kind, this.id));
  }

  /**
   * Encodes a result without sending it. A result that cannot be encoded gives the frame of the error that says why.
   */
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
    if (this.#waitingArgs) this.#releaseWaitingArgs();
    this.replyChannel.reply(this, frame);
    this.#pendingRead?.reject(inputClosed());
  }

  #releaseWaitingArgs(): void {
    this.#waitingArgs?.release();
    this.#waitingArgs = undefined;
  }

  async #waitForCaller<Value>(answer: Promise<Value>): Promise<Value> {
    this.isWaitingForCaller = true;
    const value = await answer.finally(() => {
      this.isWaitingForCaller = false;
    });
    const turn = this.watcher?.beforeResuming(this);
    if (turn) await turn;
    return value;
  }

  #creditOrAbort(): Promise<void> {
    return new Promise((resolve) => {
      this.#onCredit = resolve;
    });
  }
}

function inputClosed(): Error {
  return troupeError("CLOSED", "The request has ended, so its body can no longer be read.");
}
