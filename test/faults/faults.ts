import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { readdirSync, rmSync } from "node:fs";
import type { Socket } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type Troupe, withOptions } from "troupe";
import type { Draw } from "../../runtime/data/batching/random";
import type { Project } from "../support/project";
import { until } from "../support/wait";
import type { SmallDisk } from "./small-disk";

/** What can go wrong around a project's runtime. The seed fixes the sequence of faults, though not what each one meets. */
export class Faults {
  readonly #counts: Record<string, number> = {};
  /** Faults are drawn from a deck until it is empty, so that even a short soak has every kind. */
  #deck: string[] = [];
  #fullDisk: Promise<unknown> | undefined;
  readonly #sockets = new Set<Socket>();
  readonly #track = ({ socket }: any) => {
    this.#sockets.add(socket.once("close", () => this.#sockets.delete(socket)));
  };

  /** Each has a weight, and gets a number with which to choose its victim. It says whether it found one. */
  readonly #kinds: Record<string, [weight: number, strike: (choice: number) => unknown]> = {
    "kill a worker": [8, (choice) => signal(pick(this.#workers(), choice), "SIGKILL")],
    "freeze a worker": [3, (choice) => freeze(pick(this.#workers(), choice), choice % 600)],
    "kill the runtime": [2, () => signal(this.#runtimes(), "SIGKILL")],
    "stop the runtime": [1, () => signal(this.#runtimes(), "SIGTERM")],
    "shut the machine down": [2, (choice) => this.#shutDown(choice)],
    "fill the disk": [3, (choice) => this.#fillDisk(choice)],
    "clean the temporary folder": [1, () => this.#cleanTemporaryFolder()],
    "freeze the runtime": [2, (choice) => freeze(this.#runtimes(), choice % 600)],
    "freeze everything": [1, (choice) => freeze([...this.#runtimes(), ...this.#workers()], choice % 600)],
    "drop a connection": [4, (choice) => pick([...this.#sockets], choice).map((socket) => socket.destroy()).length],
    "drop a worker's callers": [2, (choice) => this.#dropCallers(choice)],
  };

  constructor(
    private readonly project: Project,
    private readonly disk: SmallDisk,
    private readonly draw: Draw,
  ) {
    subscribe("net.client.socket", this.#track);
  }

  troupe!: Troupe;

  get counts() {
    return Object.fromEntries(Object.keys(this.#kinds).map((name) => [name, this.#counts[name] ?? 0]));
  }

  /** Adds a kind of fault, such as a command of the user's. */
  add(name: string, strike: () => boolean) {
    this.#kinds[name] = [2, strike];
  }

  /** Resolves when no fault is still in effect. */
  async over() {
    await this.#fullDisk;
  }

  async strike() {
    if (this.#deck.length === 0) {
      this.#deck = Object.entries(this.#kinds).flatMap(([name, [weight]]) => Array<string>(weight).fill(name));
    }
    const name = this.#deck.splice(this.draw(this.#deck.length), 1)[0]!;
    const choice = this.draw(2 ** 20);
    const gapMs = this.draw(500);
    await sleep(gapMs);
    await until(() => this.#kinds[name]![1](choice), 120_000).catch((cause) => {
      throw new Error(`There has long been no chance to ${name}.`, { cause });
    });
    this.#counts[name] = (this.#counts[name] ?? 0) + 1;
    return name;
  }

  [Symbol.dispose]() {
    unsubscribe("net.client.socket", this.#track);
  }

  /** At a shutdown or a log-out, all processes get the signal together, in no certain order. */
  #shutDown(choice: number) {
    const runtimes = this.#runtimes();
    if (runtimes.length === 0) return false;
    const all = [...runtimes, ...this.#workers()];
    return signal(choice % 2 ? all : all.reverse(), choice % 3 ? "SIGTERM" : "SIGHUP");
  }

  /** The disk has a few blocks left or none, and stays so while the next faults strike. */
  #fillDisk(choice: number) {
    if (this.#fullDisk || !this.disk.shrink(choice % 2 ? 0 : choice % 64)) return false;
    this.#fullDisk = sleep(200 + (choice % 1500)).then(() => {
      this.#fullDisk = undefined;
      return this.disk.grow();
    });
    return true;
  }

  #cleanTemporaryFolder() {
    const folder = this.project.path("tmp");
    for (const name of readdirSync(folder)) rmSync(join(folder, name), { recursive: true, force: true, maxRetries: 3 });
    return true;
  }

  async #dropCallers(choice: number) {
    const { actors, deployments } = this.troupe;
    // The call never gets an answer, since its own connection is one of those.
    await (choice % 2 ? actors.get("ledger") : deployments.get("Service"))
      .then((handle) => withOptions(handle, { timeoutS: 5 }).dropCallers!())
      .catch(() => {});
    return true;
  }

  #workers() {
    return this.#pidsOf(/dist.(worker|job)\.js/);
  }

  #runtimes() {
    return this.#pidsOf(/dist.server\.js/);
  }

  #pidsOf(program: RegExp) {
    return this.project.processes().flatMap(({ pid, command }) => (program.test(command) ? pid : []));
  }
}

const pick = <T>(items: T[], choice: number) => (items.length > 0 ? [items[choice % items.length]!] : []);

/** Gives how many of the processes were still there. */
export function signal(pids: number[], name: NodeJS.Signals) {
  return pids.filter((pid) => {
    try {
      return process.kill(pid, name);
    } catch {
      return false;
    }
  }).length;
}

export async function freeze(pids: number[], durationMs: number) {
  signal(pids, "SIGSTOP");
  await sleep(durationMs);
  return signal(pids, "SIGCONT");
}
