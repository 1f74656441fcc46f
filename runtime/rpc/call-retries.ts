import { MAX_TIMER_MS } from "../base/clock";
import { userTimers } from "../base/user-timers";
import { clientClosed } from "../contracts/errors/errors";
import type { BackoffOptions, CallOptions } from "../contracts/options/types";
import { retryDelayMs } from "../contracts/retries/policy";
import type { ActorSettings } from "../contracts/routing";
import { type DelayableCall, submitInTurn } from "./call-order";
import { takeInterruptionMark } from "./interruption";

type RetrySettings = Pick<ActorSettings, "retryExceptions" | "maxTaskRetries" | "backoff">;

/** What it takes of a `Call` to retry it. */
interface RetriedCall extends DelayableCall {
  readonly method: string;
  readonly options: CallOptions | undefined;
  readonly isRepeatable: boolean;
  readonly route: DelayableCall["route"] & {
    readonly policy?: ActorSettings | undefined;
    readonly closing?: AbortSignal | undefined;
  };
  fail(error: unknown): void;
}

/** A call without a `backoff` is sent again at once, so that a crash costs its callers no more than the restart. */
const NO_BACKOFF: BackoffOptions = { initialS: 0 };

/** Applies the retry policy to one call. A call makes this when a try first fails, so other calls pay nothing for it. */
export class CallRetries {
  #failedTries = 0;
  /** Ends the present wait. */
  #endWait: (() => void) | undefined;

  constructor(private readonly call: RetriedCall) {
    call.whenSettled(() => this.#endWait?.());
  }

  /** For a call that was answered with an error. Gives the function that sends it again, or nothing if it is to fail. */
  afterError(error: unknown): (() => void) | undefined {
    const { call } = this;
    const wasInterrupted = takeInterruptionMark(error);
    if (!wasInterrupted && this.#setting("retryExceptions") !== true) return undefined;
    const delayMs = this.take(error);
    if (delayMs === undefined) return undefined;
    // The calls that one failure has interrupted keep their order, as they do after a crash.
    if (wasInterrupted && delayMs > 0) return () => submitInTurn(call, this.#wait(delayMs));
    return () => this.after(delayMs, () => call.route.submit(call));
  }

  /** Uses up one retry, and gives the wait before it. Gives nothing if there is to be no further try. */
  take(thrown?: unknown): number | undefined {
    if (!this.call.isRepeatable) return undefined;
    const retries = this.call.options?.retries ?? this.#setting("maxTaskRetries");
    const backoff = this.#setting("backoff") ?? NO_BACKOFF;
    this.#failedTries++;
    return retryDelayMs({ retries, backoff }, { attempts: this.#failedTries, thrown }, Math.random());
  }

  /** Calls `resend` after the wait, or at once if there is none. It is not called if the call settles first. */
  after(delayMs: number, resend: () => void): void {
    if (delayMs === 0) return resend();
    void this.#wait(delayMs).then(() => {
      if (!this.call.isSettled) resend();
    });
  }

  /** Uses up one retry, and gives a promise that its wait is over or that the call has settled. */
  takeAndWait(): Promise<void> | undefined {
    const delayMs = this.take();
    return delayMs === undefined ? undefined : this.#wait(delayMs);
  }

  #wait(delayMs: number): Promise<void> {
    const { closing } = this.call.route;
    if (delayMs === 0 || this.call.isSettled || closing?.aborted) return Promise.resolve();
    // Like a timeout, the wait follows a test's fake timers.
    const { setTimeout, clearTimeout } = userTimers();
    return new Promise((resolve) => {
      const timer = setTimeout(() => this.#endWait?.(), Math.min(delayMs, MAX_TIMER_MS));
      const failAsClosed = (): void => this.call.fail(clientClosed());
      closing?.addEventListener("abort", failAsClosed);
      this.#endWait = () => {
        clearTimeout(timer);
        closing?.removeEventListener("abort", failAsClosed);
        resolve();
      };
    });
  }

  /** The call's own option wins over its method's, which wins over the actor's. */
  #setting<Name extends keyof RetrySettings>(name: Name): RetrySettings[Name] {
    const { options, route, method } = this.call;
    const sources: (RetrySettings | undefined)[] = [options, route.policy?.methods?.[method], route.policy];
    return sources.find((source) => source?.[name] !== undefined)?.[name];
  }
}
