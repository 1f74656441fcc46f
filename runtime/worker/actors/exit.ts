/** What `exitActor()` throws, to unwind the code that called it. */
export class Exit extends Error {}

/** Throws an `Exit`. One that is thrown in a timer's callback has nobody to catch it, and must not count as a crash. */
export function unwindForExit(): never {
  if (!process.listeners("uncaughtException").includes(rethrowUnlessExit)) {
    process.on("uncaughtException", rethrowUnlessExit);
  }
  throw new Exit("exitActor() ends the method by throwing this. There is no need to catch it.");
}

/** Any other error still ends the process, unless user code has a listener of its own. */
function rethrowUnlessExit(error: Error): void {
  if (!(error instanceof Exit) && process.listenerCount("uncaughtException") === 1) throw error;
}
