import { join, resolve } from "node:path";
import { currentNode } from "../../base/node-executable";
import { messageOf } from "../../base/thrown";
import { type ClusterConfig, clusterOptions } from "../../contracts/cluster/config";
import { compareResources, fits, type Resources } from "../../contracts/cluster/resources";
import type { ClusterInfo, NodeInfo } from "../../contracts/cluster/status";
import { withoutTokens } from "../../contracts/cluster/tokens";
import { hasCode, troupeError } from "../../contracts/errors/errors";
import type { LaunchOptions } from "../../contracts/options/types";
import { maskSecrets } from "../../storage/known-secrets";
import { lastLines } from "../../storage/log-reader";
import { fileNameFor, type Workspace } from "../../storage/workspace";
import { describeResources } from "../../views/resources";
import { installPrograms, NODE_AGENT, programFiles } from "./programs";
import { type AgentCommand, failedStepIn, launchScript, type LaunchStep } from "./providers/launch-script";
import { LocalProvider } from "./providers/local-provider";
import type { Launch, Provider, TaskState } from "./providers/provider";
import { RayClient } from "./providers/ray-client";
import { RayProvider } from "./providers/ray-provider";
import { SlurmProvider } from "./providers/slurm-provider";

/** Tasks to start on a cluster, each of which runs the same command of the node agent with an argument of its own. */
export interface LaunchRequest
  extends Omit<Launch, "script" | "files" | "slurm">, Pick<LaunchOptions, "setup" | "slurm"> {
  readonly command: AgentCommand;
  /** The argument of each task. */
  readonly tasks: readonly string[];
  readonly cwd: string;
  /** Files to send with the tasks. They are sent only where there is no shared folder. */
  readonly files?: Launch["files"];
  /** A shared folder to use instead of the cluster's own. */
  readonly folder?: string | undefined;
}

/** Why a task ended before it had done its work. */
export interface Diagnosis {
  /** The end of a sentence, such as `task 7 of "lab" ended (FAILED).`, followed by the task's last output. */
  readonly explanation: string;
  /** The step of the launch script that failed, if that is known. */
  readonly failedStep: LaunchStep | undefined;
}

/** How long a list of nodes is reused before the engine is asked again. */
const NODES_FRESH_MS = 2000;

/** The lines that Ray itself writes to a job's log. */
const RAY_LOG_LINE = /INFO job_manager|^Running entrypoint/;
/** What Slurm reports when a node cannot open a job's log file. */
const SLURM_LAUNCH_FAILURE = /JobLaunchFailure|RaisedSignal:53/;

/**
 * The system that places and queues a cluster's tasks, which is Ray, Slurm or the local stand-in. This class adds what
 * all providers have in common: the launch script, the shared folder, and what is known of the nodes and of whether
 * the system can be reached. Its settings never change: an edited entry of `clusters` gets a new `Engine`.
 */
export class Engine {
  readonly provider: Provider;
  /** The folder that both the nodes and the runtime can read and write. Ray has none unless the settings name one. */
  readonly folder: string | undefined;
  /** What the latest requests to the engine have shown. */
  info: Pick<ClusterInfo, "state" | "message" | "nodes"> = { state: "UNKNOWN", message: "", nodes: [] };
  #nodeListing: Promise<NodeInfo[]> | undefined;
  #nodeListingExpiresAtMs = 0;

  constructor(
    readonly name: string,
    readonly config: ClusterConfig,
    private readonly workspace: Workspace,
    token: () => string | undefined,
    private readonly onInfoChanged: () => void,
  ) {
    const namedFolder = config.folder === undefined ? undefined : resolve(workspace.root, config.folder);
    if (config.type === "ray") {
      this.folder = namedFolder;
      this.provider = new RayProvider(new RayClient(name, config.address ?? "", token));
    } else {
      this.folder = namedFolder ?? workspace.path("clusters", fileNameFor(name));
      const logFolder = join(this.folder, "logs");
      this.provider = config.type === "slurm" ? new SlurmProvider(name, logFolder) : new LocalProvider(logFolder);
    }
  }

  /** Makes a request of the provider, and records in `info` whether the engine could be reached. */
  async ask<T>(request: (provider: Provider) => Promise<T>): Promise<T> {
    try {
      const answer = await request(this.provider);
      this.#updateInfo({ state: "REACHABLE", message: "" });
      return answer;
    } catch (error) {
      if (hasCode(error, "CLUSTER_UNAVAILABLE", "CLUSTER_UNAUTHORISED")) {
        this.#updateInfo({ state: "UNREACHABLE", message: messageOf(error) });
      }
      throw error;
    }
  }

