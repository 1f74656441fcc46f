import { stripVTControlCharacters } from "node:util";

/** Removes from a user's text the escape sequences and control characters that a terminal would act on. */
export function plainText(text: string): string {
  return stripVTControlCharacters(text).replace(/\p{Cc}/gu, " ");
}
