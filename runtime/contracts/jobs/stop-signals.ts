/** The signals with which a shutdown, a log-out or a terminal asks each process to end. */
export const STOP_SIGNALS: readonly NodeJS.Signals[] = ["SIGTERM", "SIGHUP", "SIGINT"];

export function isStopSignal(signal: unknown): signal is NodeJS.Signals {
  return STOP_SIGNALS.includes(signal as NodeJS.Signals);
}
