import { existsSync, readdirSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { ignore } from "../../base/deferred";
import { isRunning } from "../../base/is-running";
import { LOCAL } from "../../contracts/cluster/status";
import type { Params } from "../../contracts/control";
import type { ActorLocation } from "../../contracts/routing";
import { POOL_ADDRESS } from "../../contracts/system-methods";
import type { CodeRef, TargetRef } from "../../contracts/target";
import { readIfThere } from "../../storage/job-folder";
import type { SupervisedActor } from "../actors/supervised-actor";
import type { Session } from "../control/session";
import type { Services } from "../services";

/** All pool workers write to one log. */
export const POOL_LOG = "pool";

/** How long the instances of a pipeline's class get for their `onStop`. */
const CLEAN_UP_MS = 20_000;

/** Lends workers to callers for their parallel functions. A worker ends with the connection that asked for it. */
export class PoolLeases {
  readonly #workers = new Map<string, SupervisedActor>();
  readonly #bundles = new Map<Session, Set<string>>();

  constructor(private readonly services: Services) {}

  async freeze(target: TargetRef, session: Session): Promise<CodeRef> {
    const code = await this.services.bundler.freeze(target);
    if (!this.#bundles.has(session)) {
      this.#bundles.set(session, new Set());
      session.own(() => this.#bundles.delete(session));
    }
    this.#bundles.get(session)?.add(code.bundle);
    const callers = new Set([...this.#runningCallers(code.bundle), session.pid]);
    await writeFile(this.#callersFile(code.bundle), [...callers].join(" ")).catch(ignore);
    return code;
  }

  async lease(
    { id, cwd, env, maxMemoryMb, onlyIfFree, place }: Params<"pool.lease">,
    session: Session,
  ): Promise<ActorLocation | null> {
    if (onlyIfFree && this.#workers.size >= availableParallelism()) return null;
    const { supervisor, clusters } = this.services;
    const engine = place && place.cluster !== LOCAL ? clusters.get(place.cluster).engine : undefined;
    const worker = supervisor.start({
      id,
      subject: place ? "A stage's worker" : "The pool worker",
      row: POOL_LOG,
      host: { role: "pool", address: POOL_ADDRESS, maxMemoryMb },
      environment: {
        caller: engine?.config.type === "ray" ? { cwd, env: engine.passable(env), isPartial: true } : { cwd, env },
      },
      place: place && { ...place, holder: "stage" },
      shared: false,
      log: POOL_LOG,
      maxRestarts: 0,
      origin: session.name,
    });
    this.#workers.set(id, worker);
    const disown = session.own(() => void worker.kill("the process that used it has ended."));
    worker.changes.subscribe(() => {
      if (!worker.death) return;
      this.#workers.delete(id);
      disown();
    });
    return supervisor.locate(id, session.signal);
  }

  async release({ id, isOrderly }: Params<"pool.release">): Promise<void> {
    if (isOrderly) return this.#workers.get(id)?.stop("leaving", CLEAN_UP_MS);
    // A call that has timed out may only be waiting at a breakpoint.
    await this.#workers.get(id)?.worker?.untilNotDebugged();
    await this.#workers.get(id)?.kill("it was ended because a call that had been cancelled did not stop.");
  }

  /**
   * A caller keeps to the version that it began with, and may outlive this runtime. So the callers' process ids are noted
   * beside each bundle, and a bundle is also in use while any of those processes runs.
   */
  bundlesInUse(): string[] {
    const ofSessions = [...this.#bundles.values()].flatMap((bundles) => [...bundles]);
    const folder = this.services.workspace.path("bundles");
    const stored = existsSync(folder) ? readdirSync(folder, { withFileTypes: true }) : [];
    const folders = stored.filter((entry) => entry.isDirectory()).map(({ name }) => name);
    return [...ofSessions, ...folders.filter((bundle) => this.#runningCallers(bundle).length > 0)];
  }

  #runningCallers(bundle: string): number[] {
    return (readIfThere(this.#callersFile(bundle))?.toString().split(" ") ?? []).map(Number).filter(isRunning);
  }

  #callersFile(bundle: string): string {
    return join(this.services.workspace.bundleFolder(bundle), "callers");
  }
}
