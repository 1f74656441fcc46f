import { constants } from "node:os";

/** The signals with which a shutdown, a log-out or a terminal asks each process to end. */
export const STOP_SIGNALS: readonly NodeJS.Signals[] = ["SIGTERM", "SIGHUP", "SIGINT"];

export function isStopSignal(signal: unknown): signal is NodeJS.Signals {
  return STOP_SIGNALS.includes(signal as NodeJS.Signals);
}

/** A process that has caught a signal, or a shell whose command has died of one, exits with 128 plus the signal's number. */
export function diedOfStopSignal({ status, signal }: { status: unknown; signal: unknown }): boolean {
  return isStopSignal(signal) || STOP_SIGNALS.some((name) => status === 128 + constants.signals[name]);
}
