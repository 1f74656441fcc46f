import { ignore } from "../base/deferred";
import { isStopSignal, STOP_SIGNALS } from "../contracts/jobs/stop-signals";

type Emit = (event: string | symbol, ...args: unknown[]) => boolean;

/**
 * A service manager may signal the runtime and all of its workers at once. A worker then goes on until the runtime stops it,
 * so that it finishes its requests and runs `onStop`. The user's own handlers do not hear of that signal either, since they
 * commonly end the process. A signal that the runtime did not get has its usual effect, a moment late.
 */
export function outliveStopSignals(isRuntimeSignalled: () => Promise<unknown>): void {
  const emit = process.emit.bind(process) as Emit;
  const deliver = async (signal: NodeJS.Signals, args: unknown[]): Promise<void> => {
    if (await isRuntimeSignalled()) return;
    process.off(signal, ignore);
    // What a handler throws is an uncaught exception, as it is for any signal.
    if (process.listenerCount(signal) > 0) process.nextTick(emit, signal, ...args);
    else process.kill(process.pid, signal);
  };
  const intercept: Emit = (event, ...args) => {
    // Only a real signal comes with its number, after its name.
    if (!isStopSignal(event) || typeof args[1] !== "number") return emit(event, ...args);
    deliver(event, args).catch(ignore);
    return true;
  };
  // Node takes note of `process.emit` when a signal gets its first listener, so this has to come first.
  process.emit = intercept as typeof process.emit;
  for (const signal of STOP_SIGNALS) process.on(signal, ignore);
}
