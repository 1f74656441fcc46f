/**
 * The defaults of the job options that a cluster's node has to know. They stand apart from `options.ts` so that the node
 * agent, which is copied to every cluster, holds no option schemas.
 */
export const TIMEOUT_DEFAULTS = { signalDelayS: 30, maxNumTimeout: 3 };
