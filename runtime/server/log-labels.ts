import { dirname } from "node:path";
import { ReplicaName } from "../contracts/deployments/replica-name";
import type { LogSource } from "../contracts/runtime";
import type { ActorSpec } from "./actors/actor-spec";
import type { Feature } from "./feature";
import type { LogWriter } from "./logs";
import type { Services } from "./services";

/** Every log that the workspace has, each with a label. A pipeline's log is left out, since the pool's has its lines too. */
export function allLogs(features: readonly Feature[], { workspace, logs, supervisor }: Services): LogSource[] {
  const specs = new Map(supervisor.running().map((spec) => [spec.log, spec]));
  const inFolder = logs.names().map((name) => ({ label: labelOf(name, specs.get(name)), path: logs.path(name) }));
  const sources = [
    { label: "runtime", path: workspace.runtimeLog },
    ...inFolder,
    ...features.flatMap((feature) => feature.allLogs?.() ?? []),
  ];
  // A feature's label takes the place of one that was made from the file's name.
  return [...new Map(sources.map((source) => [source.path, source])).values()];
}

/** Under `troupe serve`, a writer to standard output. A log in a subfolder is a pipeline's, whose lines the pool's log has too. */
export function openCopyOfLog(name: string, { production, supervisor }: Services): LogWriter | undefined {
  if (!production || dirname(name) !== ".") return undefined;
  const spec = supervisor.running().find((each) => each.log === name);
  return production.logs.open(labelOf(name, spec));
}

/**
 * What a log is called where it is shown among others. That is the name that `troupe logs` takes, if the log is that of
 * one thing which runs as `spec`. Any other log is called by the readable part of its file's name.
 */
function labelOf(log: string, spec: ActorSpec | undefined): string {
  const host = spec?.host;
  if (host?.role === "replica") {
    return new ReplicaName(host.application, host.deployment, log.slice(log.lastIndexOf("-") + 1)).replicaTag;
  }
  if (host?.role === "batcher") return host.name;
  if (host && host.role !== "pool" && !spec.shared) return host.name ?? host.address;
  return log.replace(/^(actor|batcher)-|-[\da-f]{16}\b/g, "");
}
