import { formatNumber } from "../../../runtime/base/words";

/** Nothing for text that is not a whole number from 1 to `most`. */
export function parseWholeNumber(text: string, most = Number.MAX_SAFE_INTEGER): number | undefined {
  const amount = Number(text);
  return /^\s*\d+\s*$/.test(text) && amount >= 1 && amount <= most ? amount : undefined;
}

/** A sentence, without its full stop. */
export function wholeNumberAdvice(most?: number): string {
  return `Give a whole number ${most === undefined ? "of at least 1" : `from 1 to ${formatNumber(most)}`}`;
}
