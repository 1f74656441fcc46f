import { ReplicaName } from "../../contracts/deployments/replica-name";
import type { LogSource } from "../../contracts/runtime";
import { fileNameFor } from "../../storage/workspace";
import type { Logs } from "../logs";

/** The logs of one deployment's replicas differ only in their suffix. */
export function replicaLog({ app, deployment, suffix }: ReplicaName): string {
  return `replica-${fileNameFor(app, deployment)}-${suffix}`;
}

/** The logs on disk of a deployment's replicas, each under its replica's tag. */
export function replicaLogSources(logs: Logs, application: string, deployment: string): LogSource[] {
  return loggedSuffixes(logs, application, deployment).map((suffix) => {
    const name = new ReplicaName(application, deployment, suffix);
    return { label: name.replicaTag, path: logs.path(replicaLog(name)) };
  });
}

/** The suffixes of a deployment's replicas, dead or alive, that have a log on disk. The latest written comes last. */
export function loggedSuffixes(logs: Logs, application: string, deployment: string): string[] {
  const prefix = replicaLog(new ReplicaName(application, deployment, ""));
  return logs.names(prefix).map((name) => name.slice(prefix.length));
}
