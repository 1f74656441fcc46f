import { type Clock, systemClock } from "../base/clock";
import { deferred, settlesWithin } from "../base/deferred";
import { diedOfStopSignal, STOP_SIGNALS } from "../contracts/jobs/stop-signals";
import type { ProcessExit } from "./workers/child";

/** When the machine shuts down, the runtime gets its signal no later than this after a worker does. */
const GRACE_MS = 500;
/** One Ctrl+C arrives twice within this time if a parent such as npm passes it on as well. */
const ECHO_MS = 100;

/**
 * A log-out or a shutdown signals the runtime and all of its workers at once, in any order. A worker that dies of that has
 * not crashed. So the news of its exit is held back until the runtime has told its actors to stop, and they then come back
 * at the next start as they do after any stop.
 */
export class Shutdown {
  readonly #signalled = deferred<string>();
  readonly #released = deferred();
  readonly #insisted = deferred<NodeJS.Signals>();
  #signalledAtMs: number | undefined;

  constructor(private readonly clock: Clock = systemClock) {}

  /** Resolves with the name of the first signal that tells the runtime to stop. */
  get signalled(): Promise<string> {
    return this.#signalled.promise;
  }

  /** Resolves with the name of a second signal, which tells the runtime not to wait for the work under way. */
  get insisted(): Promise<NodeJS.Signals> {
    return this.#insisted.promise;
  }

  /** From now on, these signals no longer end the process by themselves. */
  catchSignals(): void {
    for (const signal of STOP_SIGNALS) process.on(signal, () => this.receive(signal));
  }

  receive(signal: NodeJS.Signals): void {
    const nowMs = this.clock.monotonicMs();
    this.#signalledAtMs ??= nowMs;
    this.#signalled.resolve(signal);
    // A terminal that closes during a stop asks for no hurry.
    if (nowMs - this.#signalledAtMs > ECHO_MS && signal !== "SIGHUP") this.#insisted.resolve(signal);
  }

  /** For a worker that has got a signal: whether the runtime has got one too, or does so in a moment. */
  isSignalledSoon(): Promise<boolean> {
    return settlesWithin(this.signalled, GRACE_MS, this.clock);
  }

  /**
   * Resolves when the worker's exit may be reported, with whether the shutdown has caused it. `expected` resolves when the
   * runtime ends this worker on purpose, and so waits for its exit.
   */
  async holdBack({ code, signal }: ProcessExit, expected = this.#released.promise): Promise<boolean> {
    // The runtime itself ends workers with SIGKILL, and waits for them.
    if (signal === "SIGKILL") return false;
    const wasSignalled = diedOfStopSignal({ status: code, signal });
    if (wasSignalled) await this.isSignalledSoon();
    if (this.#signalledAtMs === undefined) return false;
    await Promise.race([this.#released.promise, expected]);
    return wasSignalled;
  }

  /** The runtime calls this once every actor has been told to stop. */
  release(): void {
    this.#released.resolve();
  }
}
