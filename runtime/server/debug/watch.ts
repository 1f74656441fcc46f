import { ChangeNotifier } from "../../base/change-notifier";
import { deferred, type Deferred, ignore, settlesWithin } from "../../base/deferred";
import { Queue } from "../../base/queue";
import type { Params } from "../../contracts/control";
import type { DebugTarget } from "../../contracts/debug/target";
import { troupeError } from "../../contracts/errors/errors";
import type { ActorSpec } from "../actors/supervised-actor";

/** A process that can be debugged. */
export interface Debuggee {
  readonly target: Omit<DebugTarget, "url">;
  readonly exited: Promise<unknown>;
  /** Gives its inspector's URL. */
  open(): Promise<string>;
  close(): Promise<unknown>;
}

/** How long a process is held back for a debugger that does not come. */
export const ATTACH_LIMIT_S = 60;
/** A debugger sees a process end a moment before the runtime does. */
const EXIT_MS = 1000;

/** One thing that an editor is debugging, and the processes of it whose inspectors are open. */
export class Watch {
  readonly #ended = new AbortController();
  readonly #attachments = new Map<number, { readonly debuggee: Debuggee; readonly ready: Deferred<boolean> }>();
  readonly #unannounced = new Queue<DebugTarget>();
  readonly #changes = new ChangeNotifier();
  /** The actors that a program has used. It goes on debugging them across their restarts. */
  readonly #adopted = new Set<string>();

  constructor(private readonly subject: Params<"debug.begin">["subject"]) {}

  get ended(): AbortSignal {
    return this.#ended.signal;
  }

  /** Whether it spreads to whatever its processes use. */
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
    if (subject.kind !== "replicas") return subject.kind === "actor" ? subject.id === id : this.#adopted.has(id);
    return (
      host.role === "replica" &&
      host.application === subject.application &&
      host.deployment === (subject.deployment ?? host.deployment)
    );
  }

  /** Says whether the debugger has attached and bound its breakpoints. */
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
        if (this.ended.aborted) return void debuggee.close().catch(ignore);
        this.#unannounced.push({ ...debuggee.target, url });
        this.#changes.notify();
      },
      () => ready.resolve(false),
    );
    if (!(await settlesWithin(ready.promise, ATTACH_LIMIT_S * 1000))) this.#letGo(pid);
    return ready.promise;
  }

  /** Waits for the next process to attach to. */
  next(): Promise<DebugTarget> {
    return this.#changes.until(() => this.#unannounced.shift(), this.ended);
  }

  ready(pid: number): void {
    this.#attachments.get(pid)?.ready.resolve(true);
  }

  /** The debugger has left a process. Says whether that lives on, in which case it was the user who left. */
  async left(pid: number): Promise<boolean> {
    const exited = this.#attachments.get(pid)?.debuggee.exited;
    if (!exited || (await settlesWithin(exited, EXIT_MS))) return false;
    this.#letGo(pid);
    return true;
  }

  end(): void {
    if (this.ended.aborted) return;
    this.#ended.abort(troupeError("CLOSED", "The debug session has ended."));
    for (const pid of this.#attachments.keys()) this.#letGo(pid);
  }

  /** The process stays known, so that this watch does not attach to it again. */
  #letGo(pid: number): void {
    const attachment = this.#attachments.get(pid);
    attachment?.ready.resolve(false);
    attachment?.debuggee.close().catch(ignore);
  }
}
