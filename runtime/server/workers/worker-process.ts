import { systemClock } from "../../base/clock";
import { deferred, type Deferred, ignore, settlesWithin } from "../../base/deferred";
import type { SocketKeeper } from "../../contracts/actors/socket-traffic";
import { RUN_MARK } from "../../contracts/data/run-marks";
import { type Explanation, hasCode } from "../../contracts/errors/errors";
import { explainedError, withLogTail } from "../../contracts/errors/explanation";
import type { HostReport, SupervisorApi, WorkerApi, WorkerSetup } from "../../contracts/worker";
import { answerFrom, Peer } from "../../rpc/peer";
import { maskSecrets, maskSecretsIn } from "../../storage/known-secrets";
import { lastLines } from "../../storage/log-reader";
import type { LogWriter } from "../logs";
import type { Process, ProcessExit } from "./child";
import { Responsiveness } from "./responsiveness";

export interface WorkerExit extends ProcessExit {
  /** As in "its process exited with code 3.", followed by the end of the worker's log. */
  readonly reason: Explanation;
}

/** What a worker on a cluster has, and a worker on this machine has not. */
export interface RemoteWorker extends Pick<SupervisorApi, "bundle"> {
  /** `<cluster>/<host>`. */
  readonly label: string;
}

/** A worker that has not answered after this long is taken to be busy with the user's code. */
const BUSY_MS = 1000;
const DEBUGGER_POLL_MS = 1000;
const NO_SOCKETS = { run: "", sockets: [] };

/** The runtime's end of one worker: its process, its output, and the pipe over which the runtime makes requests. */
export class WorkerProcess {
  /** Resolves once the process is gone and its output has been read. */
  readonly exited: Promise<WorkerExit>;
  readonly responsiveness: Responsiveness;
  hasExited = false;
  /** Whether the worker was on a cluster, and ended because the link to its node did. */
  isNodeLost = false;
  /** Whether a debugger is attached. This is read from Node's output, because a paused process answers no request. */
  isDebugged = false;
  onReport: ((address: string, report: HostReport) => void) | undefined;
  /** Gives nothing for an actor that has left this worker, or that has never had a socket. */
  socketKeeperOf: ((address: string) => SocketKeeper | undefined) | undefined;

  readonly #child: Process;
  readonly #peer: Peer;
  readonly #recentOutput = new RecentOutput();
  #killDescription: string | undefined;
  #inspectorUrl: Deferred<string> | undefined;
  #log: LogWriter | undefined;

  /** `socket` is where the worker takes calls. `spawn` starts the process, and passes all of its output to `output`. */
  constructor(
    readonly socket: string,
    spawn: (output: (chunk: Buffer) => void) => Process,
    readonly remote?: RemoteWorker,
    readonly clock = systemClock,
  ) {
    const api: Partial<SupervisorApi> = {
      report: (address, report) => Promise.resolve(this.onReport?.(address, withoutSecrets(report))),
      resumeSockets: (address, stored) => this.socketKeeperOf?.(address)?.resume(stored) ?? Promise.resolve(NO_SOCKETS),
      carryOut: (address, output) => this.socketKeeperOf?.(address)?.carryOut(output) ?? Promise.resolve(),
      bundle: remote && ((hash) => remote.bundle(hash)),
      isSignalled: () => this.#child.isRuntimeSignalled?.() ?? Promise.resolve(false),
    };
    this.#child = spawn((chunk) => this.#onOutput(chunk));
    this.#peer = new Peer({ stream: this.#child.pipe }, { onCall: answerFrom(api) });
    this.responsiveness = new Responsiveness(clock, {
      ping: () => this.ask("ping"),
      isDebugged: () => this.isDebugged,
    });
    this.exited = this.#child.exited.then((exit) => this.#onExit(exit));
  }

  get pid(): number | null {
    return this.#child.pid;
  }

  /** The worker takes requests in order, so nobody needs to wait for the set-up. If it fails, the next request does too. */
  setUp(setup: WorkerSetup): this {
    this.ask("setUp", setup).catch(() => this.kill());
    return this;
  }

