import type { SharedValue } from "./values/shared-value";

declare const HANDLE: unique symbol;

/* eslint-disable @typescript-eslint/no-explicit-any -- Only `any` matches every parameter list and stands for "unknown to the compiler". */
export type AnyFunction = (...args: any[]) => any;
export type AnyClass = new (...args: any[]) => any;

/** The methods of a target that was named by a plain string, and so cannot be checked. */
export type Untyped = Record<string, (...args: any[]) => any>;
/* eslint-enable @typescript-eslint/no-explicit-any */

/** A stand-in for an instance of `T` in another process. It holds `T`'s methods, each of which returns a promise. */
export type Handle<T = Untyped> = { readonly [HANDLE]: T } & {
  readonly [K in keyof T as T[K] extends AnyFunction ? Exclude<K, NotOnHandles> : never]: T[K] extends AnyFunction
    ? Remote<T[K]>
    : never;
};

type NotOnHandles = symbol | "then" | "onStart" | "onStop" | "onAlarm";

/**
 * `F` as it looks from another process. An argument may be a promise, which is awaited first, or a shared value.
 *
 * `Side` is never given. It lets callers pass shared values, while someone who writes such a function, as for a fake
 * handle, need not expect any: that code sees the parameter's constraint, and a call sees its default.
 */
// eslint-disable-next-line @typescript-eslint/no-explicit-any -- Only `any` takes both branches of a conditional type.
export type Remote<F extends AnyFunction> = <Side extends "callee" = any>(
  ...args: Awaitable<Parameters<F>, Side>
) => Answer<ReturnType<F>>;

// The unions here and in `PassableArgs` are spelt out, so that a type error shows `number` and not `Passable<number>`.
type Awaitable<Args, Side> = {
  [K in keyof Args]: Side extends "callee"
    ? Args[K] | Promise<Args[K]>
    : Args[K] | SharedValue<Args[K]> | WithSharedParts<Args[K]> | Promise<SharedValue<Args[K]>>;
};

/** What may be passed for a parameter of type `T`: a `T`, in which a `SharedValue` may stand for any part or for the whole. */
export type Passable<T> = T | SharedValue<T> | WithSharedParts<T>;

export type PassableArgs<Args> = { [K in keyof Args]: Args[K] | SharedValue<Args[K]> | WithSharedParts<Args[K]> };

type WithSharedParts<T> = T extends Intact | AnyFunction
  ? never
  : T extends ReadonlyMap<infer K, infer V>
    ? Map<K, Passable<V>>
    : T extends readonly unknown[]
      ? number extends T["length"]
        ? Passable<T[number]>[]
        : PassableArgs<T>
      : T extends object
        ? PassableArgs<T>
        : never;

/**
 * What a call returns, for a function that returns `R`. A function that returns an async iterable streams. If `R` is
 * `any`, which `0 extends 1 & R` tests for, the answer can be both awaited and iterated.
 */
type Answer<R> = 0 extends 1 & R
  ? Promise<R> & AsyncIterable<R>
  : [Awaited<R>] extends [never]
    ? Promise<never>
    : [Awaited<R>] extends [AsyncIterable<infer Item>]
      ? AsyncIterable<Received<Item>>
      : Promise<Received<Awaited<R>>>;

/** The values that keep their type when they are sent. */
type Intact =
  | string
  | number
  | bigint
  | boolean
  | null
  | undefined
  | Date
  | RegExp
  | Error
  | URL
  | URLSearchParams
  | ArrayBuffer
  | ArrayBufferView
  | SharedValue
  | { readonly [HANDLE]: unknown };

/** What arrives when a `T` is sent: class instances become plain data, without their methods. */
export type Received<T> = unknown extends T
  ? T
  : // eslint-disable-next-line @typescript-eslint/no-invalid-void-type -- A method that returns nothing still does.
    T extends Intact | void
    ? T
    : T extends ReadonlyMap<infer K, infer V>
      ? Map<Received<K>, Received<V>>
      : T extends ReadonlySet<infer V>
        ? Set<Received<V>>
        : T extends readonly unknown[]
          ? { [K in keyof T]: Received<T[K]> }
          : { [K in keyof T as T[K] extends AnyFunction ? (0 extends 1 & T[K] ? K : never) : K]: Received<T[K]> };

/** The `args` option, which is needed exactly when the constructor needs arguments. */
export type ConstructorArgs<C> = C extends new (...args: infer A) => unknown
  ? [] extends A
    ? { /** The constructor's arguments. */ args?: PassableArgs<A> }
    : { /** The constructor's arguments. */ args: PassableArgs<A> }
  : { args?: never };

/** Makes the options parameter optional when everything in it is. */
export type OptionsParameter<Options> = Partial<Options> extends Options ? [options?: Options] : [options: Options];
