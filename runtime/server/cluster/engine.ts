import { join, resolve } from "node:path";
import { Scrubber } from "../../base/secrets";
import { messageOf } from "../../base/thrown";
import type { ClusterConfig } from "../../contracts/cluster/config";
import { compareResources, fits, type Resources } from "../../contracts/cluster/resources";
import type { ClusterInfo, NodeInfo } from "../../contracts/cluster/status";
import { withoutTokens } from "../../contracts/cluster/tokens";
import { hasCode, troupeError } from "../../contracts/errors/errors";
import type { LaunchOptions } from "../../contracts/options/types";
import { lastLines } from "../../storage/log-reader";
import { fileNameFor, type Workspace } from "../../storage/workspace";
import { describeResources } from "../../views/resources";
import { installPrograms, NODE_AGENT, programFiles } from "./programs";
import { launchScript } from "./providers/launch-script";
import { LocalProvider } from "./providers/local-provider";
import type { Launch, Provider, TaskState } from "./providers/provider";
import { RayClient } from "./providers/ray-client";
import { RayProvider } from "./providers/ray-provider";
import { SlurmProvider } from "./providers/slurm-provider";

/** Tasks that each run one command of the outpost program. */
export interface Mission extends Omit<Launch, "script" | "files" | "slurm">, Pick<LaunchOptions, "setup" | "slurm"> {
  readonly command: "job" | "allocation" | "probe";
  /** The argument of each. */
  readonly tasks: readonly string[];
  readonly cwd: string;
  readonly files?: Launch["files"];
  /** The shared folder, if it is not the cluster's own. */
  readonly folder?: string | undefined;
}

const NODES_FRESH_MS = 2000;

/** One entry of `clusters`, and what is known of the engine behind it. A changed entry gets a new one. */
export class Engine {
  readonly provider: Provider;
  /** Where the nodes and the runtime both can read and write. Ray has none unless it is given one. */
  readonly folder: string | undefined;
  info: Pick<ClusterInfo, "state" | "message" | "nodes"> = { state: "UNKNOWN", message: "", nodes: [] };
  #nodes: { readonly promise: Promise<NodeInfo[]>; atMs: number } | undefined;

  constructor(
    readonly name: string,
    readonly config: ClusterConfig,
    private readonly workspace: Workspace,
    token: () => string | undefined,
    private readonly changed: () => void,
  ) {
    const { type, folder, address = "" } = config;
    const own = folder === undefined ? workspace.path("clusters", fileNameFor(name)) : resolve(workspace.root, folder);
    this.folder = type === "ray" && folder === undefined ? undefined : own;
    if (type === "ray") this.provider = new RayProvider(new RayClient(name, address, token));
    else {
      this.provider =
        type === "slurm" ? new SlurmProvider(name, join(own, "logs")) : new LocalProvider(join(own, "logs"));
    }
  }

  /** Has the engine do something, and notes what that shows of whether it can be reached. */
  async ask<T>(action: (provider: Provider) => Promise<T>): Promise<T> {
    try {
      const answer = await action(this.provider);
      this.#note({ state: "REACHABLE", message: "" });
      return answer;
    } catch (error) {
      if (hasCode(error, "CLUSTER_UNAVAILABLE", "CLUSTER_UNAUTHORISED")) {
        this.#note({ state: "UNREACHABLE", message: messageOf(error) });
      }
      throw error;
    }
  }

