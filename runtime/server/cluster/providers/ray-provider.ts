import { createHash } from "node:crypto";
import { messageOf } from "../../../base/thrown";
import { amountOf, type Resources, withoutZeros } from "../../../contracts/cluster/resources";
import type { NodeInfo } from "../../../contracts/cluster/status";
import type { Launch, Provider, TaskState } from "./provider";
import type { RayClient } from "./ray-client";

interface RayJob {
  readonly submission_id: string | null;
  readonly status: "PENDING" | "RUNNING" | "SUCCEEDED" | "FAILED" | "STOPPED";
  readonly error_type: string | null;
  readonly message: string | null;
}

interface RayNode {
  readonly node_id: string;
  readonly node_name: string;
  readonly is_head_node: boolean;
  readonly state: string;
  readonly resources_total: Resources;
}

interface ClusterStatus {
  readonly data?: {
    readonly clusterStatus?: {
      readonly loadMetricsReport?: {
        readonly usageByNode?: Record<string, Record<string, [used: number, total: number]>>;
      };
    } | null;
  };
}

const SCRIPT = "launch.sh";
/** Each task is a request of its own. The caller comes back with the rest. */
const TASKS_AT_ONCE = 20;
/** For more jobs than this it is cheaper to list all of the cluster's. */
const MAX_SINGLE_LOOKUPS = 16;
/** Ray gives up on a job that has waited for a quarter of an hour, or whose node has gone. Neither is the job's fault. */
const LOSSES = ["JOB_SUPERVISOR_ACTOR_START_TIMEOUT", "JOB_SUPERVISOR_ACTOR_DIED"];

/** Runs tasks as jobs of Ray's Jobs API. */
export class RayProvider implements Provider {
  constructor(private readonly client: RayClient) {}

  async start({ names, script, needs, files, variables, maxParallel }: Launch): Promise<string[]> {
    const workingDir = await this.#upload({ ...files, [SCRIPT]: Buffer.from(script) });
    const ids: string[] = [];
    for (const [task, id] of names.slice(0, Math.min(TASKS_AT_ONCE, maxParallel ?? Infinity)).entries()) {
      try {
        await this.client.request("POST", "/api/jobs/", {
          submission_id: id,
          entrypoint: `exec bash ${SCRIPT} ${task}`,
          entrypoint_num_cpus: needs.CPU,
          entrypoint_num_gpus: needs.GPU,
          entrypoint_memory: needs.memory,
          // The stop signal tells a cancellation from the SIGTERM of a node that is going away.
          runtime_env: { working_dir: workingDir, env_vars: { ...variables, RAY_JOB_STOP_SIGNAL: "SIGINT" } },
        });
      } catch (error) {
        if (!messageOf(error).includes("already exists")) return task === 0 ? Promise.reject(error) : ids;
      }
      ids.push(id);
    }
    return ids;
  }

  async states(ids: readonly string[]): Promise<Map<string, TaskState>> {
    const lookUp = async (id: string): Promise<RayJob[]> => {
      const { status, text } = await this.client.request("GET", jobPath(id), undefined, [404]);
      return status === 404 ? [] : [JSON.parse(text) as RayJob];
    };
    const jobs =
      ids.length > MAX_SINGLE_LOOKUPS
        ? await this.client.json<RayJob[]>("/api/jobs/")
        : (await Promise.all(ids.map(lookUp))).flat();
    return new Map(jobs.map((job) => [job.submission_id ?? "", stateOf(job)]));
  }

  /** A pending job stays pending, and is stopped as soon as Ray starts it. */
  async stop(ids: readonly string[]): Promise<void> {
    for (let first = 0; first < ids.length; first += TASKS_AT_ONCE) {
      const some = ids.slice(first, first + TASKS_AT_ONCE);
      await Promise.all(some.map((id) => this.client.request("POST", `${jobPath(id)}/stop`, undefined, [404])));
    }
  }

  async output(id: string): Promise<string> {
    // The log of a job whose node has gone is gone too.
    const { status, text } = await this.client.request("GET", `${jobPath(id)}/logs`, undefined, [404, 500]);
    return status === 200 ? (JSON.parse(text) as { logs: string }).logs : "";
  }

  follow(id: string, onText: (text: string) => void, signal: AbortSignal): Promise<void> {
    return this.client.stream(`${jobPath(id)}/logs/tail`, onText, signal);
  }

  async nodes(): Promise<NodeInfo[]> {
    const [listed, status] = await Promise.all([
      this.client.json<{ data: { result: { result: RayNode[] } } }>("/api/v0/nodes?limit=10000"),
      this.client.json<ClusterStatus>("/api/cluster_status").catch((): ClusterStatus => ({})),
    ]);
    const usage = status.data?.clusterStatus?.loadMetricsReport?.usageByNode ?? {};
    const known = (amount: (name: string) => number): Resources =>
      withoutZeros(Object.fromEntries(["CPU", "GPU", "memory"].map((name) => [name, amount(name)])));
    return listed.data.result.result.map(({ node_id: id, node_name, is_head_node, state, resources_total }) => ({
      id,
      name: is_head_node ? `${node_name} (head)` : node_name,
      isAlive: state === "ALIVE",
      total: known((name) => amountOf(resources_total, name)),
      used: known((name) => usage[id]?.[name]?.[0] ?? 0),
    }));
  }

  async ownAddress(): Promise<string> {
    await this.client.request("GET", "/api/version");
    return this.client.localAddress as string;
  }

  /** Asking for a package also keeps Ray from dropping it for the next minutes. */
  async #upload(files: Record<string, Uint8Array>): Promise<string> {
    const hash = createHash("sha1");
    for (const [name, bytes] of Object.entries(files)) hash.update(`${name}\0${bytes.length}\0`).update(bytes);
    const name = `_ray_pkg_${hash.digest("hex")}.zip`;
    const path = `/api/packages/gcs/${name}`;
    if ((await this.client.request("GET", path, undefined, [404])).status === 404) {
      const { zipSync } = await import("fflate");
      await this.client.request("PUT", path, zipSync(files, { level: 1 }));
    }
    return `gcs://${name}`;
  }
}

function jobPath(id: string): string {
  return `/api/jobs/${encodeURIComponent(id)}`;
}

function stateOf({ status, error_type: type, message }: RayJob): TaskState {
  if (status === "PENDING") return { phase: "pending", detail: "resources" };
  if (status === "RUNNING") return { phase: "running", detail: "" };
  if (status === "STOPPED") return { phase: "cancelled", detail: "" };
  // What follows is the end of the log, which is asked for separately.
  const detail = (message ?? status).replace(/, last available logs.*/s, "").slice(0, 1000);
  return { phase: LOSSES.includes(type ?? "") ? "lost" : "ended", detail };
}
