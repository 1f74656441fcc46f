import { execFile, type ExecFileException } from "node:child_process";
import { mkdirSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { ignore } from "../../../base/deferred";
import type { NodeInfo } from "../../../contracts/cluster/status";
import { troupeError } from "../../../contracts/errors/errors";
import { maskSecrets } from "../../../storage/known-secrets";
import { LogReader } from "../../../storage/log-reader";
import type { Launch, Provider, TaskState } from "./provider";
import { NODE_FORMAT, QUEUE_FORMAT, readNodes, readQueue } from "./slurm-output";

const QUERY_LIMIT_MS = 8000;
const SUBMIT_LIMIT_MS = 30_000;
/** Slurm's own default for `MaxArraySize`. */
const DEFAULT_MAX_ARRAY_SIZE = 1001;
/** The arguments with which `squeue` lists all jobs of this user, including the ones that have just ended. */
const OWN_JOBS = ["--noheader", "--all", "--states=all", `--user=${process.getuid?.() ?? ""}`];
const IDS_AT_ONCE = 1000;
const MAX_OUTPUT_BYTES = 64 * 1024;

/** Runs a single task as a batch job and several as a job array, through Slurm's own commands. */
export class SlurmProvider implements Provider {
  #maxArraySize: number | undefined;

  /** The nodes must share `logFolder`. */
  constructor(
    private readonly cluster: string,
    private readonly logFolder: string,
  ) {}

  async start(launch: Launch): Promise<string[]> {
    const { names, isRepeatable } = launch;
    mkdirSync(this.logFolder, { recursive: true, mode: 0o700 });
    const earlier = isRepeatable ? await this.find(names) : [];
    if (earlier.length > 0) return earlier;
    const size = await this.#sizeOf(names);
    const printed = await this.#submit(launch, size);
    const ids = taskIdsIn(printed, size);
    if (ids.length === 0) throw troupeError("CLUSTER_REFUSED", `sbatch gave no job id, but: ${printed}`);
    return ids;
  }

  /** A launch is one job or array, which has the name of its first task. */
  async find(names: readonly string[]): Promise<string[]> {
    const printed = await this.#run("squeue", [...OWN_JOBS, `--name=${names[0] ?? ""}`, "--format=%F"]);
    return taskIdsIn(printed, await this.#sizeOf(names));
  }

  async states(ids: readonly string[]): Promise<Map<string, TaskState>> {
    // All jobs are listed, because asking by id fails for a job that Slurm has forgotten.
    const printed = await this.#run("squeue", [...OWN_JOBS, "--array", `--Format=${QUEUE_FORMAT}`]);
    const wanted = new Set(ids);
    const rows = readQueue(printed).filter(({ id }) => wanted.has(id));
    // Slurm holds a requeued job back for two minutes, unless it is given an earlier start time.
    for (const { id, detail, restarts } of rows) {
      if (detail === "BeginTime" && restarts > 0) {
        await this.#run("scontrol", ["update", `JobId=${id}`, "StartTime=now"]).catch(ignore);
      }
    }
    return new Map(rows.map((row) => [row.id, row]));
  }

  async stop(ids: readonly string[]): Promise<void> {
    for (let first = 0; first < ids.length; first += IDS_AT_ONCE) {
      await this.#run("scancel", ["--quiet", ...ids.slice(first, first + IDS_AT_ONCE)]);
    }
  }

  output(id: string): Promise<string> {
    return Promise.resolve(new LogReader(join(this.logFolder, `${id}.log`), MAX_OUTPUT_BYTES).read());
  }

  async nodes(): Promise<NodeInfo[]> {
    return readNodes(await this.#run("sinfo", ["--noheader", "--Node", "--all", `--Format=${NODE_FORMAT}`]));
  }

  ownAddress(): Promise<string> {
    return Promise.resolve(hostname());
  }

  /** How many of these tasks one launch takes. */
  async #sizeOf(names: readonly string[]): Promise<number> {
    return names.length === 1 ? 1 : Math.min(names.length, await this.#arrayLimit());
  }

  /** Submits the first `size` tasks of the launch, and gives what `sbatch` printed. */
  #submit(launch: Launch, size: number): Promise<string> {
    const throttle = launch.maxParallel === undefined ? "" : `%${launch.maxParallel}`;
    const array = size === 1 ? [] : [`--array=0-${size - 1}${throttle}`];
    // Either pattern names a task's log after its id, which is where `output` looks.
    const log = `--output=${this.logFolder.replaceAll("%", "%%")}/${size === 1 ? "%j" : "%A_%a"}.log`;
    const submission = { env: sbatchEnvironment(launch), script: launch.script };
    return this.#run("sbatch", [...array, log, ...sbatchOptions(launch)], submission);
  }

  /** The most tasks that one array may have. */
  async #arrayLimit(): Promise<number> {
    if (this.#maxArraySize !== undefined) return this.#maxArraySize;
    const config = await this.#run("scontrol", ["show", "config"]);
    const matches = [...config.matchAll(/(?:MaxArraySize\s*= |max_array_tasks=)(\d+)/g)];
    const limits = matches.map((match) => Number(match[1]));
    this.#maxArraySize = limits.length > 0 ? Math.max(1, Math.min(...limits)) : DEFAULT_MAX_ARRAY_SIZE;
    return this.#maxArraySize;
  }

  #run(command: string, args: string[], submission?: { env: NodeJS.ProcessEnv; script: string }): Promise<string> {
    const timeout = submission ? SUBMIT_LIMIT_MS : QUERY_LIMIT_MS;
    const options = { env: submission?.env, timeout, killSignal: "SIGKILL", maxBuffer: 64 * 2 ** 20 } as const;
    return new Promise((resolve, reject) => {
      const child = execFile(command, args, options, (error, stdout, stderr) => {
        if (error) reject(this.#explainFailure(command, error, stderr, timeout));
        else resolve(stdout);
      });
      child.stdin?.on("error", ignore).end(submission?.script);
    });
  }

  /** Tells a job that Slurm has refused, which is final, from a controller that cannot be reached, which may pass. */
  #explainFailure(command: string, error: ExecFileException, stderr: string, limitMs: number): Error {
    // Slurm may quote an option whose value `troupe.json` takes from a variable.
    const complaint = maskSecrets(stderr).trim().replaceAll(`${command}: error: `, "").replaceAll("\n", ". ");
    const hasExitCode = typeof error.code === "number";
    if (command === "sbatch" && hasExitCode && !/contact|connect|config.* source/i.test(complaint)) {
      return troupeError("CLUSTER_REFUSED", `Cluster "${this.cluster}" refused it: ${complaint}.`);
    }
    const unreachable = (why: string): Error =>
      troupeError("CLUSTER_UNAVAILABLE", `Cluster "${this.cluster}" cannot be reached: ${why}.`);
    if (error.code === "ENOENT") {
      return unreachable(`there is no ${command} here. Run Troupe on its login node, as in a remote window`);
    }
    if (error.killed) return unreachable(`${command} had no answer within ${limitMs / 1000} s`);
    return unreachable(`${command} says: ${complaint}`);
  }
}

/** The ids of the tasks of the job or array whose own id Slurm has printed, if it has printed one. */
function taskIdsIn(printed: string, size: number): string[] {
  const id = /^\d+/m.exec(printed)?.[0];
  if (!id) return [];
  return size === 1 ? [id] : Array.from({ length: size }, (_, index) => `${id}_${index}`);
}

/** A submitter that itself runs in a job has `SLURM_` variables, which `sbatch` would take for options. */
function sbatchEnvironment({ env, variables }: Launch): NodeJS.ProcessEnv {
  const kept = Object.entries(env).filter(([name]) => !name.startsWith("SLURM_") || name === "SLURM_CONF");
  return { SLURM_CONF: process.env.SLURM_CONF, ...Object.fromEntries(kept), ...variables };
}

/** No shell reads these arguments, so they need no quoting. The user's `extra` come last, and so override the others. */
function sbatchOptions({ names, needs, timeoutMin, after, slurm = {} }: Launch): string[] {
  const values = {
    "job-name": names[0],
    nodes: 1,
    ntasks: 1,
    "cpus-per-task": Math.ceil(needs.CPU ?? 1),
    gres: needs.GPU && `gpu:${needs.GPU}`,
    mem: needs.memory && `${Math.ceil(needs.memory / 2 ** 20)}M`,
    time: timeoutMin && Math.ceil(timeoutMin),
    // Without its index, a task's id stands for the whole array.
    dependency: after && `afterany:${after.replace(/_.*/, "")}`,
    "open-mode": "append",
    export: "ALL",
    partition: slurm.partition,
    account: slurm.account,
    qos: slurm.qos,
  };
  const given = Object.entries(values).flatMap(([key, value]) => (value === undefined ? [] : `--${key}=${value}`));
  return ["--parsable", "--requeue", ...given, ...(slurm.extra ?? [])];
}
