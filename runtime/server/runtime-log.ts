import { maskConsole } from "./masked-console";

let isRedirected = false;

/** Writes a line to the runtime's own log, which is where its standard error goes. */
export function log(message: string): void {
  console.error(isRedirected ? message : `[${new Date().toISOString()}] ${message}`);
}

/** Gives `write` all that this process logs from now on, masked and without a time. */
export function redirectLog(write: (message: string) => void): void {
  isRedirected = true;
  maskConsole(write);
}
