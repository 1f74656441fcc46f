import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { settlesWithin } from "../../runtime/base/deferred";
import { until } from "../support/wait";

/** Whether the error says that a fault came in between. */
function isHonest({ code, message }: any) {
  if (/^(LOAD_FAILED|RELOAD_FAILED|DEPLOY_FAILED|DEPLOYMENT_UNAVAILABLE|ACTOR_DIED|SUBMISSION_FAILED)$/.test(code)) {
    return /SIG(KILL|TERM|HUP)|runtime|^Replica|no space left/.test(message);
  }
  return /^(ACTOR_UNAVAILABLE|WORKER_DIED|RUNTIME_UNAVAILABLE|RUNTIME_STOPPED|STORAGE_FAILED|HTTP_FAILED)$/.test(code);
}

/** Something that a workload does, over and over or now and then. This counts how it ends, and keeps what went wrong. */
export class Step {
  readonly outcomes: Record<string, number> = { succeeded: 0 };
  #running: Promise<void> | undefined;
  #isStopped = false;
  #broken: Error | undefined;
  #lastError: unknown;

  constructor(
    readonly name: string,
    private readonly action: () => Promise<unknown>,
  ) {}

  repeat() {
    this.#running = (async () => {
      for (; !this.#isStopped; await sleep(25)) await this.#run();
    })();
    return this;
  }

  /** Starts the action, and does not wait for it. Returns false if its last run is still under way. */
  start() {
    if (this.#running) return false;
    this.#running = this.#run().finally(() => (this.#running = undefined));
    return true;
  }

  /** For a step that repeats. */
  async nextSuccess() {
    // The step under way may have begun before the last fault.
    const wanted = this.outcomes.succeeded! + 2;
    await until(() => this.#isStopped || this.outcomes.succeeded! >= wanted, 60_000).catch(() => {
      throw new Error(`"${this.name}" hangs, or keeps failing.`, { cause: this.#lastError });
    });
  }

  /** For a step that does not repeat. */
  async finished() {
    await within(this.#running, `"${this.name}"`);
  }

  throwIfBroken() {
    if (this.#broken) throw this.#broken;
  }

  async stop() {
    this.#isStopped = true;
    await this.finished();
    this.throwIfBroken();
  }

  async #run() {
    const outcome = await this.action().then(
      () => "succeeded",
      (error) => (this.#lastError = error).code,
    );
    this.outcomes[outcome] = (this.outcomes[outcome] ?? 0) + 1;
    if (outcome === "succeeded" || isHonest(this.#lastError)) return;
    this.#broken = new Error(`"${this.name}" went wrong.`, { cause: this.#lastError });
    this.#isStopped = true;
  }
}

export async function within(promise: Promise<unknown> | undefined, what: string) {
  if (promise && !(await settlesWithin(promise, 60_000))) assert.fail(`${what} hangs.`);
  await promise;
}
