import { ignore } from "../base/deferred";
import { STOP_SIGNALS } from "../contracts/jobs/stop-signals";

/**
 * A service manager may signal the runtime and all of its workers at once. A worker then goes on until the runtime stops it,
 * so that it finishes its requests and runs `onStop`. A signal that the runtime did not get ends the worker as usual.
 */
export function outliveStopSignals(isRuntimeSignalled: () => Promise<unknown>): void {
  const onSignal = async (signal: NodeJS.Signals): Promise<void> => {
    const isHandledByUser = process.listenerCount(signal) > 1;
    if (isHandledByUser || (await isRuntimeSignalled())) return;
    process.off(signal, listener);
    process.kill(process.pid, signal);
  };
  // Only a real signal comes with its number. An event that some code has emitted would not have ended the process.
  const listener = (signal: NodeJS.Signals, number?: number): void => {
    if (number !== undefined) onSignal(signal).catch(ignore);
  };
  for (const signal of STOP_SIGNALS) process.on(signal, listener);
}
