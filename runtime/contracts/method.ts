import * as z from "zod/mini";

/** A request that clients send to the runtime over the control connection. */
export interface ControlMethod<Params extends z.ZodMiniType = z.ZodMiniType, Result = unknown> {
  /** The runtime checks each request against this. */
  readonly params: Params;
  readonly result: ResultType<Result>;
  /**
   * Whether a client sends the request again when the runtime crashed before it answered. The first request may have
   * been carried out, so say `true` only if carrying it out twice is harmless.
   */
  readonly idempotent: boolean;
}

/**
 * Declares a control method.
 *
 * @example
 * "batchers.get": method({ params: byName, result: returns<ActorIdentity>(), idempotent: true })
 */
export function method<Params extends z.ZodMiniType, Result>(
  declaration: ControlMethod<Params, Result>,
): ControlMethod<Params, Result> {
  return declaration;
}

/** Names the type of a method's result. Clients trust their runtime, so a result has no schema. */
export function returns<Result>(): ResultType<Result> {
  return {};
}

interface ResultType<Result> {
  readonly type?: Result;
}

export const nothing = returns<null>();
export const noParams = z.object({});
