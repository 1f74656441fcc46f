import assert from "node:assert/strict";
import type { RetryOptions } from "../../runtime/contracts/options/types";
import { retryDelayMs } from "../../runtime/contracts/retries/policy";

/** The waits after each of the first five failures, without jitter. */
const waits = (options: RetryOptions, thrown?: unknown) =>
  [1, 2, 3, 4, 5].map((attempts) => retryDelayMs(options, { attempts, thrown }, 0));

describe("the retry policy", () => {
  it("doubles the wait up to its limit, for as many retries as were given", () => {
    assert.deepEqual(waits({}), [undefined, undefined, undefined, undefined, undefined]);
    assert.deepEqual(waits({ retries: 3 }), [1000, 2000, 4000, undefined, undefined]);
    assert.deepEqual(waits({ retries: -1, backoff: { initialS: 0.5, maxS: 3 } }), [500, 1000, 2000, 3000, 3000]);
    assert.equal(retryDelayMs({ retries: -1, backoff: { initialS: 0 } }, { attempts: 5000 }, 0), 0);
  });

  it("does not cut a long first wait down to the default limit", () => {
    assert.equal(waits({ retries: 1, backoff: { initialS: 300 } })[0], 300_000);
  });

  it("takes up to half off a wait as jitter", () => {
    assert.equal(retryDelayMs({ retries: 1 }, { attempts: 1 }, 1), 500);
  });

  it("follows a thrown error's retryAfterS and retryable, and ignores values that make no sense", () => {
    assert.deepEqual(waits({ retries: 2 }, { retryAfterS: 90 }).slice(0, 3), [90_000, 90_000, undefined]);
    assert.equal(waits({ retries: 2 }, { retryable: false })[0], undefined);
    for (const thrown of [null, "text", { retryAfterS: NaN }, { retryAfterS: -1 }, { retryAfterS: Infinity }]) {
      assert.equal(waits({ retries: 2 }, thrown)[0], 1000);
    }
  });
});
