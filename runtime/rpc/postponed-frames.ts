import { sendableThrown } from "../contracts/values/thrown";
import { ValueReader } from "../contracts/values/value-reader";
import { callMemory, KeptMessage } from "./call-memory";
import { ABORT_ONLY, Frame, type FrameKind, isSignal, valueFrame } from "./frames";

/** The fetching of the shared values that a call needs, to this node of a cluster. */
export interface ValueFetch {
  readonly callId: number;
  readonly finished: Promise<unknown>;
}

/** The connection whose frames are postponed. */
export interface FrameHandler {
  /** Gives a fetch if the frame is a call that has to wait for it, and is to be handled again afterwards. */
  handle(frame: Buffer): ValueFetch | undefined;
  send(answer: Uint8Array): void;
  /** Called when no frame is left. `hasClosed` says whether the connection has ended meanwhile. */
  caughtUp(hasClosed: boolean): void;
}

/**
 * What arrives on a connection while a call waits for a shared value to reach this node. It is postponed, the connection's
 * end included, so that calls keep their order as they would behind a call that carried the value itself. The calls count
 * towards the bound on the memory of calls.
 *
 * Cancellation does not wait: a postponed call that is cancelled never starts, and earlier calls get their signals at once.
 */
export class PostponedFrames {
  /** In the order of their arrival. The key of a call is its id. */
  readonly #frames = new Map<number | symbol, KeptMessage>();
  #hasClosed = false;

  constructor(private readonly handler: FrameHandler) {}

  /** `frame` is without its length, and may be overwritten once this returns. */
  add(frame: Buffer): void {
    const reader = new ValueReader(frame, 0, frame.length);
    const kind = reader.byte() as FrameKind;
    const id = reader.varint();
    if (kind === Frame.call) this.#addCall(id, methodIn(reader), frame);
    else if (isSignal(kind) && !this.#frames.has(id)) this.handler.handle(frame);
    else if (kind === Frame.cancel && reader.root(undefined) !== ABORT_ONLY) this.#drop(id, Frame.result, undefined);
    else this.#frames.set(Symbol(), new KeptMessage(Buffer.from(frame)));
  }

  addEnd(): void {
    this.#hasClosed = true;
  }

  /** Has the frames handled once the fetch has finished, including those that are added meanwhile. */
  async replayAfter(first: ValueFetch): Promise<void> {
    try {
      await this.#waitFor(first);
      for (const [key, kept] of this.#frames) {
        while (this.#frames.has(key)) {
          const fetch = this.handler.handle(kept.read());
          if (fetch) await this.#waitFor(fetch);
          else this.#remove(key);
        }
      }
    } finally {
      for (const key of this.#frames.keys()) this.#remove(key);
      this.handler.caughtUp(this.#hasClosed);
    }
  }

  #addCall(id: number, method: string, frame: Buffer): void {
    try {
      this.#frames.set(id, callMemory.keep(Buffer.from(frame), method));
    } catch (refusal) {
      this.handler.send(valueFrame(Frame.error, id, sendableThrown(refusal)));
    }
  }

  async #waitFor({ callId, finished }: ValueFetch): Promise<void> {
    await finished.catch((error: unknown) => this.#drop(callId, Frame.error, sendableThrown(error)));
  }

  /** Answers a call in place of its callee, unless the call has been dropped already. */
  #drop(id: number, kind: FrameKind, answer: unknown): void {
    if (!this.#frames.has(id)) return;
    this.#remove(id);
    this.handler.send(valueFrame(kind, id, answer));
  }

  #remove(key: number | symbol): void {
    this.#frames.get(key)?.release();
    this.#frames.delete(key);
  }
}

/** In the body of a call, the method follows the address and the key. */
function methodIn(body: ValueReader): string {
  body.name();
  body.name();
  return body.name();
}
