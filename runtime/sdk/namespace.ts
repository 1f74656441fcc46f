import { DEFAULT_NAMESPACE } from "../contracts/names";
import { currentRun } from "../rpc/run";

/** Inside an actor this is the actor's own namespace, and elsewhere the one that the environment names. */
export function defaultNamespace(): string {
  return currentRun()?.owner?.context.namespace ?? (process.env.TROUPE_NAMESPACE || DEFAULT_NAMESPACE);
}

/** This process's environment, changed so that a job or a parallel function looks up actors' names in `namespace`. */
export function environmentIn(namespace: string): Record<string, string> {
  const env = { ...process.env } as Record<string, string>;
  return namespace === (env.TROUPE_NAMESPACE || DEFAULT_NAMESPACE) ? env : { ...env, TROUPE_NAMESPACE: namespace };
}
