import { availableParallelism } from "node:os";
import { isClass } from "../../contracts/actors/classes";
import { fits, GIB, type Resources, resourcesOf } from "../../contracts/cluster/resources";
import { LOCAL } from "../../contracts/cluster/status";
import type { StageInfo } from "../../contracts/data/status";
import { troupeError } from "../../contracts/errors/errors";
import type { ErrorOptions, RunOptions } from "../../contracts/options/types";
import { SystemMethod } from "../../contracts/system-methods";
import { type CodeRef, targetName } from "../../contracts/target";
import { encodeValue } from "../../contracts/values/value-writer";
import type { Route } from "../../rpc/call";
import { invocationOf, invoke } from "../../rpc/invoke";
import type { Client } from "../../sdk/client";
import { type Pool, poolSettings } from "../../sdk/pool/pool";
import { originOf, resolveTarget } from "../../sdk/targets";
import { PipelineResources } from "../autoscaling/pipeline-resources";
import type { Transform } from "../plan";
import { withoutSharedFiles } from "./remote-reading";
import { type Lane, Scheduler } from "./scheduler";
import { type Perform, Stage } from "./stage";
import { StepFunctions } from "./step-functions";
import { runTask, type Step, type Task, type TaskOutput, type TaskResult } from "./task";

/** A transform whose code has been frozen, and of which it is known where it runs. */
export interface Placed {
  readonly step: Step;
  readonly place: StageInfo["place"];
  readonly transform: Transform;
}

/** What lies at the two ends of a run of transforms. */
export interface Ends {
  /** The size of the files that are read, if any are. */
  readonly inputBytes: number | undefined;
  readonly skipsBroken: boolean;
  readonly ending: TaskOutput;
}

const DEFAULT_BATCH_SIZE = 1024;
const DEFAULT_RETRIES = 3;
/** Reading less than this takes no longer than starting a worker. */
const WORTH_A_WORKER_BYTES = 4 * 2 ** 20;
/** A model is loaded once, however large it is and however long its stage waits. */
const ACTOR_LIMITS = { maxMemoryMb: 2e6, idleTimeoutS: 2e6 };
const MAX_CLUSTER_WORKERS = 10_000;
const KEY = `${process.pid}.stage`;

/** The processes that one run of a pipeline works with, and which of its steps run together in which of them. */
export class StagePlanner {
  readonly scheduler = new Scheduler();
  readonly stages: Stage[] = [];
  readonly placed = new Map<string, Placed>();

