import { join } from "node:path";
import { ignore } from "../../base/deferred";
import type { Params } from "../../contracts/control";
import { troupeError } from "../../contracts/errors/errors";
import { BUNDLE_FILE, type Workspace } from "../../storage/workspace";
import type { ActorSpec } from "../actors/actor-spec";
import type { Session } from "../control/session";
import type { WorkerProcess } from "../workers/worker-process";
import { type Debuggee, Watch } from "./watch";

/** What debugging needs to know of an actor, a replica or a pool worker. */
export interface DebuggableActor {
  readonly spec: ActorSpec;
  readonly worker: WorkerProcess | undefined;
}

/**
 * The watches of all connected editors.
 *
 * All debugging is one mechanism. An editor begins a watch on a program, an actor or an application's replicas. The
 * runtime opens the inspector of each process that the watch covers, and holds that process back until the editor has
 * attached. So debugged and ordinary work take the same path, and a failed row or request is debugged as a job.
 */
export class Debuggers {
  readonly #watches = new Map<string, Watch>();
  /** Every connection, by the name that an actor's `origin` refers to. */
  readonly #sessions = new Map<string, Session>();

  constructor(private readonly workspace: Workspace) {}

  /** Registers a new connection, so that the workers which it asks for can be traced back to it. */
  addSession(session: Session): void {
    const { name } = session;
    this.#sessions.set(name, session);
    session.own(() => this.#sessions.delete(name));
  }

  /** Begins a watch, and offers it the `running` actors. It lasts until it is ended or its editor disconnects. */
  begin({ watch: id, subject }: Params<"debug.begin">, editor: Session, running: readonly DebuggableActor[]): void {
    this.#watches.get(id)?.end();
    const watch = new Watch(subject);
    this.#watches.set(id, watch);
    const disown = editor.own(() => watch.end());
    watch.ended.addEventListener("abort", () => {
      disown();
      if (this.#watches.get(id) === watch) this.#watches.delete(id);
    });
    for (const actor of running) void this.offer(actor);
  }

  get(id: string): Watch {
    const watch = this.#watches.get(id);
    if (watch) return watch;
    throw troupeError("CLOSED", "The debug session has ended.");
  }

  end(id: string): void {
    this.#watches.get(id)?.end();
  }

  /** The watch on a connection's process, if that is a debugged program or a worker that such a program uses. */
  watchOf(session: Session | undefined): Watch | undefined {
    if (!session || this.#watches.size === 0) return undefined;
    const named = this.#watches.get(session.debugWatch ?? "");
    return named ?? [...this.#watches.values()].find((watch) => watch.isProgram && watch.has(session.pid));
  }

  /** Call this before a caller uses actors. If the caller is being debugged, so are those actors from then on. */
  async use(caller: Session, used: readonly DebuggableActor[]): Promise<void> {
    const watch = this.watchOf(caller);
    if (!watch) return;
    for (const { spec } of used) watch.adopt(spec);
    await Promise.all(used.map((actor) => this.offer(actor)));
  }

  /**
   * Has an editor attach to the actor's worker, if a watch covers the actor or the connection that asked for it.
   * Resolves once the breakpoints are bound, or at once if there is no such watch. It never rejects.
   */
  async offer({ spec, worker }: DebuggableActor): Promise<void> {
    // A worker on a cluster has no pid and cannot be debugged, and a batcher runs none of the user's code.
    if (this.#watches.size === 0 || !worker?.pid || spec.host.role === "batcher") return;
    const { pid } = worker;
    const watches = [...this.#watches.values()];
    const covering = watches.find((watch) => watch.covers(spec)) ?? this.watchOf(this.#sessions.get(spec.origin ?? ""));
    if (!covering) return;
    // A second debugger in one process would stop at each breakpoint again, so a watch that has the process keeps it.
    const watch = watches.find((other) => other.has(pid)) ?? covering;

    // A pool worker may load any bundle.
    const bundle = "code" in spec.host ? spec.host.code.bundle : "*";
    const debuggee: Debuggee = {
      target: {
        pid,
        title: spec.title ?? spec.subject,
        bundles: join(this.workspace.bundleFolder(bundle), BUNDLE_FILE),
      },
      exited: worker.exited,
      open: () => worker.openInspector(),
      close: () => worker.ask("closeInspector"),
    };
    await watch.attach(debuggee).catch(ignore);
  }
}
