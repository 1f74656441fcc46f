import { lastLines } from "../../io/log-reader";
import { programPath } from "../../io/programs";
import type { Workspace } from "../../io/workspace";
import { hasCode, troupeError } from "../../protocol/errors";
import { type HostReport, type SupervisorApi, WORKER_TUNING, type WorkerApi } from "../../protocol/worker";
import type { LogWriter } from "../logs";
import { Child, type Exit } from "./child";
import type { Reaper } from "./reaper";

const TAIL_BYTES = 64 * 1024;
const TAIL_LINES = 20;

export interface WorkerExit extends Exit {
  /** The end of its log. */
  readonly tail: string;
}

/** The runtime's end of one worker. */
export class WorkerProcess {
  readonly exited: Promise<WorkerExit>;
  hasExited = false;
  /** Whether a debugger is attached. Node says so in the output, which is all that a paused process can be asked by. */
  isDebugged = false;
  onReport: ((address: string, report: HostReport) => void) | undefined;

  readonly #child: Child;
  /** The latest output. Until there is a log, this is also what the log will begin with. */
  readonly #tail: Buffer[] = [];
  #tailBytes = 0;
  #killedFor: string | undefined;
  #log: LogWriter | undefined;

  constructor(
    { root, stateFolder }: Workspace,
    readonly socket: string,
    env: NodeJS.ProcessEnv,
    reaper: Reaper,
  ) {
    const api: SupervisorApi = { report: (address, report) => Promise.resolve(this.onReport?.(address, report)) };
    const args = [programPath("worker"), root, stateFolder, socket];
    const output = (chunk: Buffer): void => this.#record(chunk);
    this.#child = new Child(
      { args, cwd: root, env: { ...WORKER_TUNING, ...process.env, ...env }, output, api },
      reaper,
    );
    this.exited = this.#child.exited.then((exit) => {
      this.hasExited = true;
      this.#log?.close();
      return {
        ...exit,
        description: this.#killedFor ?? exit.description,
        tail: lastLines(Buffer.concat(this.#tail).toString(), TAIL_LINES).slice(-4000),
      };
    });
  }

  get pid(): number | null {
    return this.#child.pid;
  }

  /** Takes ownership of `log`. */
  logTo(log: LogWriter): void {
    for (const chunk of this.#tail) log.write(chunk);
    if (this.hasExited) log.close();
    else this.#log = log;
  }

  /** If the process ends first, this rejects with `WORKER_DIED`, the reason and the end of its log. */
  async ask<M extends keyof WorkerApi>(
    method: M,
    ...args: Parameters<WorkerApi[M]>
  ): Promise<Awaited<ReturnType<WorkerApi[M]>>> {
    try {
      return (await this.#child.peer.request(method, ...args)) as Awaited<ReturnType<WorkerApi[M]>>;
    } catch (error) {
      if (!hasCode(error, "WORKER_DIED")) throw error;
      throw troupeError("WORKER_DIED", explainExit(await this.exited));
    }
  }

  /** `description` replaces "was killed by SIGKILL" for those who lose something by it. */
  async kill(description?: string): Promise<void> {
    this.#killedFor = description;
    this.#child.kill();
    await this.exited;
  }

  #record(chunk: Buffer): void {
    if (chunk.includes("Debugger ")) {
      const news = chunk
        .toString()
        .match(/^Debugger (attached|ending)/gm)
        ?.at(-1);
      if (news) this.isDebugged = news.endsWith("attached");
    }
    this.#log?.write(chunk);
    this.#tail.push(chunk);
    this.#tailBytes += chunk.length;
    while (this.#tail.length > 1 && (this.#tailBytes > TAIL_BYTES || this.#tail.length > 256)) {
      this.#tailBytes -= this.#tail.shift()?.length ?? 0;
    }
  }
}

export function explainExit({ description, tail }: WorkerExit): string {
  return `its process ${description}.${tail && ` The end of its log:\n${tail}`}`;
}
