// Real engines on loopback. Neither can reach anything else, since isolated.sh gives them a network of their own.
import assert from "node:assert/strict";
import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { chmodSync, existsSync, mkdirSync, openSync, writeFileSync } from "node:fs";
import { availableParallelism, hostname } from "node:os";
import { join } from "node:path";
import { processes } from "./processes";
import { scratchFolder } from "./project";
import { RAY_PREFIX } from "./python";
import { until, untilTolerant } from "./wait";

/** Daemons that are ended, with all that they have started, by their ids. */
class Daemons {
  readonly folder = scratchFolder("troupe-engine-");
  readonly #started: ChildProcess[] = [];

  start(command: string, args: string[], env: NodeJS.ProcessEnv) {
    const log = openSync(join(this.folder.path, "daemons.log"), "a");
    const child = spawn(command, args, { env, cwd: this.folder.path, stdio: ["ignore", log, log] });
    this.#started.push(child);
    return child;
  }

  adopt(child: ChildProcess) {
    this.#started.push(child);
  }

  /** These processes and their descendants. */
  pids(children = this.#started) {
    const rows = execFileSync("ps", ["-axo", "pid=,ppid="], { encoding: "utf8" }).trim().split("\n");
    const pairs = rows.map((row) => row.trim().split(/\s+/).map(Number) as [number, number]);
    const found = new Set(
      children.filter((child) => child.exitCode === null && !child.signalCode).map(({ pid }) => pid!),
    );
    for (const pid of found) for (const [other, parent] of pairs) if (parent === pid) found.add(other);
    return [...found];
  }

  async kill(...children: ChildProcess[]) {
    const doomed = this.pids(children);
    for (const pid of doomed) {
      try {
        process.kill(pid, "SIGKILL");
      } catch {
        // It has ended by itself.
      }
    }
    await until(() => !processes().some(({ pid }) => doomed.includes(pid)));
  }

