import { deferred, type Deferred, ignore, settlesWithin } from "../../base/deferred";
import { hasCode, troupeError } from "../../contracts/errors/errors";
import type { HostReport, SupervisorApi, WorkerApi, WorkerSetup } from "../../contracts/worker";
import { answerFrom, Peer } from "../../rpc/peer";
import { lastLines } from "../../storage/log-reader";
import type { LogWriter } from "../logs";
import type { Exit, Process } from "./child";

const TAIL_BYTES = 64 * 1024;
const TAIL_LINES = 20;
const BUSY_MS = 1000;

export interface WorkerExit extends Exit {
  /** The end of its log. */
  readonly tail: string;
}

/** What is special about a worker on a cluster. */
export interface Remoteness extends Pick<SupervisorApi, "bundle"> {
  /** `<cluster>/<host>`. */
  readonly label: string;
}

/** The runtime's end of one worker. */
export class WorkerProcess {
  readonly exited: Promise<WorkerExit>;
  hasExited = false;
  isNodeLost = false;
  /** Whether a debugger is attached. Node says so in the output, which is all that a paused process can be asked by. */
  isDebugged = false;
  onReport: ((address: string, report: HostReport) => void) | undefined;

  readonly #child: Process;
  readonly #peer: Peer;
  /** The latest output. Until there is a log, this is also what the log will begin with. */
  readonly #tail: Buffer[] = [];
  #tailBytes = 0;
  #killedFor: string | undefined;
  #inspectorUrl: Deferred<string> | undefined;
  #log: LogWriter | undefined;

  constructor(
    readonly socket: string,
    spawn: (output: (chunk: Buffer) => void) => Process,
    readonly remote?: Remoteness,
  ) {
    const api: Partial<SupervisorApi> = {
      report: (address, report) => Promise.resolve(this.onReport?.(address, report)),
      bundle: remote && ((hash) => remote.bundle(hash)),
    };
    this.#child = spawn((chunk) => this.#record(chunk));
    this.#peer = new Peer({ stream: this.#child.pipe }, { onCall: answerFrom(api) });
    this.exited = this.#child.exited.then((exit) => {
      this.hasExited = true;
      this.isNodeLost = exit.isNodeLost === true;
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

  /** The worker takes requests in order, so nobody needs to wait for this one. If it dies, the next request says so. */
  setUp(setup: WorkerSetup): this {
    this.ask("setUp", setup).catch(() => this.kill());
    return this;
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
      return (await this.#peer.request(method, ...args)) as Awaited<ReturnType<WorkerApi[M]>>;
    } catch (error) {
      if (!hasCode(error, "WORKER_DIED")) throw error;
      throw troupeError("WORKER_DIED", explainExit(await this.exited));
    }
  }

  /** Gives the URL for a debugger. */
  async openInspector(): Promise<string> {
    const asked = this.ask("openInspector");
    if (process.platform === "win32" || (await settlesWithin(asked, BUSY_MS)) || this.pid === null) return asked;
    // Node itself answers this signal, whatever the code is doing, and prints the URL.
    const printed = (this.#inspectorUrl = deferred<string>());
    process.kill(this.pid, "SIGUSR1");
    return Promise.race([asked, printed.promise]);
  }

  async untilNotDebugged(): Promise<void> {
    while (this.isDebugged && !this.hasExited) await settlesWithin(this.exited, BUSY_MS);
  }

  /** Like `settlesWithin`, but the limit does not run out for a process that may be paused in a debugger. */
  async within(promise: Promise<unknown>, limitMs: number): Promise<boolean> {
    if (await settlesWithin(promise, limitMs)) return true;
    if (!this.isDebugged) return false;
    await Promise.race([this.untilNotDebugged(), promise.catch(ignore)]);
    return settlesWithin(promise, limitMs);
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
      const url = /^Debugger listening on (ws:\/\/127\.0\.0\.1:\d+\/[\w-]+)/m.exec(chunk.toString())?.[1];
      if (url) this.#inspectorUrl?.resolve(url);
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
