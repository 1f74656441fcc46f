import { ignore } from "../base/deferred";
import { troupeError } from "../contracts/errors/errors";
import type { CallOptions } from "../contracts/options/types";
import { FAMILY_ADDRESS } from "../contracts/system-methods";
import { HANDLE_REF } from "../contracts/values/handle-ref";
import { decodeValue } from "../contracts/values/value-reader";
import { encodeValue } from "../contracts/values/value-writer";
import { Call, type Route } from "./call";
import { type Callee, callFrame } from "./frames";
import { isSupervised } from "./process-role";
import { currentRun, WatchedPromise } from "./run";

/** Whom to call and how. A handle makes one, and uses it for all of its calls. */
export interface Invocation extends Callee {
  readonly route: Route;
  readonly options?: CallOptions | undefined;
  /** Sees each call before it is submitted, and may refuse it by throwing. */
  readonly admit?: ((call: Call) => void) | undefined;
}

export function invocationOf(route: Route, key = "", options?: CallOptions, admit?: Invocation["admit"]): Invocation {
  const group = options?.group;
  const mayBeSibling = route.address === FAMILY_ADDRESS && isSupervised();
  const extras = mayBeSibling ? { group, pid: process.pid } : group === undefined ? undefined : { group };
  return { route, address: route.address, key, extras, options, admit };
}

/**
 * Calls a method. The arguments are copied before this returns, except for promises, which are awaited. If the method
 * streams, the promise resolves with an async iterator; it can also be iterated as it is.
 */
export function invoke(invocation: Invocation, method: string, args: readonly unknown[]): Promise<unknown> {
  const run = currentRun();
  let call!: Call;
  const start = (resolve: (value: unknown) => void, reject: (error: unknown) => void): void => {
    call = new Call(invocation.route, invocation.key, method, invocation.options, resolve, reject);
    try {
      submit(call, invocation, args);
    } catch (error) {
      call.fail(error);
    }
  };
  const promise: Promise<unknown> & Partial<AsyncIterable<unknown>> = run?.isActive
    ? new WatchedPromise(start).watch(() => run.waitFor(call))
    : new Promise(start);
  promise[Symbol.asyncIterator] = iterateAnswer;
  return promise;
}

function submit(call: Call, invocation: Invocation, args: readonly unknown[]): void {
  const { route, key, options, admit } = invocation;
  if (options) limit(call, options);
  admit?.(call);
  const hasPromise = args.some(isPromise);
  if (!hasPromise) call.frame = callFrame(call.id, invocation, call.method, args);
  const before = route.turns?.size ? route.turns.get(key) : undefined;
  if (!hasPromise && !before) return route.submit(call);

  const ready = hasPromise && withArguments(call, invocation, args);
  // A call that fails or is cancelled while it waits for an argument no longer holds up those behind it.
  const settled = new Promise<void>((resolve) => call.whenSettled(resolve));
  const turn = Promise.all([before, Promise.race([ready, settled])]).then(() => {
    if (route.turns?.get(key) === turn) route.turns.delete(key);
    if (!call.isSettled) route.submit(call);
  });
  route.turns?.set(key, turn);
}

/** Makes the call's frame once its promises have resolved. The other arguments are copied now all the same. */
function withArguments(call: Call, invocation: Invocation, args: readonly unknown[]): Promise<void> {
  const others = encodeValue(
    args.map((arg) => (isPromise(arg) ? undefined : arg)),
    "args",
  );
  const copies = decodeValue(others, (ref) => Object.create({ [HANDLE_REF]: ref })) as unknown[];
  return Promise.all(args.map((arg, index) => (isPromise(arg) ? arg : copies[index])))
    .then((values) => void (call.frame = callFrame(call.id, invocation, call.method, values)))
    .catch((error: unknown) => call.fail(error));
}

function isPromise(value: unknown): boolean {
  return value instanceof Promise;
}

/** One listener serves all the calls of a signal, since adding listeners takes time in proportion to their number. */
const callsOfSignal = new WeakMap<AbortSignal, Set<Call>>();

function limit(call: Call, { signal, timeoutS }: CallOptions): void {
  if (signal) {
    signal.throwIfAborted();
    const calls = callsOfSignal.get(signal) ?? new Set();
    if (!callsOfSignal.has(signal)) {
      callsOfSignal.set(signal, calls);
      signal.addEventListener("abort", () => calls.forEach((each) => each.cancel(signal.reason)), { once: true });
    }
    calls.add(call);
    call.whenSettled(() => calls.delete(call));
  }
  if (timeoutS !== undefined) {
    const message = `${call.method}() did not finish within ${timeoutS} s. It may still be running.`;
    const start = (): void => {
      call.onSent = undefined;
      const timer = setTimeout(() => call.cancel(troupeError("CALL_TIMEOUT", message)), timeoutS * 1000);
      call.whenSettled(() => clearTimeout(timer));
    };
    if (call.route.timesFromSending) call.onSent = start;
    else start();
  }
}

function iterateAnswer(this: Promise<unknown>): AsyncIterator<unknown> {
  const opened = this.then((answer) => {
    const iterable = answer as Partial<AsyncIterable<unknown> & Iterable<unknown>> | undefined;
    const iterator = iterable?.[Symbol.asyncIterator]?.() ?? iterable?.[Symbol.iterator]?.();
    if (!iterator) {
      throw new TypeError("The method returned one value, not a stream. Await it, or make it an async generator.");
    }
    return iterator;
  });
  opened.catch(ignore);
  return {
    next: async () => (await opened).next(),
    return: async (value: unknown) => (await (await opened).return?.(value)) ?? { done: true, value },
  };
}
