/**
 * What a call carries besides its arguments. The caller's side is `Call.context`, which the hooks in `hooks.ts` fill
 * in. On the callee's side, the `IncomingCall` is the context, and user code reaches it through the current `Run`.
 */
export interface CallContext {
  /** Aborts when nobody waits for the answer any more. */
  readonly signal?: AbortSignal | undefined;
  /** Absent on most calls. */
  readonly headers?: CallHeaders | undefined;
}

/**
 * Small values that travel in a call's frame. Caller and callee may be of different releases, so a header keeps its
 * name for good, and a callee ignores the headers that it does not know.
 */
export interface CallHeaders {
  /** The concurrency group that the caller asks for. */
  readonly group?: string | undefined;
  /** The caller's process id, on a call from a worker to a family. */
  readonly pid?: number;
  /** The id of the call's `leasePeriod`. A `goodbye` frame with this id follows when that period ends. */
  readonly instance?: number;
  /** Set if a pool worker is to run the call beside others that have this header. */
  readonly overlaps?: boolean;
  /** Set if a pool worker is to say when it is `ready` to run the call, and to wait for its turn. */
  readonly awaitsTurn?: boolean;
  /** Set if a pipeline's task is to say when it is `retrying`. */
  readonly hearsOfWaits?: boolean;
}

/**
 * What a pool worker tells its caller about a call that it has not answered yet.
 * - `ready`: the code is loaded, and the call waits for its turn.
 * - `underWay`: the call has been running for as long as its turn asked.
 * - `retrying` and `working`: a pipeline's task begins and ends a wait before a retry.
 */
export type CallNote = "ready" | "underWay" | "retrying" | "working";
