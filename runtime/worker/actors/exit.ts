import { IncomingCall } from "../../rpc/incoming-call";
import { currentRun } from "../../rpc/run";
import type { Mailbox } from "./mailbox";
import { excuseUncaught } from "./uncaught";

/** What `exitActor()` throws, to unwind the code that called it. */
export class Exit extends Error {}

/** An instance's wish to exit. It pauses the mailbox, and calls `onExit` once the calls in progress have finished. */
export class ExitRequest {
  /** The calls that ended in `exitActor()`. They are answered when the actor is gone. */
  readonly calls: IncomingCall[] = [];

  constructor(
    private readonly mailbox: Mailbox,
    private onExit: (() => void) | undefined,
  ) {
    mailbox.pause();
    // The calling method counts as running only once it has returned its promise, so the check waits for that.
    if (onExit) setImmediate(() => this.#exitWhenIdle());
  }

  addCurrentCall(): void {
    const call = currentRun()?.source;
    if (call instanceof IncomingCall && !call.isAnswered) this.calls.push(call);
  }

  #exitWhenIdle(): void {
    // If a stop already waits for the mailbox, the instance is ending anyway.
    if (this.mailbox.isRunning) this.mailbox.onIdle ??= () => this.#exitOnce();
    else this.#exitOnce();
  }

  #exitOnce(): void {
    const { onExit } = this;
    this.onExit = undefined;
    onExit?.();
  }
}

/** Throws an `Exit`. One that is thrown in a timer's callback has nobody to catch it, and must not count as a crash. */
export function unwindForExit(): never {
  excuseUncaught(isExit);
  throw new Exit("exitActor() ends the method by throwing this. There is no need to catch it.");
}

export function isExit(error: unknown): boolean {
  return error instanceof Exit;
}