  nodes(): Promise<NodeInfo[]> {
    if (this.#nodes && performance.now() - this.#nodes.atMs < NODES_FRESH_MS) return this.#nodes.promise;
    const entry = (this.#nodes = { promise: this.ask((provider) => provider.nodes()), atMs: Infinity });
    entry.promise.then(
      (nodes) => {
        entry.atMs = performance.now();
        this.#note({ nodes });
      },
      () => (this.#nodes = undefined),
    );
    return entry.promise;
  }

  /** Both engines would leave such a request in their queue. */
  async refuseIfNeverFits(subject: string, needs: Resources, options: LaunchOptions = {}): Promise<void> {
    await this.nodes();
    if (this.mayFit(needs, options)) return;
    const largest = this.#capacities(options).sort(compareResources).at(-1) ?? {};
    throw troupeError(
      "NEVER_FITS",
      `${subject} asks for ${describeResources(needs)}, which no node of "${this.name}" has, so it could never start. The largest has ${describeResources(largest)}.`,
    );
  }

  /** As far as the nodes are known. */
  mayFit(needs: Resources, options: LaunchOptions = {}): boolean {
    const capacities = this.#capacities(options);
    return capacities.length === 0 || this.config.autoscales === true || capacities.some((total) => fits(needs, total));
  }

  /** Gives the engine's ids for as many of the tasks as it has taken. */
  async start({
    command,
    tasks,
    cwd,
    files,
    folder = this.folder,
    setup = [],
    slurm,
    ...rest
  }: Mission): Promise<string[]> {
    const { config } = this;
    const program = folder === undefined ? NODE_AGENT : await installPrograms(folder);
    const node = config.node ?? (config.type === "local" ? process.execPath : "node");
    const launch: Launch = {
      ...rest,
      script: launchScript({ setup: [...(config.setup ?? []), ...setup], node, program, cwd, command, tasks }),
      env: withoutTokens(rest.env),
      files: folder === undefined ? { ...programFiles(), ...files } : {},
      slurm: { ...config.slurm, ...slurm, extra: [...(config.slurm?.extra ?? []), ...(slurm?.extra ?? [])] },
    };
    return this.ask((provider) => provider.start(launch));
  }

  /** The shared folder of jobs with these options. */
  folderFor({ folder }: LaunchOptions): string | undefined {
    return folder === undefined ? this.folder : resolve(this.workspace.root, folder);
  }

  /** What of a caller's environment may go to this cluster. */
  passable(env: Readonly<Record<string, string>>, { passEnv = [] }: LaunchOptions = {}): Record<string, string> {
    if (this.config.type !== "ray") return withoutTokens(env);
    const named = new Set([...(this.config.passEnv ?? []), ...passEnv, "TROUPE_NAMESPACE"]);
    return Object.fromEntries(Object.entries(env).filter(([name]) => named.has(name)));
  }

  /** Why a task ended before it had done its part, as the end of a sentence. */
  async postMortem(
    id: string,
    state: TaskState | undefined,
    isOwnLine = (_line: string): boolean => false,
  ): Promise<string> {
    const output = await this.provider.output(id).catch(() => "");
    const lines = output
      .split("\n")
      .filter((line) => !isOwnLine(line) && !/INFO job_manager|^Running entrypoint/.test(line));
    // It goes into statuses and the state file, which show a message's first line and no variable's value.
    const tail = Scrubber.of(process.env, { all: true })
      .scrub(lastLines(lines.join("\n"), 10))
      .slice(-1500)
      .replaceAll("\n", " · ");
    const isUnseen = tail === "" && /JobLaunchFailure|RaisedSignal:53/.test(state?.detail ?? "");
    const advice = isUnseen
      ? ` Its node may not see ${this.folder ?? ""}: set "folder" to one that all nodes share.`
      : "";
    const how = state ? `ended${state.detail && ` (${state.detail})`}` : "is no longer known there";
    return `task ${id} of "${this.name}" ${how}.${advice}${tail && ` ${tail}`}`;
  }

  /** A node of Slurm's that is down may come back, and counts. */
  #capacities({ slurm }: LaunchOptions): Resources[] {
    const wanted = { ...this.config.slurm, ...slurm }.partition?.split(",");
    return this.info.nodes
      .filter(({ isAlive, partitions }) =>
        partitions ? partitions.some((name) => wanted?.includes(name) ?? true) : isAlive,
      )
      .map(({ total }) => total);
  }

  #note(news: Partial<Engine["info"]>): void {
    const before = JSON.stringify(this.info);
    this.info = { ...this.info, ...news };
    if (JSON.stringify(this.info) !== before) this.changed();
  }
}
