import type { Revision } from "../store/records";

/** A revision's settings, with their defaults filled in. */
export interface Settings {
  readonly numReplicas: number;
  readonly maxConcurrentQueries: number;
  readonly maxQueuedRequests: number;
  readonly gracefulShutdownTimeoutS: number;
  readonly maxConstructorRetryCount: number;
}

export function settingsOf({ options }: Revision): Settings {
  return {
    numReplicas: options.numReplicas ?? 1,
    maxConcurrentQueries: options.maxConcurrentQueries ?? 100,
    maxQueuedRequests: options.maxQueuedRequests ?? 10_000,
    gracefulShutdownTimeoutS: options.gracefulShutdownTimeoutS ?? 20,
    maxConstructorRetryCount: options.maxConstructorRetryCount ?? 20,
  };
}

/** Equal for two revisions exactly if a replica of one can serve for the other. */
export function replicaVersionOf(revision: Revision): string {
  const { code, args, options } = revision;
  const env = Object.entries(options.env ?? {}).sort();
  return JSON.stringify([
    code.bundle,
    code.exportName,
    args,
    env,
    options.envFile,
    settingsOf(revision).maxConcurrentQueries,
  ]);
}

export type Difference = "none" | "count" | "config";

export function differenceBetween(before: Revision, after: Revision): Difference {
  const apartFromCount = (revision: Revision): string =>
    JSON.stringify([replicaVersionOf(revision), revision.route, { ...settingsOf(revision), numReplicas: 0 }]);
  if (apartFromCount(before) !== apartFromCount(after)) return "config";
  return settingsOf(before).numReplicas === settingsOf(after).numReplicas ? "none" : "count";
}