  readonly #resources: PipelineResources;
  readonly #actorPools: Pool[] = [];
  readonly #ownPools: Pool[] = [];
  readonly #functions = new StepFunctions<Step>(({ id }) => {
    const { work, options } = (this.placed.get(id) as Placed).transform;
    return Promise.resolve({ work, args: () => options.args ?? [] });
  });

  constructor(
    private readonly client: Client,
    private readonly namespace: string,
    private readonly runId: string,
    options: RunOptions,
  ) {
    this.#resources = new PipelineResources(client.control, this.scheduler, runId, options);
  }

  async place(transform: Transform, defaults: ErrorOptions, signal: AbortSignal): Promise<Placed> {
    const { kind, work, options } = transform;
    const isClosure = typeof work === "function" && !originOf(work);
    const code = isClosure
      ? undefined
      : await this.client.control.request("pool.freeze", { target: resolveTarget(work, this.client.workspace.root) });
    const name = code ? targetName(code) : (work as { name: string }).name || kind;
    const hasClass =
      typeof work === "function" ? isClass(work) : await this.#ask(this.#pool(0), code as CodeRef, signal);
    if (options.args && !hasClass) {
      throw troupeError("INVALID_ARGUMENT", `"args" are for a class's constructor, and ${name} is a function.`);
    }
    if (!code && (options.gpus || options.memoryGb)) {
      throw troupeError(
        "INVALID_ARGUMENT",
        `${name} is a closure, which runs in this process and reserves nothing. Export it.`,
      );
    }

    const { onError = defaults.onError, retries = options.onError ? undefined : defaults.retries } = options;
    const step: Step = {
      id: `${this.runId}.${this.placed.size}`,
      kind,
      name,
      code,
      args: code && hasClass ? encodeValue(options.args ?? [], "args") : undefined,
      batchSize: kind === "mapBatches" ? (options.batchSize ?? DEFAULT_BATCH_SIZE) : 1,
      format: options.format ?? "rows",
      skips: onError === "skip",
      retries: retries ?? (onError === "retry" ? DEFAULT_RETRIES : 0),
    };
    const placed = { step, transform, place: !code ? "caller" : hasClass ? "actors" : "pool" } as const;
    this.placed.set(step.id, placed);
    return placed;
  }

  /** Refuses a pipeline whose stages could never all have a worker. */
  async admit(): Promise<void> {
    const all = [...this.placed.values()];
    const { cluster } = this.#resources;
    const stages = all
      .filter((placed, index) => placed.place !== "caller" && !(index > 0 && canFuse(all[index - 1] as Placed, placed)))
      .map(({ step, place, transform }) => ({
        subject: step.name,
        needs: sizeOf(place, transform, cluster === LOCAL).needs,
      }));
    const isModest = stages.every(({ needs }) => fits(needs, { CPU: availableParallelism() }));
    if (cluster !== LOCAL || !isModest) await this.client.control.request("cluster.admit", { cluster, stages });
  }

  /** Fuses neighbours that can share a process. Reading and writing join the steps beside them. */
  stagesFor(transforms: readonly Placed[], { inputBytes, skipsBroken, ending }: Ends): Stage[] {
    const groups: Placed[][] = [];
    for (const placed of transforms) {
      const last = groups.at(-1);
      if (last?.[0] && canFuse(last[0], placed)) last.push(placed);
      else groups.push([placed]);
    }
    if (groups.length === 0) groups.push([]);

    const stages = groups.map((group, index) => {
      const isLast = index === groups.length - 1;
      const isLocal = this.#resources.cluster === LOCAL;
      const idlePlace = isLocal && ending !== "rows" && (inputBytes ?? 0) > WORTH_A_WORKER_BYTES ? "pool" : "caller";
      const { place = idlePlace, transform } = group[0] ?? {};
      const { concurrency, needs } = sizeOf(place, transform, isLocal);
      const steps = group.map(({ step }) => step);
      const names = [
        index === 0 && inputBytes !== undefined && "read",
        ...steps.map(({ name }) => name),
        isLast && typeof ending === "object" && "write",
      ];
      const lane = this.scheduler.addLane(concurrency, needs);
      const perform = place === "caller" ? this.#performHere : this.#performer(place, lane);
      const spec = {
        name: names.filter(Boolean).join(" → "),
        ending: isLast ? ending : "rows",
        performHere: this.#performHere,
      } as const;
      return new Stage({ ...spec, place, steps, skipsBroken, lane, perform }, this.scheduler);
    });
    this.stages.push(...stages);
    return stages;
  }

  /** All stages have been made. One that runs only in this process takes no share of anything. */
  start(): void {
    if (this.stages.some(({ spec }) => spec.place !== "caller")) this.#resources.start();
  }

  /** Runs the classes' `onStop` once all rows are through. A throw fails the run, since it may be a flush that failed. */
  async finish(signal: AbortSignal): Promise<void> {
    const routes = this.#actorPools.flatMap((pool) => pool.routesToEach());
    const stop = (route: Route): Promise<unknown> =>
      invoke(invocationOf(route, KEY, { signal }), SystemMethod.stage, ["stop"]);
    await Promise.all([this.#functions.stop(), ...routes.map(stop)]);
  }

  /** Ends the classes' instances, after any clean-up that is still due. The pool's workers stay for what comes next. */
  async dismiss(): Promise<void> {
    this.#resources.stop();
    await Promise.all([
      this.#functions.stop().catch((error: unknown) => console.error(error)),
      ...this.#ownPools.map((pool) => pool.close()),
    ]);
  }

  readonly #performHere: Perform = (task, signal) => runTask(task, this.#functions, signal);

  #performer(kind: "pool" | "actors", { concurrency, needs }: Lane): Perform {
    const { cluster } = this.#resources;
    const place = cluster !== LOCAL || needs.GPU || needs.memory ? { cluster, needs } : undefined;
    // The scheduler decides how many are at work. This only has to be no lower than that.
    const most = cluster === LOCAL ? Math.ceil(availableParallelism() / (needs.CPU ?? 1)) : MAX_CLUSTER_WORKERS;
    const maxWorkers = needs.CPU ? Math.min(concurrency, most) : concurrency;
    const memory = place && { maxMemoryMb: needs.memory ? (1024 * needs.memory) / GIB : ACTOR_LIMITS.maxMemoryMb };
    const limits = { ...memory, ...(kind === "actors" && ACTOR_LIMITS), maxWorkers, place };
    const isOwn = kind === "actors" || place !== undefined;
    const pool = isOwn ? this.client.ownPool(poolSettings(this.namespace, limits)) : this.#pool(maxWorkers);
    if (isOwn) this.#ownPools.push(pool);
    if (kind === "actors") this.#actorPools.push(pool);
    const perform: Perform = async (task, signal) => (await this.#ask(pool, task, signal)) as TaskResult;
    return cluster === LOCAL ? perform : withoutSharedFiles(perform, this.#performHere);
  }

  /** The pool that `remote` uses, unless a stage needs a larger one. */
  #pool(capacity: number): Pool {
    return this.client.pool(poolSettings(this.namespace, { maxWorkers: Math.max(capacity, availableParallelism()) }));
  }

  #ask(pool: Pool, request: Task | CodeRef, signal: AbortSignal): Promise<unknown> {
    pool.define(KEY, undefined);
    return invoke(
      invocationOf(pool, KEY, { signal }, (call) => pool.admit(call)),
      SystemMethod.stage,
      [request],
    );
  }
}

function canFuse(a: Placed, b: Placed): boolean {
  const first = a.transform.options;
  const second = b.transform.options;
  return (
    a.place === b.place &&
    a.place !== "actors" &&
    (["concurrency", "cpus", "gpus", "memoryGb"] as const).every((key) => first[key] === second[key])
  );
}

/** A closure may keep state, so by default it sees its rows one block at a time, in order. */
function sizeOf(
  place: StageInfo["place"],
  transform: Transform | undefined,
  isLocal: boolean,
): { concurrency: number; needs: Resources } {
  const { concurrency, cpus, gpus, memoryGb } = transform?.options ?? {};
  if (place === "caller") return { concurrency: concurrency ?? 1, needs: {} };
  const machine = availableParallelism();
  return {
    concurrency: concurrency ?? (cpus === 0 ? machine : Infinity),
    needs: resourcesOf({ cpus: cpus ?? (isLocal ? Math.min(1, machine / (concurrency ?? 1)) : 1), gpus, memoryGb }),
  };
}
