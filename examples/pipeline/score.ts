export interface Review {
  id: string;
  shop: string;
  stars: number;
  text: string;
}

/** An exported function runs on the worker pool. One review has no text, so this throws for it. */
export function tokenize(review: Review) {
  return { ...review, words: review.text.toLowerCase().match(/\p{L}+/gu) ?? [] };
}

/** A class becomes a pool of actors, each of which loads its model once. */
export class Sentiment {
  #weights = new Map<string, number>();

  onStart() {
    for (const word of ["fresh", "friendly", "good", "great"]) this.#weights.set(word, 1);
    for (const word of ["cold", "rude", "slow", "stale"]) this.#weights.set(word, -1);
  }

  run(batch: ReturnType<typeof tokenize>[]) {
    return batch.map(({ words, ...review }) => ({
      ...review,
      sentiment: words.reduce((sum, word) => sum + (this.#weights.get(word) ?? 0), 0),
    }));
  }
}
