import { distance } from "fastest-levenshtein";

/** The candidate that `word` is most likely a misspelling of, if any is close. */
export function nearest(word: string, candidates: Iterable<string>): string | undefined {
  let best: string | undefined;
  let bestDistance = Math.floor(word.length / 3) + 2;
  for (const candidate of candidates) {
    const edits = distance(word.toLowerCase(), candidate.toLowerCase());
    if (edits < bestDistance) {
      best = candidate;
      bestDistance = edits;
    }
  }
  return best;
}

/** A sentence that suggests the nearest candidate, with a space before it; empty if none is close. */
export function didYouMean(word: string, candidates: Iterable<string>): string {
  const guess = nearest(word, candidates);
  return guess === undefined ? "" : ` Did you mean "${guess}"?`;
}

/** Says that an option does not exist, as part of a sentence, and suggests what may have been meant. */
export function unknownOption(key: string, known: readonly string[]): string {
  const guess = nearest(key, known);
  const hint = guess ? `did you mean "${guess}"?` : `the options are ${known.join(", ")}`;
  return `there is no option "${key}" (${hint})`;
}
