import { createHash, randomBytes } from "node:crypto";
import { xoroshiro128plusFromState } from "pure-rand/generator/xoroshiro128plus";

/** Gives a whole number from 0 up to, but not including, `limit`; each is equally likely. */
export type Draw = (limit: number) => number;

const RANGE = 2 ** 32;

/** Makes a new generator, whose draws depend on `seed` and `epoch` alone. Without a seed, they differ each time. */
export function randomDraws(seed: number | null | undefined, epoch = 0): Draw {
  // Hashing makes neighbouring seeds and epochs unrelated from the very first draw.
  const bytes = typeof seed === "number" ? createHash("sha256").update(`${seed}/${epoch}`).digest() : randomBytes(16);
  const generator = xoroshiro128plusFromState([0, 4, 8, 12].map((offset) => bytes.readInt32LE(offset)));
  // This is Lemire's method: the high 32 bits of `bits * limit` are the draw, and the low 32 bits tell which few draws to
  // reject so that none is favoured. The library's `uniformInt` divides for every draw, which takes most of a shuffle's time.
  return (limit) => {
    for (;;) {
      const bits = generator.next() >>> 0;
      const low = Math.imul(bits, limit) >>> 0;
      // Adding a half undoes the rounding of a product that has more than 53 bits.
      if (low >= limit || low >= RANGE % limit) return ((bits * limit - low) / RANGE + 0.5) >>> 0;
    }
  };
}

/** Removes a random item, in constant time, by moving the last item into its place. */
export function takeRandom<T>(items: T[], draw: Draw): T {
  const index = draw(items.length);
  const item = items[index] as T;
  items[index] = items[items.length - 1] as T;
  items.pop();
  return item;
}
