import { spawn } from "node:child_process";
import { closeSync, mkdirSync, openSync, statSync, writeFileSync } from "node:fs";
import { hostname, uptime } from "node:os";
import { join } from "node:path";
import { randomId } from "../../../base/ids";
import type { NodeInfo } from "../../../contracts/cluster/status";
import { readIfThere } from "../../../storage/job-folder";
import { thisMachine } from "../machine";
import type { Launch, Provider, TaskState } from "./provider";

/** This machine as a cluster of one node, to rehearse on. It has no queue: each task is a process that starts at once. */
export class LocalProvider implements Provider {
  constructor(private readonly logFolder: string) {}

  start({ script, env, variables }: Launch): Promise<string[]> {
    const name = randomId();
    mkdirSync(this.logFolder, { recursive: true, mode: 0o700 });
    const path = join(this.logFolder, `${name}.sh`);
    const log = openSync(join(this.logFolder, `${name}.log`), "a", 0o600);
    writeFileSync(path, script, { mode: 0o600 });
    const child = spawn("bash", [path, "0"], {
      env: { ...env, ...variables },
      detached: true,
      stdio: ["ignore", log, log],
    });
    closeSync(log);
    child.unref();
    return new Promise((resolve, reject) =>
      child.on("spawn", () => resolve([`${child.pid ?? 0}-${name}`])).on("error", reject),
    );
  }

  states(ids: readonly string[]): Promise<Map<string, TaskState>> {
    const stateOf = (id: string): TaskState => ({ phase: this.#signal(id, 0) ? "running" : "ended", detail: "" });
    return Promise.resolve(new Map(ids.map((id) => [id, stateOf(id)])));
  }

  stop(ids: readonly string[]): Promise<void> {
    for (const id of ids) this.#signal(id, "SIGINT");
    return Promise.resolve();
  }

  output(id: string): Promise<string> {
    return Promise.resolve(readIfThere(this.#logOf(id))?.toString() ?? "");
  }

  nodes(): Promise<NodeInfo[]> {
    return Promise.resolve([
      { id: hostname(), name: hostname(), isAlive: true, total: thisMachine().resources, used: {} },
    ]);
  }

  ownAddress(): Promise<string> {
    return Promise.resolve("127.0.0.1");
  }

  #logOf(id: string): string {
    return join(this.logFolder, `${id.replace(/^\d+-/, "")}.log`);
  }

  /** Says whether the task's process is there. After a reboot its number may be another process's. */
  #signal(id: string, signal: NodeJS.Signals | 0): boolean {
    try {
      const isSinceBoot = statSync(this.#logOf(id)).mtimeMs > Date.now() - uptime() * 1000;
      return isSinceBoot && process.kill(-parseInt(id, 10), signal);
    } catch {
      return false;
    }
  }
}
