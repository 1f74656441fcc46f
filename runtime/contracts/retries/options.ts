import * as z from "zod/mini";
import { option, optionSet, required, typed } from "../options/option-set";
import { aboveZero, anyWholeNumber, seconds, wholeNumber } from "../options/schemas";
import { RETRY_DEFAULTS } from "./defaults";

export const backoffOptions = optionSet({
  name: "BackoffOptions",
  description: "The waits between tries. Each is twice the one before, less a random part of up to a half.",
  options: {
    initialS: option(seconds, "Seconds before the first retry.", { default: RETRY_DEFAULTS.initialS }),
    maxS: option(seconds, "The longest wait, in seconds.", {
      default: RETRY_DEFAULTS.maxS,
      note: "or `initialS` if that is more",
    }),
  },
});

export const retryOptions = optionSet({
  name: "RetryOptions",
  description:
    "How work that has failed is tried again. A thrown error's `retryAfterS` sets the wait, and its `retryable: false` ends the tries.",
  options: {
    retries: option(wholeNumber(-1), "Further tries after the first has failed, or -1 for no limit.", {
      default: RETRY_DEFAULTS.retries,
    }),
    backoff: option(backoffOptions.schema, "The waits between tries: `initialS`, doubling up to `maxS`.", {
      note: "1 s, up to 60 s",
    }),
  },
});

export const rateOptions = optionSet({
  name: "RateOptions",
  options: {
    perS: required(aboveZero, "The most calls that start in any second. 0.5 is one call every two seconds."),
  },
});

const rate = typed(
  "RateOptions",
  z.strictObject(rateOptions.schema.shape, {
    error: ({ code }) => (code === "invalid_type" ? "must be an object, such as {perS: 20}" : undefined),
  }),
);

export const paceOptions = optionSet({
  name: "PaceOptions",
  description: "How fast the calls of a stage or of a `map` are made.",
  options: {
    rate: option(rate, "`{perS}`: the most calls a second, retries included, of all workers together.", {
      note: "no limit",
    }),
    inFlight: option(anyWholeNumber(1), "Async calls that one worker runs at once.", { default: 1 }),
  },
});
