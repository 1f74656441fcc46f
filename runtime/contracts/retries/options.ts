import { option, optionSet } from "../options/option-set";
import { seconds, wholeNumber } from "../options/schemas";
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
