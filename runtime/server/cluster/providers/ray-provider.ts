import { createHash } from "node:crypto";
import { amountOf, type Resources, withoutZeros } from "../../../contracts/cluster/resources";
import type { NodeInfo } from "../../../contracts/cluster/status";
import type { Launch, Provider, TaskState } from "./provider";
import { complaintIn, type RayClient, type RayReply } from "./ray-client";

// The parts of Ray's replies that are read here.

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

interface RayClusterStatus {
  readonly data?: {
    readonly clusterStatus?: {
      readonly loadMetricsReport?: {
        readonly usageByNode?: Record<string, Record<string, [used: number, total: number]>>;
      };
    } | null;
  };
}

const SCRIPT_FILE = "launch.sh";
/** Starting or stopping takes one request for each task. The caller of `start` submits the remaining tasks later. */
const TASKS_AT_ONCE = 20;
/** For more jobs than this, listing all of the cluster's jobs is cheaper than looking up each one. */
const MAX_SINGLE_LOOKUPS = 16;
/** Ray gives up on a job that has waited for a quarter of an hour, or whose node has gone. Neither is the job's fault. */
const LOST_ERROR_TYPES = ["JOB_SUPERVISOR_ACTOR_START_TIMEOUT", "JOB_SUPERVISOR_ACTOR_DIED"];

const isNotFound = ({ status }: RayReply): boolean => status === 404;
const isDuplicateJob = (reply: RayReply): boolean => complaintIn(reply).includes("already exists");

/**
 * Runs each task as a job of Ray's Jobs API. The task's name is the job's id, and Ray refuses an id that it has seen,
 * so repeating a submission never starts a task twice.
 */
export class RayProvider implements Provider {
  constructor(private readonly client: RayClient) {}

  async start({ names, script, needs, files, variables, maxParallel }: Launch): Promise<string[]> {
    const workingDir = await this.#upload({ ...files, [SCRIPT_FILE]: Buffer.from(script) });
    const offered = names.slice(0, Math.min(TASKS_AT_ONCE, maxParallel ?? Infinity));
    const taken: string[] = [];
    for (const [index, name] of offered.entries()) {
      const body = {
        submission_id: name,
        entrypoint: `exec bash ${SCRIPT_FILE} ${index}`,
        entrypoint_num_cpus: needs.CPU,
        entrypoint_num_gpus: needs.GPU,
        entrypoint_memory: needs.memory,
        // With SIGINT as the stop signal, a task can tell a cancellation from the SIGTERM of a node that is going away.
        runtime_env: { working_dir: workingDir, env_vars: { ...variables, RAY_JOB_STOP_SIGNAL: "SIGINT" } },
      };
      try {
        await this.client.request("POST", "/api/jobs/", { body, tolerate: isDuplicateJob });
      } catch (error) {
        if (taken.length === 0) throw error;
        // The caller must learn which tasks were taken. If the fault lasts, submitting the rest will report it.
        break;
      }
      taken.push(name);
    }
    return taken;
  }

  async find(names: readonly string[]): Promise<(string | undefined)[]> {
    const known = await this.states(names);
    return names.map((name) => (known.has(name) ? name : undefined));
  }

  async states(ids: readonly string[]): Promise<Map<string, TaskState>> {
    const jobs = await this.#findJobs(ids);
    return new Map(jobs.map((job) => [job.submission_id ?? "", stateOf(job)]));
  }

  /** Ray leaves a pending job pending, and stops it as soon as it starts. */
  async stop(ids: readonly string[]): Promise<void> {
    for (let first = 0; first < ids.length; first += TASKS_AT_ONCE) {
      const batch = ids.slice(first, first + TASKS_AT_ONCE);
      await Promise.all(
        batch.map((id) => this.client.request("POST", `${jobPath(id)}/stop`, { tolerate: isNotFound })),
      );
    }
  }

