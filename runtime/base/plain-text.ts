import { stripVTControlCharacters } from "node:util";

/** Users' text with nothing left in it that a terminal would act on. */
export function plainText(text: string): string {
  return stripVTControlCharacters(text).replace(/\p{Cc}/gu, " ");
}
