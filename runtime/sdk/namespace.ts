import { DEFAULT_NAMESPACE } from "../contracts/names";
import { currentRun } from "../rpc/run";

export function defaultNamespace(): string {
  return currentRun()?.owner?.context.namespace ?? (process.env.TROUPE_NAMESPACE || DEFAULT_NAMESPACE);
}

/** This process's environment, for a job or a parallel function that is to see the same actors by their names. */
export function environmentIn(namespace: string): Record<string, string> {
  const env = { ...process.env } as Record<string, string>;
  return namespace === (env.TROUPE_NAMESPACE || DEFAULT_NAMESPACE) ? env : { ...env, TROUPE_NAMESPACE: namespace };
}
