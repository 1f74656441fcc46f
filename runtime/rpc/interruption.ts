// A member of a family can fail while its process lives on. Its calls are then answered with an error, and not lost, but
// `maxTaskRetries` applies to them as it does after a crash. The mark is a field, which a caller of any release can decode.

const MARK = "isInterruption";

export function markAsInterruption(error: Error): Error {
  return Object.assign(error, { [MARK]: true });
}

/** Takes the mark off, so that a method which lets the error through does not seem to be interrupted itself. */
export function takeInterruptionMark(error: unknown): boolean {
  return error instanceof Error && MARK in error && Reflect.deleteProperty(error, MARK);
}