  async stop() {
    await this.kill(...this.#started);
    this.folder[Symbol.dispose]();
  }
}

export const RAY_ADDRESS = "http://127.0.0.1:8265";

/** Keeps a second node from looking up its own address by a route to the outside. */
const PINNED_RAY = `import os,ray._private.services as s; from ray.scripts.scripts import main; s.node_ip_address_from_perspective=lambda a=None:"127.0.0.1"; os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"]="0"; main()`;

/** Begins to start a head. A bare one is for benchmarks: it has all the CPUs, room for data, and no dashboard. */
export function launchRay({ token, isBare = false }: { token?: string | undefined; isBare?: boolean }) {
  assert.ok(process.env.TROUPE_TEST_ISOLATED, "Ray is started only in a network of its own.");
  const daemons = new Daemons();
  const { path } = daemons.folder;
  // This file and the report's URL keep Ray from probing for a cloud and from reporting that it does not report.
  writeFileSync(join(path, "ray_bootstrap_config.yaml"), "{}\n");
  const env = {
    PATH: `${join(RAY_PREFIX, "bin")}:${process.env.PATH}`,
    HOME: path,
    RAY_USAGE_STATS_ENABLED: "0",
    RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER: "0",
    RAY_USAGE_STATS_REPORT_URL: "http://127.0.0.1:18999/",
    ...(token && { RAY_AUTH_MODE: "token", RAY_AUTH_TOKEN: token }),
  };
  const [cpus, storeBytes] = isBare ? [availableParallelism(), 2e9] : [1, 1e8];
  const common = `start --block --num-cpus ${cpus} --object-store-memory ${storeBytes} --disable-usage-stats`.split(
    " ",
  );
  const head = "--head --node-ip-address 127.0.0.1 --port 6379 --dashboard-host 127.0.0.1 --dashboard-port 8265".split(
    " ",
  );
  daemons.start("ray", [...common, ...head, "--temp-dir", path, `--include-dashboard=${!isBare}`], env);
  return { daemons, env, common };
}

/** A head with one CPU, and on request a second node with another. */
export async function startRay(token?: string) {
  const { daemons, env, common } = launchRay({ token });
  const get = async (route: string): Promise<any> =>
    (await fetch(RAY_ADDRESS + route, { headers: token ? { authorization: `Bearer ${token}` } : {} })).json();
  const hasNodes = (amount: number) =>
    untilTolerant(
      async () =>
        (await get("/api/v0/nodes")).data.result.result.filter(({ state }) => state === "ALIVE").length === amount,
      120_000,
    );
  await hasNodes(1).catch((error) => daemons.stop().then(() => Promise.reject(error)));

  return {
    get,
    hasNodes,
    stop: () => daemons.stop(),
    /** Gives the function that kills it. */
    async addNode() {
      const own = "--address 127.0.0.1:6379 --node-ip-address 127.0.0.2 --dashboard-agent-listen-port 52366".split(" ");
      const ports = "--min-worker-port 20000 --max-worker-port 20999".split(" ");
      const node = daemons.start("python", ["-c", PINNED_RAY, ...common, ...own, ...ports], {
        ...env,
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER: "1",
      });
      await hasNodes(2);
      return () => daemons.kill(node);
    },
  };
}

/** One node that poses as eight CPUs, and whose arrays hold four jobs. It sets `SLURM_CONF` for as long as it runs. */
export async function startSlurm() {
  const daemons = new Daemons();
  const { path } = daemons.folder;
  const host = hostname().split(".")[0]!;
  chmodSync(path, 0o755);
  for (const name of ["state", "spool"]) mkdirSync(join(path, name));
  const settings = [
    `ClusterName=test SlurmctldHost=${host}(127.0.0.1) SlurmUser=root AuthType=auth/munge AuthInfo=socket=${path}/munge.sock`,
    `StateSaveLocation=${path}/state SlurmdSpoolDir=${path}/spool SlurmctldPidFile=${path}/ctld.pid SlurmdPidFile=${path}/d.pid`,
    "ProctrackType=proctrack/linuxproc TaskPlugin=task/none MpiDefault=none MailProg=/bin/true ReturnToService=2",
    "SelectType=select/cons_tres SelectTypeParameters=CR_CPU SlurmdParameters=config_overrides",
    "SchedulerParameters=batch_sched_delay=0,sched_interval=2 MaxArraySize=4 KillWait=10",
  ].flatMap((line) => line.split(" "));
  const layout = [
    `NodeName=${host} NodeAddr=127.0.0.1 CPUs=8 RealMemory=2000`,
    "PartitionName=main Nodes=ALL Default=YES MaxTime=INFINITE State=UP",
  ];
  process.env.SLURM_CONF = join(path, "slurm.conf");
  writeFileSync(process.env.SLURM_CONF, [...settings, ...layout, ""].join("\n"));
  const run = (command: string, ...args: string[]) =>
    execFileSync(command, args, { encoding: "utf8", timeout: 20_000, stdio: "pipe" }).trim();

  run("mungekey", "-c", "-k", `${path}/munge.key`);
  const files = ["key-file=munge.key", "socket=munge.sock", "pid-file=munge.pid", "seed-file=munge.seed"];
  daemons.start("munged", ["-F", "-f", ...files.map((file) => `--${file.replace("=", `=${path}/`)}`)], process.env);
  await until(() => existsSync(`${path}/munge.sock`));
  daemons.start("slurmctld", ["-D"], process.env);
  daemons.start("slurmd", ["-D", "-N", host], process.env);
  await untilTolerant(() => run("sinfo", "-h", "-o", "%T") === "idle");

  return {
    run,
    async stop() {
      run("scancel", "--user=root");
      await untilTolerant(() => run("squeue", "-h") === "").finally(() => daemons.stop());
      delete process.env.SLURM_CONF;
    },
  };
}
