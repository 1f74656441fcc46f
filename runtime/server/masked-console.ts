import { format } from "node:util";
import { isDiskFull } from "../base/system-errors";
import { messageOf } from "../base/thrown";
import { maskSecrets } from "../storage/known-secrets";

/** Has everything that this process logs pass through the mask, whichever part of the runtime logs it. */
export function maskConsole(write: (text: string) => void = console.error.bind(console)): void {
  const writeMasked = (...values: unknown[]): void => write(maskSecrets(format(...values.map(withoutNeedlessStack))));
  console.error = writeMasked;
  console.warn = writeMasked;
}

/** A stack in the log marks a fault of Troupe's own. Any write may meet a full disk, and where it did so is of no interest. */
function withoutNeedlessStack(value: unknown): unknown {
  return isDiskFull(value) ? messageOf(value) : value;
}
