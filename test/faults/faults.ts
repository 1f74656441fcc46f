import { subscribe, unsubscribe } from "node:diagnostics_channel";
import type { Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { type Troupe, withOptions } from "troupe";
import type { Draw } from "../../runtime/data/batching/random";
import type { Project } from "../support/project";

/** What can go wrong around a project's runtime. The seed fixes the sequence of faults, though not what each one meets. */
export class Faults {
  readonly counts: Record<string, number> = {};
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
    "freeze the runtime": [2, (choice) => freeze(this.#runtimes(), choice % 600)],
    "freeze everything": [1, (choice) => freeze([...this.#runtimes(), ...this.#workers()], choice % 600)],
    "drop a connection": [4, (choice) => pick([...this.#sockets], choice).map((socket) => socket.destroy()).length],
    "drop a worker's callers": [2, (choice) => this.#dropCallers(choice)],
  };

  constructor(
    private readonly project: Project,
    private readonly draw: Draw,
  ) {
    subscribe("net.client.socket", this.#track);
  }

  troupe!: Troupe;

  async strike() {
    const deck = Object.entries(this.#kinds).flatMap(([name, [weight]]) => Array<string>(weight).fill(name));
    const name = deck[this.draw(deck.length)]!;
    const choice = this.draw(2 ** 20);
    const gapMs = this.draw(500);
    await sleep(gapMs);
    while (!(await this.#kinds[name]![1](choice))) await sleep(50);
    this.counts[name] = (this.counts[name] ?? 0) + 1;
    return name;
  }

  [Symbol.dispose]() {
    unsubscribe("net.client.socket", this.#track);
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
