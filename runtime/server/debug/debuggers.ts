import { join } from "node:path";
import { ignore } from "../../base/deferred";
import type { Params } from "../../contracts/control";
import { troupeError } from "../../contracts/errors/errors";
import { BUNDLE_FILE, type Workspace } from "../../storage/workspace";
import type { ActorSpec } from "../actors/supervised-actor";
import type { Session } from "../control/session";
import type { WorkerProcess } from "../workers/worker-process";
import { Watch } from "./watch";

/** Something that runs in a worker. */
export interface Hosted {
  readonly spec: ActorSpec;
  readonly worker: WorkerProcess | undefined;
}

/** Knows what editors are debugging, and has them attach to each process that comes to belong to that. */
export class Debuggers {
  readonly #watches = new Map<string, Watch>();
  readonly #sessions = new Map<string, Session>();

  constructor(private readonly workspace: Workspace) {}

  greeted(session: Session): void {
    const { name } = session;
    this.#sessions.set(name, session);
    session.own(() => this.#sessions.delete(name));
  }

  /** Begins a watch, which lasts until it is ended or its editor goes. `running` are the candidates that exist already. */
  begin({ watch: id, subject }: Params<"debug.begin">, editor: Session, running: readonly Hosted[]): void {
    this.#watches.get(id)?.end();
    const watch = new Watch(subject);
    this.#watches.set(id, watch);
    const disown = editor.own(() => watch.end());
    watch.ended.addEventListener("abort", () => {
      disown();
      if (this.#watches.get(id) === watch) this.#watches.delete(id);
    });
    for (const hosted of running) void this.offer(hosted);
  }

  get(id: string): Watch {
    const watch = this.#watches.get(id);
    if (watch) return watch;
    throw troupeError("CLOSED", "The debug session has ended.");
  }

  end(id: string): void {
    this.#watches.get(id)?.end();
  }

  /** The watch over the program that this connection belongs to, or over a process that such a program uses. */
  watchOf(session: Session | undefined): Watch | undefined {
    if (!session || this.#watches.size === 0) return undefined;
    return (
      this.#watches.get(session.debugWatch ?? "") ??
      [...this.#watches.values()].find((watch) => watch.isProgram && watch.has(session.pid))
    );
  }

  /** A caller is about to use these. If it is being debugged, so are they from now on. */
  async use(caller: Session, used: readonly Hosted[]): Promise<void> {
    const watch = this.watchOf(caller);
    if (!watch) return;
    for (const { spec } of used) watch.adopt(spec);
    await Promise.all(used.map((hosted) => this.offer(hosted)));
  }

  /** Resolves once the worker's breakpoints are bound, or at once if nobody wants to debug it. It never rejects. */
  async offer({ spec, worker }: Hosted): Promise<void> {
    if (this.#watches.size === 0 || !worker?.pid || spec.host.role === "batcher") return;
    const watches = [...this.#watches.values()];
    const wanted = watches.find((watch) => watch.covers(spec)) ?? this.watchOf(this.#sessions.get(spec.origin ?? ""));
    // A second debugger in one process would stop at each breakpoint again.
    const watch = wanted && (watches.find((other) => other.has(worker.pid)) ?? wanted);
    const bundle = "code" in spec.host ? spec.host.code.bundle : "*";
    await watch
      ?.attach({
        target: {
          pid: worker.pid,
          title: spec.subject.replace(/^The p/, "P"),
          bundles: join(this.workspace.bundleFolder(bundle), BUNDLE_FILE),
        },
        exited: worker.exited,
        open: () => worker.openInspector(),
        close: () => worker.ask("closeInspector"),
      })
      .catch(ignore);
  }
}
