import { defineHidden } from "../../base/thrown";

/** Marks the error of a run that `onError: "skip"` would have let go on. The mark is hidden when the error is printed. */
export function markSkippable<Failure extends Error>(error: Failure): Failure {
  defineHidden(error, "isSkippable", true);
  return error;
}

/** Whether the run that failed with this error would have gone on with `onError: "skip"`. */
export function isSkippable(error: unknown): boolean {
  return error instanceof Error && "isSkippable" in error && error.isSkippable === true;
}
