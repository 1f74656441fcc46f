/**
 * The defaults of the retry options. They stand apart from `options.ts` so that the node agent, which applies the policy
 * to jobs and is copied to every cluster, holds no option schemas.
 */
export const RETRY_DEFAULTS = { retries: 0, initialS: 1, maxS: 60 };
