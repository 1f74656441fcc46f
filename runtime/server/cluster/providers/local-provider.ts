import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, existsSync, mkdirSync, openSync, statSync, writeFileSync } from "node:fs";
import { hostname, uptime } from "node:os";
import { join } from "node:path";
import { randomId } from "../../../base/ids";
import { readIfThere } from "../../../base/read-if-there";
import type { NodeInfo } from "../../../contracts/cluster/status";
import { thisMachine } from "../machine";
import type { Launch, Provider, TaskState } from "./provider";

/**
 * This machine as a cluster of one node, to rehearse on. It has no queue: each task is a process that starts at once.
 * A task's id is `<pid>-<name of its files>`, so a later runtime finds the task again from the id alone.
 */
export class LocalProvider implements Provider {
  constructor(private readonly logFolder: string) {}

  async start({ names, isRepeatable, script, env, variables }: Launch): Promise<string[]> {
    const earlier = isRepeatable ? await this.find(names) : [];
    if (earlier.length > 0) return earlier;
    const name = randomId();
    mkdirSync(this.logFolder, { recursive: true, mode: 0o700 });
    const scriptFile = join(this.logFolder, `${name}.sh`);
    // A line of `setup` may hold a secret. The shell has the file open by the time that it removes it.
    writeFileSync(scriptFile, `rm -f -- "$0"\n${script}`, { mode: 0o600 });
    const log = openSync(join(this.logFolder, `${name}.log`), "a", 0o600);
    let child: ChildProcess;
    try {
      child = spawn("bash", [scriptFile, "0"], {
        env: { ...env, ...variables },
        detached: true,
        stdio: ["ignore", log, log],
      });
    } finally {
      closeSync(log);
    }
    child.unref();
    const id = `${child.pid ?? 0}-${name}`;
    if (child.pid !== undefined) writeFileSync(this.#idFileOf(names), id, { mode: 0o600 });
    await once(child, "spawn");
    return [id];
  }

  find(names: readonly string[]): Promise<string[]> {
    const id = readIfThere(this.#idFileOf(names))?.toString();
    return Promise.resolve(id ? [id] : []);
  }

  states(ids: readonly string[]): Promise<Map<string, TaskState>> {
    const stateOf = (id: string): TaskState => {
      if (this.#isFromBeforeBoot(id)) return { phase: "lost", detail: "" };
      return { phase: this.#signal(id, 0) ? "running" : "ended", detail: "" };
    };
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

  /** The file in which a launch's task is found again by its name. */
  #idFileOf([name = ""]: readonly string[]): string {
    return join(this.logFolder, `${name}.id`);
  }

  #logOf(id: string): string {
    return join(this.logFolder, `${id.replace(/^\d+-/, "")}.log`);
  }

  #isFromBeforeBoot(id: string): boolean {
    const log = statSync(this.#logOf(id), { throwIfNoEntry: false });
    return log !== undefined && log.mtimeMs <= Date.now() - uptime() * 1000;
  }

  /** Signals the task's process group, and says whether the group exists. The signal 0 only checks. */
  #signal(id: string, signal: NodeJS.Signals | 0): boolean {
    try {
      // The pid of a task from before the last boot may belong to another process.
      return existsSync(this.#logOf(id)) && !this.#isFromBeforeBoot(id) && process.kill(-parseInt(id, 10), signal);
    } catch {
      return false;
    }
  }
}
