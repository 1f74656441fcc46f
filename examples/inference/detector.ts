import { batched } from "troupe/serve";
import { SAMPLES } from "./samples";

const FEATURES = 4096;
const LANGUAGES = Object.keys(SAMPLES);

/** Tells which language a text is in: a softmax classifier over hashed runs of letters, trained as the replica starts. */
export class Detector {
  readonly #weights = LANGUAGES.map(() => new Float32Array(FEATURES));
  #minConfidence = 0;

  onStart() {
    const examples = Object.values(SAMPLES).flatMap((sentences, label) =>
      sentences.map((text) => ({ label, features: featuresOf(text) })),
    );
    for (let epoch = 0; epoch < 200; epoch++) {
      for (const { label, features } of examples) {
        const [probabilities = []] = this.#predict([features]);
        this.#weights.forEach((row, language) => {
          const error = (probabilities[language] ?? 0) - Number(language === label);
          for (const feature of features) row[feature] -= 0.02 * error;
        });
      }
    }
  }

  reconfigure({ minConfidence }: { minConfidence: number }) {
    this.#minConfidence = minConfidence;
  }

  /** Callers pass one text. The handler gets up to 32, and an Error among its results fails only that caller. */
  detect = batched(
    (texts: string[]) => {
      const batch = texts.map(featuresOf);
      return this.#predict(batch).map((probabilities, index) => {
        if (batch[index].length === 0) return new RangeError("The text has no letters.");
        const confidence = Math.max(...probabilities);
        return {
          language: confidence < this.#minConfidence ? null : LANGUAGES[probabilities.indexOf(confidence)],
          confidence,
        };
      });
    },
    { maxBatchSize: 32, batchWaitTimeoutS: 0.005 },
  );

  /** Goes through the weights once for the whole batch. */
  #predict(batch: number[][]) {
    const scores = this.#weights.map((row) =>
      batch.map((features) => features.reduce((sum, feature) => sum + row[feature], 0)),
    );
    return batch.map((_, item) => {
      const best = Math.max(...scores.map((column) => column[item]));
      const odds = scores.map((column) => Math.exp(column[item] - best));
      const total = odds.reduce((sum, odd) => sum + odd);
      return odds.map((odd) => odd / total);
    });
  }
}

/** The runs of two and three characters in each word, hashed. */
function featuresOf(text: string) {
  const words = (text.toLowerCase().match(/\p{L}+/gu) ?? []).map((word) => ` ${word} `);
  const runs = words.flatMap((word) =>
    [2, 3].flatMap((size) => Array.from({ length: word.length - size + 1 }, (_, at) => word.slice(at, at + size))),
  );
  return runs.map((run) => Array.from(run).reduce((hash, letter) => (hash * 131 + letter.charCodeAt(0)) % FEATURES, 7));
}