  /** Takes ownership of `log`, and begins it with what the worker has printed so far. */
  logTo(log: LogWriter): void {
    for (const chunk of this.#recentOutput.chunks) log.write(chunk);
    if (this.hasExited) log.close();
    else this.#log = log;
  }

  /** If the process ends before it answers, this rejects with `WORKER_DIED`, the reason and the end of the log. */
  async ask<M extends keyof WorkerApi>(
    method: M,
    ...args: Parameters<WorkerApi[M]>
  ): Promise<Awaited<ReturnType<WorkerApi[M]>>> {
    try {
      return (await this.#peer.request(method, ...args)) as Awaited<ReturnType<WorkerApi[M]>>;
    } catch (error) {
      if (!hasCode(error, "WORKER_DIED")) throw maskSecretsIn(error);
      const { reason } = await this.exited;
      throw explainedError("WORKER_DIED", reason);
    }
  }

  /** Gives the URL at which a debugger can attach. */
  async openInspector(): Promise<string> {
    const asked = this.ask("openInspector");
    if (process.platform === "win32") return asked;
    const hasAnswered = await settlesWithin(asked, BUSY_MS, this.clock);
    if (hasAnswered || this.pid === null) return asked;
    // Node itself answers this signal, whatever the code is doing, and prints the URL.
    this.#inspectorUrl = deferred<string>();
    process.kill(this.pid, "SIGUSR1");
    return Promise.race([asked, this.#inspectorUrl.promise]);
  }

  async untilNotDebugged(): Promise<void> {
    while (this.isDebugged && !this.hasExited) await settlesWithin(this.exited, DEBUGGER_POLL_MS, this.clock);
  }

  /**
   * Whether `promise` settles within the limit. A worker under a debugger may be paused, so its limit does not run out,
   * and begins anew when the debugger leaves.
   */
  async within(promise: Promise<unknown>, limitMs: number): Promise<boolean> {
    if (await settlesWithin(promise, limitMs, this.clock)) return true;
    if (!this.isDebugged) return false;
    await Promise.race([this.untilNotDebugged(), promise.catch(ignore)]);
    return settlesWithin(promise, limitMs, this.clock);
  }

  /** For whoever is about to end the worker, and will wait for that. */
  expectExit(): void {
    this.#child.expectExit?.();
  }

  /** `description` stands in place of "was killed by SIGKILL" in the errors of whatever the worker was doing. */
  async kill(description?: string): Promise<void> {
    this.#killDescription = description;
    this.expectExit();
    this.#child.kill();
    await this.exited;
  }

  /** The last lines that the worker has printed. */
  get recentOutput(): string {
    return this.#recentOutput.tail();
  }

  #onExit(exit: ProcessExit): WorkerExit {
    this.hasExited = true;
    this.responsiveness.end();
    this.isNodeLost = exit.isNodeLost === true;
    this.#log?.close();
    const description = this.#killDescription ?? exit.description;
    return { ...exit, description, reason: withLogTail(`its process ${description}.`, this.#recentOutput.tail()) };
  }

  #onOutput(chunk: Buffer): void {
    if (chunk.includes("Debugger ")) this.#readInspectorNotices(chunk.toString());
    this.#log?.write(chunk);
    this.#recentOutput.add(chunk);
  }

  /** Node prints a line when its inspector opens, when a debugger attaches, and when the debugger leaves. */
  #readInspectorNotices(output: string): void {
    const lastNotice = output.match(/^Debugger (attached|ending)/gm)?.at(-1);
    if (lastNotice) this.isDebugged = lastNotice.endsWith("attached");
    const url = /^Debugger listening on (ws:\/\/127\.0\.0\.1:\d+\/[\w-]+)/m.exec(output)?.[1];
    if (url) this.#inspectorUrl?.resolve(url);
  }
}

/** A replica's activity is left as it is. The replica masks what is shown of it, and the rest serves to repeat a request. */
function withoutSecrets({ activity, ...report }: HostReport): HostReport {
  maskSecretsIn(report);
  return activity ? { ...report, activity } : report;
}

const MAX_RECENT_BYTES = 64 * 1024;
const MAX_RECENT_CHUNKS = 256;
const TAIL_LINES = 20;
const TAIL_CHARACTERS = 4000;

/** The latest output of a worker. The newest chunk is always kept, however large it is. */
class RecentOutput {
  readonly chunks: Buffer[] = [];
  #bytes = 0;

  add(chunk: Buffer): void {
    this.chunks.push(chunk);
    this.#bytes += chunk.length;
    while (this.chunks.length > 1 && (this.#bytes > MAX_RECENT_BYTES || this.chunks.length > MAX_RECENT_CHUNKS)) {
      this.#bytes -= this.chunks.shift()?.length ?? 0;
    }
  }

  /** As much of the end as a message quotes. */
  tail(): string {
    const text = maskSecrets(Buffer.concat(this.chunks).toString().replace(RUN_MARK, ""));
    return lastLines(text, TAIL_LINES).slice(-TAIL_CHARACTERS);
  }
}
