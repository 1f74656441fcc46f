import { setTimeout as sleep } from "node:timers/promises";

/** Asks until `probe` gives something truthy. The limit only turns a hang into a failure that says what was awaited. */
export async function until<T>(probe: () => T | Promise<T>, limitMs = 90_000) {
  const deadline = performance.now() + limitMs;
  for (;;) {
    let failure: unknown;
    try {
      const value = await probe();
      if (value) return value;
    } catch (error) {
      failure = error;
    }
    if (performance.now() > deadline) throw new Error(`Never came true: ${String(probe)}`, { cause: failure });
    await sleep(20);
  }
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
