import { randomInt } from "node:crypto";

/** Random characters of `a-z0-9`. */
export function randomId(length = 12): string {
  return Array.from({ length }, () => randomInt(36).toString(36)).join("");
}
