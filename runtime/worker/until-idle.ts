/**
 * Resolves when the event loop has run dry, as it does when a program has ended. `hold` says whether Troupe's own handles
 * keep the process alive, which they do not during this wait. An abort ends the wait, and leaves the promise pending.
 */
export function untilIdle(hold: (isHeld: boolean) => void, signal?: AbortSignal): Promise<void> {
  const emit = process.emit.bind(process) as (event: string, ...args: unknown[]) => boolean;
  let isWaiting = true;
  const stopWaiting = (): void => {
    if (isWaiting) hold(true);
    isWaiting = false;
  };
  signal?.addEventListener("abort", stopWaiting);
  hold(false);
  return new Promise((resolve) => {
    // The process goes on, so the user's own listeners must not hear that it is about to exit.
    process.emit = ((event: string, ...args: unknown[]) => {
      if (event !== "beforeExit" || !isWaiting) return emit(event, ...args);
      stopWaiting();
      resolve();
      return true;
    }) as typeof process.emit;
  });
}