  async output(id: string): Promise<string> {
    // Ray answers with 500 for a job whose node has gone, since the log has gone with the node.
    const isGone = (reply: RayReply): boolean => isNotFound(reply) || reply.status === 500;
    const { status, text } = await this.client.request("GET", `${jobPath(id)}/logs`, { tolerate: isGone });
    return status === 200 ? (JSON.parse(text) as { logs: string }).logs : "";
  }

  follow(id: string, onText: (text: string) => void, signal: AbortSignal): Promise<void> {
    return this.client.stream(`${jobPath(id)}/logs/tail`, onText, signal);
  }

  async nodes(): Promise<NodeInfo[]> {
    const [listed, status] = await Promise.all([
      this.client.json<{ data: { result: { result: RayNode[] } } }>("/api/v0/nodes?limit=10000"),
      // The nodes are worth listing even without their usage.
      this.client.json<RayClusterStatus>("/api/cluster_status").catch((): RayClusterStatus => ({})),
    ]);
    const usage = status.data?.clusterStatus?.loadMetricsReport?.usageByNode ?? {};
    return listed.data.result.result.map((node) => ({
      id: node.node_id,
      name: node.is_head_node ? `${node.node_name} (head)` : node.node_name,
      isAlive: node.state === "ALIVE",
      total: standardResources((name) => amountOf(node.resources_total, name)),
      used: standardResources((name) => usage[node.node_id]?.[name]?.[0] ?? 0),
    }));
  }

  /** The address from which this machine connects to Ray. */
  async ownAddress(): Promise<string> {
    await this.client.request("GET", "/api/version");
    return this.client.localAddress as string;
  }

  /** The result may hold other jobs too. */
  async #findJobs(ids: readonly string[]): Promise<RayJob[]> {
    if (ids.length > MAX_SINGLE_LOOKUPS) return this.client.json<RayJob[]>("/api/jobs/");
    const replies = await Promise.all(
      ids.map((id) => this.client.request("GET", jobPath(id), { tolerate: isNotFound })),
    );
    return replies.filter((reply) => !isNotFound(reply)).map(({ text }) => JSON.parse(text) as RayJob);
  }

  /** Uploads the files as a package, unless Ray has them already, and gives the package's URI. */
  async #upload(files: Record<string, Uint8Array>): Promise<string> {
    const hash = createHash("sha1");
    for (const [name, bytes] of Object.entries(files)) hash.update(`${name}\0${bytes.length}\0`).update(bytes);
    const name = `_ray_pkg_${hash.digest("hex")}.zip`;
    const path = `/api/packages/gcs/${name}`;
    // Asking for a package also keeps Ray from dropping it for the next minutes.
    const lookup = await this.client.request("GET", path, { tolerate: isNotFound });
    if (isNotFound(lookup)) {
      const { zipSync } = await import("fflate");
      await this.client.request("PUT", path, { body: zipSync(files, { level: 1 }) });
    }
    return `gcs://${name}`;
  }
}

function jobPath(id: string): string {
  return `/api/jobs/${encodeURIComponent(id)}`;
}

/** Leaves out the resources that only Ray knows, such as its object store. */
function standardResources(amountFor: (name: string) => number): Resources {
  return withoutZeros({ CPU: amountFor("CPU"), GPU: amountFor("GPU"), memory: amountFor("memory") });
}

function stateOf({ status, error_type: errorType, message }: RayJob): TaskState {
  if (status === "PENDING") return { phase: "pending", detail: "resources" };
  if (status === "RUNNING") return { phase: "running", detail: "" };
  if (status === "STOPPED") return { phase: "cancelled", detail: "" };
  // Ray appends the end of the log to its message. The log is fetched separately, with `output`.
  const detail = (message ?? status).replace(/, last available logs.*/s, "").slice(0, 1000);
  return { phase: LOST_ERROR_TYPES.includes(errorType ?? "") ? "lost" : "ended", detail };
}
