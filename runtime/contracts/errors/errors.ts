import { isDiskFull } from "../../base/system-errors";
import { defineHidden, messageOf } from "../../base/thrown";
import type { ConfigEntry } from "../config-entry";
import type { ErrorCode } from "./codes";

export type { ErrorCode };

/** A place in the user's source. Lines and columns count from 1. */
export interface SourceLocation {
  readonly file: string;
  readonly line: number;
  readonly column: number;
}

export interface ErrorDetails {
  readonly cause?: unknown;
  readonly location?: SourceLocation | undefined;
  /** @internal */
  readonly entry?: ConfigEntry | undefined;
  /** @internal */
  readonly reason?: Explanation | undefined;
  /** @internal */
  readonly summary?: string | undefined;
}

const BRAND = Symbol.for("troupe.error");

/** The base of Troupe's own errors. `instanceof` compares codes, so it holds across bundles and processes. */
export class TroupeError extends Error {
  /** @internal The codes that count as an instance of this class; all of them if absent. */
  static readonly codes: readonly ErrorCode[] | undefined;

  static override [Symbol.hasInstance](value: unknown): boolean {
    if (typeof value !== "object" || value === null || !(BRAND in value)) return false;
    return this.codes?.includes((value as unknown as TroupeError).code) ?? true;
  }

  readonly code: ErrorCode;
  /** Where in the user's source the cause lies, if that is known. */
  declare readonly location?: SourceLocation;
  /** @internal The entry of `troupe.json` over which a deploy of that file has failed. */
  declare readonly entry?: ConfigEntry;
  /**
   * @internal What went wrong, without the words on what it happened to, for a caller that builds a sentence of its
   * own. The message `Actor "a" is dead: it was killed.` has the reason `it was killed.`
   */
  declare readonly reason?: Explanation;
  /** @internal Set where the message ends with lines from a log: the message without those lines. */
  declare readonly summary?: string;

  constructor(code: ErrorCode, message: string, details: ErrorDetails = {}) {
    super(message, "cause" in details ? { cause: details.cause } : undefined);
    this.code = code;
    if (details.location) this.location = details.location;
    if (details.entry) this.entry = details.entry;
    attachParts(this, details);
  }
}

/** @internal The parts of a message are hidden, so that printing an error does not show its text three times. */
export function attachParts(error: Error, { reason, summary }: Pick<ErrorDetails, "reason" | "summary">): void {
  if (reason !== undefined) defineHidden(error, "reason", reason);
  if (summary !== undefined) defineHidden(error, "summary", summary);
}

/** A live actor already holds the name. */
export class ActorAlreadyExistsError extends TroupeError {
  /** @internal */
  static override readonly codes = ["ACTOR_ALREADY_EXISTS"] as const;
}

/** No actor is known under the name. */
export class ActorNotFoundError extends TroupeError {
  /** @internal */
  static override readonly codes = ["ACTOR_NOT_FOUND"] as const;
}

/** The actor is gone for good. If its constructor threw, `cause` is that error. */
export class ActorDiedError extends TroupeError {
  /** @internal */
  static override readonly codes = ["ACTOR_DIED"] as const;
}

/** A crash interrupted the call, which may or may not have run. The handle goes on working. */
export class ActorUnavailableError extends TroupeError {
  /** @internal */
  static override readonly codes = ["ACTOR_UNAVAILABLE"] as const;
}

/** The handle already has `maxPendingCalls` unfinished calls, or the actor's queue is full. */
export class PendingCallsLimitExceeded extends TroupeError {
  /** @internal */
  static override readonly codes = ["PENDING_CALLS_LIMIT"] as const;
}

/** The call could never start, because the calls before it wait for it. The message shows the cycle. */
export class CallCycleError extends TroupeError {
  /** @internal */
  static override readonly codes = ["CALL_CYCLE"] as const;
}

/** The call had no answer within its `timeoutS`. It may still be running. */
export class CallTimeoutError extends TroupeError {
  /** @internal */
  static override readonly codes = ["CALL_TIMEOUT"] as const;
}

