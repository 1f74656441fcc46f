import { excuseUncaught } from "./uncaught";

/** What `exitActor()` throws, to unwind the code that called it. */
export class Exit extends Error {}

/** Throws an `Exit`. One that is thrown in a timer's callback has nobody to catch it, and must not count as a crash. */
export function unwindForExit(): never {
  excuseUncaught(isExit);
  throw new Exit("exitActor() ends the method by throwing this. There is no need to catch it.");
}

export function isExit(error: unknown): boolean {
  return error instanceof Exit;
}
