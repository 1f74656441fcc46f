import { existsSync, readdirSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { ignore } from "../../base/deferred";
import { isRunning } from "../../base/is-running";
import { readIfThere } from "../../base/read-if-there";
import { LOCAL } from "../../contracts/cluster/status";
import type { Params } from "../../contracts/control";
import type { ActorLocation } from "../../contracts/routing";
import { POOL_ADDRESS } from "../../contracts/system-methods";
import type { CodeRef, TargetRef } from "../../contracts/target";
import { learnSecrets } from "../../storage/known-secrets";
import type { SupervisedActor } from "../actors/supervised-actor";
import type { Session } from "../control/session";
import { pipelineLog } from "../data/pipeline-logs";
import { POOL_LOG } from "../logs";
import type { Services } from "../services";
import type { WorkerEnvironment } from "../workers/environment";
import { PoolLogWriter } from "./pool-log-writer";

/** How long the instances of a pipeline's class get for their `onStop`. */
const ON_STOP_LIMIT_MS = 20_000;

/**
 * Leases workers to callers, for their parallel functions and pipeline stages.
 *
 * A pool belongs to its caller, and the runtime only starts and ends the workers. That way the workers have the caller's
 * environment, and the queue of calls stays in the caller and needs no relay. A leased worker is never restarted, and
 * ends with the connection that asked for it.
 */
export class PoolLeases {
  /** By the id that the caller chose. */
  readonly #workers = new Map<string, SupervisedActor>();
  /** The hashes of the bundles that each connection has frozen. */
  readonly #bundles = new Map<Session, Set<string>>();

  constructor(private readonly services: Services) {}

  /** Bundles a target, and keeps the bundle from being removed for as long as the caller runs. */
  async freeze(target: TargetRef, session: Session): Promise<CodeRef> {
    const code = await this.services.bundler.freeze(target);
    if (!this.#bundles.has(session)) {
      this.#bundles.set(session, new Set());
      session.own(() => this.#bundles.delete(session));
    }
    this.#bundles.get(session)?.add(code.bundle);
    const callerPids = new Set([...this.#runningCallers(code.bundle), session.pid]);
    await writeFile(this.#callersFile(code.bundle), [...callerPids].join(" ")).catch(ignore);
    return code;
  }

  /** Starts a worker and waits until it takes calls. With `onlyIfFree`, gives `null` if there is one for each CPU. */
  async lease(request: Params<"pool.lease">, session: Session): Promise<ActorLocation | null> {
    const { id, maxMemoryMb, onlyIfFree, place: stageNeed } = request;
    if (onlyIfFree && this.#workers.size >= availableParallelism()) return null;
    const { supervisor, logs } = this.services;
    const worker = supervisor.start({
      id,
      subject: stageNeed ? "A stage's worker" : "The pool worker",
      title: stageNeed ? undefined : "Pool worker",
      row: POOL_LOG,
      host: { role: "pool", address: POOL_ADDRESS, maxMemoryMb },
      environment: this.#environmentFor(request),
      resourceNeed: stageNeed && { ...stageNeed, holder: "stage" },
      shared: false,
      log: POOL_LOG,
      openWorkerLog: () => new PoolLogWriter(logs.open(POOL_LOG), (runId) => logs.open(pipelineLog(runId))),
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

  /** An orderly release lets the worker clean up. Any other is for a worker whose call has ignored its cancellation. */
  async release({ id, isOrderly }: Params<"pool.release">): Promise<void> {
    if (isOrderly) {
      await this.#workers.get(id)?.stop("leaving", ON_STOP_LIMIT_MS);
      return;
    }
    // A call that has timed out may only be waiting at a breakpoint.
    await this.#workers.get(id)?.worker?.untilNotDebugged();
    await this.#workers.get(id)?.kill("it was ended because a call that had been cancelled did not stop.");
  }

  /**
   * A caller keeps to the version of the code that it began with, and may outlive this runtime. So the callers' process
   * ids are written beside each bundle, and a bundle also counts as in use while any of those processes runs.
   */
  bundlesInUse(): string[] {
    const ofSessions = [...this.#bundles.values()].flatMap((bundles) => [...bundles]);
    const folder = this.services.workspace.path("bundles");
    const entries = existsSync(folder) ? readdirSync(folder, { withFileTypes: true }) : [];
    const stored = entries.filter((entry) => entry.isDirectory()).map(({ name }) => name);
    return [...ofSessions, ...stored.filter((bundle) => this.#runningCallers(bundle).length > 0)];
  }

  /** A worker gets all of its caller's variables, except on Ray, where it gets only those that the settings list. */
  #environmentFor({ cwd, env, fileEnv = {}, place }: Params<"pool.lease">): WorkerEnvironment {
    const cluster = place?.cluster ?? LOCAL;
    const engine = cluster === LOCAL ? undefined : this.services.clusters.get(cluster).engine;
    learnSecrets(fileEnv, { all: true });
    if (engine?.config.type !== "ray") return { caller: { cwd, env: { ...env, ...fileEnv } } };
    return { caller: { cwd, env: { ...engine.passableVariables(env), ...fileEnv }, isPartial: true } };
  }

  #runningCallers(bundle: string): number[] {
    const pids = readIfThere(this.#callersFile(bundle))?.toString().split(" ") ?? [];
    return pids.map(Number).filter(isRunning);
  }

  #callersFile(bundle: string): string {
    return join(this.services.workspace.bundleFolder(bundle), "callers");
  }
}
