import { copyFileSync, existsSync, linkSync } from "node:fs";
import { join } from "node:path";
import { messageOf } from "../../base/thrown";
import type { Method, Params } from "../../contracts/control";
import type { DataCommand } from "../../contracts/data/command";
import { hasCode } from "../../contracts/errors/errors";
import type { Driver, ResourceCoordinator, RunReporter } from "../../data/driver";
import { FrozenSources } from "../../storage/frozen-sources";
import { valuePath } from "../../storage/value-file";
import { BUNDLE_FILE } from "../../storage/workspace";
import type { Client } from "../client";
import { IF_CONNECTED } from "../control/control";
import type { ProcessControl } from "../instance-control";
import { loadedModules, refuseWhileLoading } from "../loaded-modules";
import { environmentIn } from "../namespace";
import { PoolTaskRunner } from "./pool-task-runner";

/** For a request that neither starts a runtime nor keeps the process alive. */
const IN_BACKGROUND = { background: true, ...IF_CONNECTED };

/** @internal Lets the pipeline engine run in this process, through a client. */
export function createDriver(client: Client, namespace: string, command?: DataCommand): Driver {
  const { workspace } = client;
  // A run whose instance has ended must still give back what it holds.
  const control = client.control.ofProcess;
  return {
    reporter: reporterOf(control),
    coordinator: coordinatorOf(control),
    root: workspace.root,
    command,
    tasksOf: (runId) => new PoolTaskRunner(client, namespace, runId),
    programFiles,
    sourcesOf({ bundle }) {
      const sources = new FrozenSources(join(workspace.bundleFolder(bundle), BUNDLE_FILE));
      return sources.files.flatMap((file) => sources.textOf(file) ?? []);
    },
    folderOf: (runId) => workspace.pipelineFolder(runId),
    keepValue: (id, folder) => linkIfThere(valuePath(workspace.valuesFolder(), id), valuePath(folder, id)),
    environment: () => environmentIn(namespace),
    assertMayRun: () => refuseWhileLoading("run a pipeline"),
  };
}

/** A value that is gone already may be the very reason why a row has failed. */
function linkIfThere(from: string, to: string): void {
  if (existsSync(to)) return;
  try {
    linkSync(from, to);
  } catch {
    // The file system may allow no links.
    if (existsSync(from)) copyFileSync(from, to);
  }
}

/** Of a program that Troupe did not compile, only the entry is known. */
function programFiles(): string[] {
  const compiled = loadedModules().map(({ file }) => file);
  return compiled.length > 0 ? compiled : process.argv.slice(1, 2);
}

function reporterOf(control: ProcessControl): RunReporter {
  return {
    begin: (info) => control.request("pipelines.report", info),
    update: (info) => control.request("pipelines.report", info, IN_BACKGROUND),
    end: (info) => control.request("pipelines.report", info, IF_CONNECTED),
  };
}

function coordinatorOf(control: ProcessControl): ResourceCoordinator {
  /** A run goes on without its autoscaler's requests, so a failure is only printed, and not even that if the runtime is away. */
  function tell<M extends Method>(method: M, params: Params<M>): void {
    control.request(method, params, IN_BACKGROUND).catch((error: unknown) => {
      if (hasCode(error, "CLOSED", "RUNTIME_STOPPED", "RUNTIME_UNAVAILABLE")) return;
      console.warn(`troupe: The autoscaler's request failed: ${messageOf(error)}`);
    });
  }

  return {
    admit: (cluster, stages) => control.request("cluster.admit", { cluster, stages }),
    watch: (cluster, pipeline, after) => control.request("cluster.watch", { cluster, pipeline, after }, IN_BACKGROUND),
    request: (cluster, request, reason) => tell("cluster.request", { ...request, cluster, reason }),
    cancelRequest: (id) => tell("cluster.cancel", { id }),
    requestTasks: (cluster, id, bundles, reason) => tell("cluster.requestTasks", { id, bundles, cluster, reason }),
    leave: (id) => tell("cluster.leave", { id }),
  };
}