  /** Lists the nodes. Callers share a listing that is under way or has just succeeded. */
  nodes(): Promise<NodeInfo[]> {
    if (this.#nodeListing && performance.now() < this.#nodeListingExpiresAtMs) return this.#nodeListing;
    const listing = this.ask((provider) => provider.nodes());
    this.#nodeListing = listing;
    this.#nodeListingExpiresAtMs = Infinity;
    listing.then(
      (nodes) => {
        this.#nodeListingExpiresAtMs = performance.now() + NODES_FRESH_MS;
        this.#updateInfo({ nodes });
      },
      () => {
        this.#nodeListing = undefined;
      },
    );
    return listing;
  }

  /** Rejects if no node is large enough. Both Ray and Slurm would accept such a task and leave it in their queue. */
  async refuseIfNeverFits(subject: string, needs: Resources, options: LaunchOptions = {}): Promise<void> {
    await this.nodes();
    if (this.mayFit(needs, options)) return;
    const largest = this.#nodeSizes(options).sort(compareResources).at(-1) ?? {};
    throw troupeError(
      "NEVER_FITS",
      `${subject} asks for ${describeResources(needs)}, which no node of "${this.name}" has, so it could never start. The largest has ${describeResources(largest)}.`,
    );
  }

  /** False only if nodes are known, none of them is large enough, and the cluster does not add nodes by itself. */
  mayFit(needs: Resources, options: LaunchOptions = {}): boolean {
    const sizes = this.#nodeSizes(options);
    return sizes.length === 0 || this.config.autoscales === true || sizes.some((size) => fits(needs, size));
  }

  /** Submits the tasks in order, and gives the engine's ids for as many of them as it has taken. */
  async start(request: LaunchRequest): Promise<string[]> {
    const { command, tasks, cwd, files, folder = this.folder, setup = [], slurm, ...passedOn } = request;
    const { config } = this;
    const script = launchScript({
      setup: [...(config.setup ?? []), ...setup],
      node: config.node ?? (config.type === "local" ? currentNode().path : clusterOptions.defaults.node),
      program: folder === undefined ? NODE_AGENT : await installPrograms(folder),
      cwd,
      command,
      tasks,
    });
    const launch: Launch = {
      ...passedOn,
      script,
      env: withoutTokens(request.env),
      files: folder === undefined ? { ...programFiles(), ...files } : {},
      slurm: { ...config.slurm, ...slurm, extra: [...(config.slurm?.extra ?? []), ...(slurm?.extra ?? [])] },
    };
    return this.ask((provider) => provider.start(launch));
  }

  /** The shared folder of jobs with these options. */
  folderFor({ folder }: LaunchOptions): string | undefined {
    return folder === undefined ? this.folder : resolve(this.workspace.root, folder);
  }

  /** The variables of a caller that may go to this cluster: for Ray the listed ones, and otherwise all but tokens. */
  passableVariables(
    env: Readonly<Record<string, string>>,
    { passEnv = [] }: LaunchOptions = {},
  ): Record<string, string> {
    if (this.config.type !== "ray") return withoutTokens(env);
    const listed = new Set([...(this.config.passEnv ?? []), ...passEnv, "TROUPE_NAMESPACE"]);
    return Object.fromEntries(Object.entries(env).filter(([name]) => listed.has(name)));
  }

  /** The explanation that `diagnose` gives. */
  async explainEnd(id: string, state: TaskState | undefined, isDataLine?: (line: string) => boolean): Promise<string> {
    const { explanation } = await this.diagnose(id, state, isDataLine);
    return explanation;
  }

  /** `isDataLine` picks out the lines of the task's output that are meant for the runtime, and not to be shown. */
  async diagnose(id: string, state: TaskState | undefined, isDataLine?: (line: string) => boolean): Promise<Diagnosis> {
    const output = await this.provider.output(id).catch(() => "");
    const lines = output.split("\n");
    const tail = tailOf(lines.filter((line) => !isDataLine?.(line) && !failedStepIn(line) && !RAY_LOG_LINE.test(line)));
    const detail = state?.detail ?? "";
    const isFolderUnseen = tail === "" && SLURM_LAUNCH_FAILURE.test(detail);

    const ending = state ? `ended${detail && ` (${detail})`}` : "is no longer known there";
    const advice =
      isFolderUnseen && `Its node may not see ${this.folder ?? ""}: set "folder" to one that all nodes share.`;
    return {
      explanation: [`task ${id} of "${this.name}" ${ending}.`, advice, tail].filter(Boolean).join(" "),
      failedStep: isFolderUnseen ? "folder" : lines.map(failedStepIn).find(Boolean),
    };
  }

  /** The sizes of the nodes on which work with these options could run. */
  #nodeSizes({ slurm }: LaunchOptions): Resources[] {
    const wanted = { ...this.config.slurm, ...slurm }.partition?.split(",");
    const isEligible = ({ isAlive, partitions }: NodeInfo): boolean => {
      if (!partitions) return isAlive;
      // Only Slurm's nodes have partitions. Such a node counts even while it is down, since it may come back.
      return partitions.some((name) => wanted?.includes(name) ?? true);
    };
    return this.info.nodes.filter(isEligible).map(({ total }) => total);
  }

  #updateInfo(changes: Partial<Engine["info"]>): void {
    const before = JSON.stringify(this.info);
    this.info = { ...this.info, ...changes };
    if (JSON.stringify(this.info) !== before) this.onInfoChanged();
  }
}

/**
 * The end of a task's output, on one line and without the value of any variable. The text goes into statuses, which
 * show only a message's first line, and into the state file, which must hold no secret.
 */
function tailOf(lines: readonly string[]): string {
  const scrubbed = maskSecrets(lastLines(lines.join("\n"), 10));
  return scrubbed.slice(-1500).replaceAll("\n", " · ");
}
