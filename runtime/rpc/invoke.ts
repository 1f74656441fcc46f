import { ignore } from "../base/deferred";
import type { CallOptions } from "../contracts/options/types";
import { HANDLE_REF } from "../contracts/values/handle-ref";
import { CALL_LIMIT } from "../contracts/values/size-limits";
import { decodeValue } from "../contracts/values/value-reader";
import { ValueWriter } from "../contracts/values/value-writer";
import { Call, type Route } from "./call";
import { submitInTurn } from "./call-order";
import { onOutgoingCall, type OutgoingHook, promiseTiedToRun } from "./hooks";
import type { Lifetime } from "./lifetime";

/** Whom to call and how. A handle makes one invocation, and uses it for all of its calls. */
export interface Invocation {
  readonly route: Route;
  /** Which member of a family, or which function of a pool; otherwise empty. */
  readonly key: string;
  readonly options?: CallOptions | undefined;
  /** Runs after the hooks that all calls share. */
  readonly admit?: OutgoingHook | undefined;
}

export function invocationOf(route: Route, key = "", options?: CallOptions, admit?: OutgoingHook): Invocation {
  return { route, key, options, admit };
}

/**
 * Calls a method. Every call begins here, whether a handle, a parallel function or the HTTP front door makes it: the
 * hooks run, the arguments are encoded into a frame, and the call goes to its route.
 *
 * The arguments are copied before this returns, except for promises, which are awaited. If the method streams, the
 * promise resolves with an async iterator. The promise can also be iterated without being awaited first.
 */
export function invoke(invocation: Invocation, method: string, args: readonly unknown[]): Promise<unknown> {
  const call = new Call(invocation.route, invocation.key, method, invocation.options);
  const promise: Promise<unknown> & Partial<AsyncIterable<unknown>> = promiseTiedToRun(call);
  promise[Symbol.asyncIterator] = iterateAnswer;
  try {
    if (call.lifetime?.hasEnded) {
      refuse(call, call.lifetime);
    } else {
      onOutgoingCall(call, invocation.admit);
      submit(call, args);
    }
  } catch (error) {
    call.fail(error);
  }
  return promise;
}

function refuse(call: Call, ended: Lifetime): void {
  ended.refuse().catch((error: unknown) => call.fail(error));
}

function submit(call: Call, args: readonly unknown[]): void {
  if (args.some(isPromise)) return submitInTurn(call, encodeOnceResolved(call, args));
  call.encode(args);
  // A getter among the arguments may have aborted the call's signal.
  if (call.isSettled) return;
  const { route, key } = call;
  if (route.delayedCalls?.size && route.delayedCalls.has(key)) submitInTurn(call);
  else route.submit(call);
}

/** Encodes the call once the promises among its arguments have resolved. The other arguments are copied at once. */
function encodeOnceResolved(call: Call, args: readonly unknown[]): Promise<void> {
  const plainArgs = args.map((arg) => (isPromise(arg) ? undefined : arg));
  const writer = ValueWriter.borrow(CALL_LIMIT);
  // The call holds its shared values from now on, as it would if it had no promise to wait for.
  writer.root(plainArgs, "args", call);
  // Until the call has a frame, these bytes take its place, and so count towards the bound on the memory of calls.
  call.keep(writer.release());
  return Promise.all(args.map((arg) => (isPromise(arg) ? arg : undefined)))
    .then((resolved) => encodeWithResolved(call, resolved))
    .catch((error: unknown) => call.fail(error));
}

/** `resolved` has the values of the promises, and `undefined` in the places of the other arguments. */
function encodeWithResolved(call: Call, resolved: readonly unknown[]): void {
  if (call.isSettled) return;
  // The copies are only encoded again, so a copied handle needs nothing but its reference.
  const copies = decodeValue(call.kept.read(), (ref) => Object.create({ [HANDLE_REF]: ref })) as unknown[];
  call.encode(resolved.map((value, index) => (value === undefined ? copies[index] : value)));
}

function isPromise(value: unknown): boolean {
  return value instanceof Promise;
}

/** Lets `for await` take the promise of a call as it is. */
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
    return: async (value: unknown) => {
      const iterator = await opened;
      return (await iterator.return?.(value)) ?? { done: true, value };
    },
  };
}