/** A pool worker ended while it had the call, which may or may not have run. */
export class WorkerDiedError extends TroupeError {
  /** @internal */
  static override readonly codes = ["WORKER_DIED"] as const;
}

/** The deployment has no replica and has given up starting one. */
export class DeploymentUnavailableError extends TroupeError {
  /** @internal */
  static override readonly codes = ["DEPLOYMENT_UNAVAILABLE"] as const;
}

/** Too many requests are already waiting for a replica. */
export class BackPressureError extends TroupeError {
  /** @internal */
  static override readonly codes = ["BACK_PRESSURE"] as const;
}

/** The job ended without returning: it was cancelled, it crashed, or (see `FailedJobError`) it threw. */
export class UncompletedJobError extends TroupeError {
  /** @internal */
  static override readonly codes: readonly ErrorCode[] = ["JOB_UNCOMPLETED", "JOB_FAILED"];
}

/** The job's function threw, and `cause` is that error with its stack; or it timed out and was not run again. */
export class FailedJobError extends UncompletedJobError {
  /** @internal */
  static override readonly codes = ["JOB_FAILED"] as const;
}

/** The job could not be started. */
export class FailedSubmissionError extends TroupeError {
  /** @internal */
  static override readonly codes = ["SUBMISSION_FAILED"] as const;
}

// A subclass comes before its base, since the first class that lists a code is the one that is made for it.
const CLASSES: Record<string, typeof TroupeError> = {
  ActorAlreadyExistsError,
  ActorNotFoundError,
  ActorDiedError,
  ActorUnavailableError,
  PendingCallsLimitExceeded,
  CallCycleError,
  CallTimeoutError,
  WorkerDiedError,
  DeploymentUnavailableError,
  BackPressureError,
  FailedJobError,
  UncompletedJobError,
  FailedSubmissionError,
  TroupeError,
};

for (const [name, { prototype }] of Object.entries(CLASSES)) {
  Object.defineProperty(prototype, "name", { value: name, writable: true, configurable: true });
}
Object.defineProperty(TroupeError.prototype, BRAND, { value: true });

/** Makes the error of the class that belongs to `code`. */
export function troupeError(code: ErrorCode, message: string, details?: ErrorDetails): TroupeError {
  const Class = Object.values(CLASSES).find(({ codes }) => codes?.includes(code)) ?? TroupeError;
  const error = new Class(code, message, details);
  Error.captureStackTrace(error, troupeError);
  return error;
}

/** The error to report if `cause` says that the disk is full. For any other failure it gives `undefined`. */
export function diskFull(cause: unknown): TroupeError | undefined {
  if (cause instanceof TroupeError || !isDiskFull(cause)) return undefined;
  const message = `Troupe could not write to its state folder: ${messageOf(cause)}. Nothing was changed; make room on the disk and try again.`;
  return troupeError("STORAGE_FAILED", message, { cause });
}

/** Troupe's error class of this name, if there is one. */
export function troupeErrorClass(name: string): typeof TroupeError | undefined {
  return Object.hasOwn(CLASSES, name) ? CLASSES[name] : undefined;
}

/** Whether `error` is one of Troupe's, with one of these codes. */
export function hasCode(error: unknown, ...codes: ErrorCode[]): boolean {
  return error instanceof TroupeError && codes.includes(error.code);
}

export function runtimeStopped(): Error {
  return troupeError("RUNTIME_STOPPED", "The Troupe runtime was stopped. The next request starts it again.");
}

export function clientClosed(): Error {
  return troupeError("CLOSED", "This connection to Troupe has been closed. Call connect() for a new one.");
}

/**
 * @internal Text for a user, which may quote the end of a worker's log. Wherever those log lines do not belong, as in a row of a
 * table or an HTTP response, show `summary ?? message`.
 */
export interface Explanation {
  readonly message: string;
  /** Set only if `message` quotes a log: the part of `message` that comes before the quotation. */
  readonly summary?: string | undefined;
}
