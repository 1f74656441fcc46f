import { defineHidden, messageOf } from "../../base/thrown";
import { attachParts, type Explanation, TroupeError, troupeErrorClass } from "./errors";

/** An error as JSON, for the control connection and the state file. Calls carry errors in full, as values. */
export interface WireError {
  readonly name: string;
  readonly message: string;
  readonly stack?: string | undefined;
  /** The error's own fields, such as `code`, as far as JSON can hold them. */
  readonly fields?: Record<string, unknown> | undefined;
  readonly cause?: WireError | undefined;
  /** The hidden fields of these names that a `TroupeError` may have. */
  readonly reason?: Explanation | undefined;
  readonly summary?: string | undefined;
}

const MAX_CAUSES = 8;

export function toWireError(error: unknown, depth = 0): WireError {
  if (!(error instanceof Error)) return { name: "Error", message: messageOf(error) };
  const hasCause = error.cause !== undefined && depth < MAX_CAUSES;
  return {
    name: error.name,
    message: error.message,
    stack: error.stack,
    fields: Object.fromEntries(Object.entries(error).filter(([key, value]) => key !== "cause" && fitsJson(value))),
    cause: hasCause ? toWireError(error.cause, depth + 1) : undefined,
    ...(error instanceof TroupeError && { reason: error.reason, summary: error.summary }),
  };
}

export function fromWireError(wire: WireError): Error {
  const error = blankError(wire.name, wire.name, wire.message, wire.stack);
  attachParts(error, wire);
  if (wire.cause) defineHidden(error, "cause", fromWireError(wire.cause));
  return Object.defineProperties(error, Object.getOwnPropertyDescriptors(wire.fields ?? {}));
}

const BUILT_IN: Record<string, { prototype: object }> = {
  AggregateError,
  EvalError,
  RangeError,
  ReferenceError,
  SyntaxError,
  TypeError,
  URIError,
};

/** The name of the nearest class of `error` that another process has too: a built-in class, or one of Troupe's. */
export function sharedClassOf(error: Error): string {
  if (troupeErrorClass(error.name) && Symbol.for("troupe.error") in error) return error.name;
  const found = Object.entries(BUILT_IN).find(([, { prototype }]) =>
    Object.prototype.isPrototypeOf.call(prototype, error),
  );
  return found?.[0] ?? "Error";
}

/** Makes a real error of a shared class, without running that class's constructor. */
export function blankError(className: string, name: string, message: string, stack: string | undefined): Error {
  const error = new Error(message);
  const Class = troupeErrorClass(className) ?? (Object.hasOwn(BUILT_IN, className) ? BUILT_IN[className] : undefined);
  if (Class) Object.setPrototypeOf(error, Class.prototype);
  if (error.name !== name) defineHidden(error, "name", name);
  error.stack = stack ?? `${name}: ${message}`;
  return error;
}

function fitsJson(value: unknown): boolean {
  try {
    return (JSON.stringify(value) as string | undefined) !== undefined;
  } catch {
    return false;
  }
}
