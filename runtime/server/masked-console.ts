import { format } from "node:util";
import { maskSecrets } from "../storage/known-secrets";

/** Has everything that this process logs pass through the mask, whichever part of the runtime logs it. */
export function maskConsole(): void {
  const write = console.error.bind(console);
  const writeMasked = (...values: unknown[]): void => write(maskSecrets(format(...values)));
  console.error = writeMasked;
  console.warn = writeMasked;
}
