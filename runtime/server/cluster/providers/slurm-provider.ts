import { execFile } from "node:child_process";
import { mkdirSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { ignore } from "../../../base/deferred";
import type { NodeInfo } from "../../../contracts/cluster/status";
import { troupeError } from "../../../contracts/errors/errors";
import { LogReader } from "../../../storage/log-reader";
import type { Launch, Provider, TaskState } from "./provider";
import { NODE_FORMAT, QUEUE_FORMAT, readNodes, readQueue } from "./slurm-output";

const QUERY_MS = 8000;
const SUBMIT_MS = 30_000;
const DEFAULT_MAX_ARRAY_SIZE = 1001;
const OWN_JOBS = ["--noheader", "--all", "--states=all", `--user=${process.getuid?.() ?? ""}`];
const IDS_AT_ONCE = 1000;
const MAX_OUTPUT_BYTES = 64 * 1024;

/** Runs tasks as batch jobs and arrays, through Slurm's own commands. */
export class SlurmProvider implements Provider {
  #maxArraySize: number | undefined;

  /** The nodes must share `logFolder`. */
  constructor(
    private readonly cluster: string,
    private readonly logFolder: string,
  ) {}

  async start(launch: Launch): Promise<string[]> {
    const { names, script, variables, maxParallel, isRepeatable } = launch;
    const tasks = names.length;
    mkdirSync(this.logFolder, { recursive: true, mode: 0o700 });
    // A submitter that is itself in a job has variables that sbatch would take for options.
    const own = Object.entries(launch.env).filter(([name]) => !name.startsWith("SLURM_") || name === "SLURM_CONF");
    const env = { SLURM_CONF: process.env.SLURM_CONF, ...Object.fromEntries(own), ...variables };
    const size = tasks === 1 ? 1 : Math.min(tasks, await this.#arrayLimit());
    const array = size === 1 ? [] : [`--array=0-${size - 1}${maxParallel === undefined ? "" : `%${maxParallel}`}`];
    const log = `--output=${this.logFolder.replaceAll("%", "%%")}/${size === 1 ? "%j" : "%A_%a"}.log`;
    const known = isRepeatable
      ? await this.#run("squeue", [...OWN_JOBS, `--name=${names[0] ?? ""}`, "--format=%F"])
      : "";
    const printed = known || (await this.#run("sbatch", [...array, log, ...optionsOf(launch)], { env, input: script }));
    const id = /^\d+/m.exec(printed)?.[0];
    if (!id) throw troupeError("CLUSTER_REFUSED", `sbatch gave no job id, but: ${printed}`);
    return size === 1 ? [id] : Array.from({ length: size }, (_, index) => `${id}_${index}`);
  }

  async states(ids: readonly string[]): Promise<Map<string, TaskState>> {
    // Asking by id fails for one that Slurm has forgotten.
    const args = [...OWN_JOBS, "--array", `--Format=${QUEUE_FORMAT}`];
    const wanted = new Set(ids);
    const rows = readQueue(await this.#run("squeue", args)).filter(({ id }) => wanted.has(id));
    // Slurm holds a requeued job back for two minutes.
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

  async #arrayLimit(): Promise<number> {
    if (this.#maxArraySize !== undefined) return this.#maxArraySize;
    const config = await this.#run("scontrol", ["show", "config"]);
    const limits = [...config.matchAll(/(?:MaxArraySize\s*= |max_array_tasks=)(\d+)/g)].map((match) =>
      Number(match[1]),
    );
    return (this.#maxArraySize = Math.max(1, Math.min(...(limits.length > 0 ? limits : [DEFAULT_MAX_ARRAY_SIZE]))));
  }

  #run(command: string, args: string[], submission?: { env: NodeJS.ProcessEnv; input: string }): Promise<string> {
    const timeout = submission ? SUBMIT_MS : QUERY_MS;
    const options = { env: submission?.env, timeout, killSignal: "SIGKILL", maxBuffer: 64 * 2 ** 20 } as const;
    return new Promise((resolve, reject) => {
      const child = execFile(command, args, options, (error, stdout, stderr) => {
        if (!error) return resolve(stdout);
        const said = stderr.trim().replaceAll(`${command}: error: `, "").replaceAll("\n", ". ");
        const isRefusal =
          submission && typeof error.code === "number" && !/contact|connect|config.* source/i.test(said);
        if (isRefusal) return reject(troupeError("CLUSTER_REFUSED", `Cluster "${this.cluster}" refused it: ${said}.`));
        const why =
          error.code === "ENOENT"
            ? `there is no ${command} here. Run Troupe on its login node, as in a remote window`
            : error.killed
              ? `${command} had no answer within ${timeout / 1000} s`
              : `${command} says: ${said}`;
        reject(troupeError("CLUSTER_UNAVAILABLE", `Cluster "${this.cluster}" cannot be reached: ${why}.`));
      });
      child.stdin?.on("error", ignore).end(submission?.input);
    });
  }
}

/** These are arguments, and no shell reads them. The user's own come last, and so override ours. */
function optionsOf({
  names: [name],
  needs,
  timeoutMin,
  after,
  slurm: { partition, account, qos, extra = [] } = {},
}: Launch): string[] {
  const values = {
    "job-name": name,
    nodes: 1,
    ntasks: 1,
    "cpus-per-task": Math.ceil(needs.CPU ?? 1),
    gres: needs.GPU && `gpu:${needs.GPU}`,
    mem: needs.memory && `${Math.ceil(needs.memory / 2 ** 20)}M`,
    time: timeoutMin && Math.ceil(timeoutMin),
    dependency: after && `afterany:${after.replace(/_.*/, "")}`,
    "open-mode": "append",
    export: "ALL",
    partition,
    account,
    qos,
  };
  const given = Object.entries(values).flatMap(([key, value]) => (value === undefined ? [] : `--${key}=${value}`));
  return ["--parsable", "--requeue", ...given, ...extra];
}
