import { setTimeout as sleep } from "node:timers/promises";

const LIMIT_MS = 90_000;
const POLL_MS = { least: 20, most: 250 };

/**
 * Asks until `probe` gives something truthy, and fails at once if it throws. The limit only turns a hang into a failure
 * that says what was awaited.
 */
export async function until<T>(probe: () => T | Promise<T>, limitMs = LIMIT_MS) {
  return poll(probe, limitMs, () => neverCameTrue(probe));
}

/**
 * Like `until`, for a probe that is expected to throw for a while, such as a request during a restart. An exception
 * counts as "not yet", and the last one becomes the cause of the failure.
 */
export async function untilTolerant<T>(probe: () => T | Promise<T>, limitMs = LIMIT_MS) {
  let cause: unknown;
  const attempt = async () => {
    try {
      return await probe();
    } catch (error) {
      cause = error;
      return undefined;
    }
  };
  return poll(attempt, limitMs, () => neverCameTrue(probe, { cause }));
}

async function poll<T>(probe: () => T | Promise<T>, limitMs: number, failure: () => Error) {
  const deadline = performance.now() + limitMs;
  for (;;) {
    const askedMs = performance.now();
    const value = await probe();
    if (value) return value as Exclude<NonNullable<T>, false>;
    if (performance.now() > deadline) throw failure();
    // A probe that starts a process would otherwise take a whole core from what it waits for.
    await sleep(Math.min(POLL_MS.most, POLL_MS.least + performance.now() - askedMs));
  }
}

function neverCameTrue(probe: () => unknown, options?: ErrorOptions) {
  return new Error(`Never came true: ${String(probe)}`, options);
}

/** The error with which a promise rejects. It is a failure if it resolves. */
export async function failureOf(promise: PromiseLike<unknown>): Promise<any> {
  let value: unknown;
  try {
    value = await promise;
  } catch (error) {
    return error;
  }
  throw new Error(`Expected a rejection, but got ${JSON.stringify(value)}`);
}
