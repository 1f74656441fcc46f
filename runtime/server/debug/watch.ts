import { ChangeNotifier } from "../../base/change-notifier";
import { deferred, type Deferred, ignore, settlesWithin } from "../../base/deferred";
import { Queue } from "../../base/queue";
import type { Params } from "../../contracts/control";
import type { DebugTarget } from "../../contracts/debug/target";
import { troupeError } from "../../contracts/errors/errors";
import type { ActorSpec } from "../actors/actor-spec";

/** A process that can be debugged. */
export interface Debuggee {
  readonly target: Omit<DebugTarget, "url">;
  readonly exited: Promise<unknown>;
  /** Opens the process's inspector, and gives its URL. */
  open(): Promise<string>;
  /** Closes the inspector. */
  close(): Promise<unknown>;
}

interface Attachment {
  readonly debuggee: Debuggee;
  /** Resolves with true when the debugger is ready, and with false if it never will be. */
  readonly ready: Deferred<boolean>;
}

/** How long a process is held back for a debugger that does not come. */
export const ATTACH_LIMIT_S = 60;
/** How long to wait for a process's exit after its debugger has left. The debugger sees the exit before the runtime. */
const EXIT_GRACE_MS = 1000;

/**
 * One thing that an editor is debugging, and the processes that belong to it.
 *
 * For each process the runtime calls `attach`, which opens the inspector and waits. The editor takes the process from
 * `next`, attaches its debugger, and calls `ready`, which lets `attach` return. No process waits for good: it also goes
 * on after `ATTACH_LIMIT_S`, and when the watch ends. A watch attaches to each process at most once.
 */
export class Watch {
  readonly #ended = new AbortController();
  /** By pid, until the process exits. */
  readonly #attachments = new Map<number, Attachment>();
  /** The processes with an open inspector that the editor has yet to take from `next`. */
  readonly #unannounced = new Queue<DebugTarget>();
  readonly #changes = new ChangeNotifier();
  /** The ids of the actors that a debugged program has used. The watch goes on covering them across their restarts. */
  readonly #adopted = new Set<string>();

  constructor(private readonly subject: Params<"debug.begin">["subject"]) {}

  get ended(): AbortSignal {
    return this.#ended.signal;
  }

  /** Whether the watch is on a program. Only such a watch spreads to the actors and workers that its processes use. */
  get isProgram(): boolean {
    return this.subject.kind === "program";
  }

  has(pid: number | null | undefined): boolean {
    return this.#attachments.has(pid ?? -1);
  }

  adopt({ id }: ActorSpec): void {
    this.#adopted.add(id);
  }

  covers({ id, host }: ActorSpec): boolean {
    const { subject } = this;
    switch (subject.kind) {
      case "program":
        return this.#adopted.has(id);
      case "actor":
        return subject.id === id;
      case "replicas":
        if (host.role !== "replica" || host.application !== subject.application) return false;
        return subject.deployment === undefined || subject.deployment === host.deployment;
    }
  }

  /** Waits for the editor to attach to the process. Says whether it has attached and bound its breakpoints. */
  async attach(debuggee: Debuggee): Promise<boolean> {
    const { pid } = debuggee.target;
    if (this.ended.aborted) return false;
    const known = this.#attachments.get(pid);
    if (known) return known.ready.promise;
    const ready = deferred<boolean>();
    this.#attachments.set(pid, { debuggee, ready });
    void debuggee.exited.then(() => {
      this.#attachments.delete(pid);
      ready.resolve(false);
    });
    void debuggee.open().then(
      (url) => {
        if (this.ended.aborted) {
          debuggee.close().catch(ignore);
          return;
        }
        this.#unannounced.push({ ...debuggee.target, url });
        this.#changes.notify();
      },
      () => ready.resolve(false),
    );
    if (!(await settlesWithin(ready.promise, ATTACH_LIMIT_S * 1000))) this.#detach(pid);
    return ready.promise;
  }

  /** Waits for the next process to attach to. */
  next(): Promise<DebugTarget> {
    return this.#changes.until(() => this.#unannounced.shift(), this.ended);
  }

  ready(pid: number): void {
    this.#attachments.get(pid)?.ready.resolve(true);
  }

  /** Called when the debugger has left a process. Says whether the process lives on, which means that the user detached. */
  async left(pid: number): Promise<boolean> {
    const exited = this.#attachments.get(pid)?.debuggee.exited;
    if (!exited || (await settlesWithin(exited, EXIT_GRACE_MS))) return false;
    this.#detach(pid);
    return true;
  }

  end(): void {
    if (this.ended.aborted) return;
    this.#ended.abort(troupeError("CLOSED", "The debug session has ended."));
    for (const pid of this.#attachments.keys()) this.#detach(pid);
  }

  /** Lets the process go on, and closes its inspector. The entry stays, so that this watch does not attach again. */
  #detach(pid: number): void {
    const attachment = this.#attachments.get(pid);
    attachment?.ready.resolve(false);
    attachment?.debuggee.close().catch(ignore);
  }
}
