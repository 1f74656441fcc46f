/** Writes a line to the runtime's own log, which is where its standard error goes. */
export function log(message: string): void {
  console.error(`[${new Date().toISOString()}] ${message}`);
}
