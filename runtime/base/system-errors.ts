import { codeOf } from "./thrown";

/** Whether the error, or what caused it, says that the disk or the user's quota is full. */
export function isDiskFull(error: unknown): boolean {
  if (hasSystemCode(error, "ENOSPC", "EDQUOT")) return true;
  return error instanceof Error && isDiskFull(error.cause);
}

export function isOutOfDescriptors(error: unknown): boolean {
  return hasSystemCode(error, "EMFILE", "ENFILE");
}

/** Whether the machine is short of something that may come back: descriptors, processes, memory or room on the disk. */
export function isPassingFault(error: unknown): boolean {
  return isOutOfDescriptors(error) || hasSystemCode(error, "EAGAIN", "ENOMEM", "ENOSPC", "EDQUOT");
}

function hasSystemCode(error: unknown, ...codes: string[]): boolean {
  return codes.includes(codeOf(error) ?? "");
}
