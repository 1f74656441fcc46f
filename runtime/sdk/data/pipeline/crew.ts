import { availableParallelism } from "node:os";
import { encodeValue } from "../../../io/value-writer";
import { isClass } from "../../../protocol/classes";
import { troupeError } from "../../../protocol/errors";
import type { StageInfo } from "../../../protocol/pipeline";
import { SystemMethod } from "../../../protocol/system-methods";
import { type CodeRef, targetName } from "../../../protocol/target";
import type { Route } from "../../calls/call";
import { invocationOf, invoke } from "../../calls/invoke";
import type { Client } from "../../client";
import { type Pool, poolSettings } from "../../pool/pool";
import { originOf, resolveTarget } from "../../targets";
import type { ErrorOptions } from "../options";
import type { Transform } from "./plan";
import { Scheduler } from "./scheduler";
import { type Perform, Stage } from "./stage";
import { StepFunctions } from "./step-functions";
import { type Ending, type Outcome, runTask, type Step, type Task } from "./task";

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
  readonly ending: Ending;
}

const DEFAULT_BATCH_SIZE = 1024;
const DEFAULT_RETRIES = 3;
/** Reading less than this takes no longer than starting a worker. */
const WORTH_A_WORKER_BYTES = 4 * 2 ** 20;
/** A model is loaded once, however large it is and however long its stage waits. */
const ACTOR_LIMITS = { maxMemoryMb: 2e6, idleTimeoutS: 2e6 };
const KEY = `${process.pid}.stage`;

/** The processes that one run of a pipeline works with, and which of its steps run together in which of them. */
export class Crew {
  readonly scheduler = new Scheduler(availableParallelism());
  readonly stages: Stage[] = [];
  readonly placed = new Map<string, Placed>();

  readonly #actorPools: Pool[] = [];
  readonly #functions = new StepFunctions<Step>(({ id }) => {
    const { work, options } = (this.placed.get(id) as Placed).transform;
    return Promise.resolve({ work, args: () => options.args ?? [] });
  });

  constructor(
    private readonly client: Client,
    private readonly namespace: string,
    private readonly runId: string,
  ) {}

  async place(transform: Transform, defaults: ErrorOptions, signal: AbortSignal): Promise<Placed> {
    const { kind, work, options } = transform;
    const isClosure = typeof work === "function" && !originOf(work);
    const code = isClosure
      ? undefined
      : await this.client.control.request("pool.freeze", { target: resolveTarget(work, this.client.workspace.root) });
    const name = code ? targetName(code) : (work as { name: string }).name || kind;
    const hasClass =
      typeof work === "function" ? isClass(work) : await this.#ask(this.#pool(0), code as CodeRef, signal);
    if (options.args && !hasClass)
      throw troupeError("INVALID_ARGUMENT", `"args" are for a class's constructor, and ${name} is a function.`);
    const { cpus = 0 } = options;
    if (cpus > availableParallelism())
      throw troupeError(
        "INVALID_ARGUMENT",
        `${name} asks for ${cpus} CPUs, and this machine has ${availableParallelism()}. Ask for fewer.`,
      );

    const { onError = defaults.onError, retries = options.onError ? undefined : defaults.retries } = options;
    const step: Step = {
      ...{ id: `${this.runId}.${this.placed.size}`, kind, name, code },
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
      const idlePlace = ending !== "rows" && (inputBytes ?? 0) > WORTH_A_WORKER_BYTES ? "pool" : "caller";
      const { place = idlePlace, transform } = group[0] ?? {};
      const { concurrency, cpus } = sizeOf(place, transform);
      const steps = group.map(({ step }) => step);
      const names = [
        index === 0 && inputBytes !== undefined && "read",
        ...steps.map(({ name }) => name),
        isLast && typeof ending === "object" && "write",
      ];
      const lane = this.scheduler.addLane(concurrency, cpus);
      const perform = place === "caller" ? this.#performHere : this.#performer(place, this.scheduler.capacityOf(lane));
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

  /** Runs the classes' `onStop` once all rows are through. A throw fails the run, since it may be a flush that failed. */
  async finish(signal: AbortSignal): Promise<void> {
    const routes = this.#actorPools.flatMap((pool) => pool.routesToEach());
    const stop = (route: Route): Promise<unknown> =>
      invoke(invocationOf(route, KEY, { signal }), SystemMethod.stage, ["stop"]);
    await Promise.all([this.#functions.stop(), ...routes.map(stop)]);
  }

  /** Ends the classes' instances, after any clean-up that is still due. The pool's workers stay for what comes next. */
  async dismiss(): Promise<void> {
    await Promise.all([
      this.#functions.stop().catch((error: unknown) => console.error(error)),
      ...this.#actorPools.map((pool) => pool.close()),
    ]);
  }

  readonly #performHere: Perform = (task, signal) => runTask(task, this.#functions, signal);

  #performer(place: "pool" | "actors", capacity: number): Perform {
    const pool =
      place === "pool"
        ? this.#pool(capacity)
        : this.client.ownPool(poolSettings(this.namespace, { ...ACTOR_LIMITS, maxWorkers: capacity }));
    if (place === "actors") this.#actorPools.push(pool);
    return async (task, signal) => (await this.#ask(pool, task, signal)) as Outcome;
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
  const [first, second] = [a.transform.options, b.transform.options];
  return (
    a.place === b.place &&
    a.place !== "actors" &&
    first.concurrency === second.concurrency &&
    first.cpus === second.cpus
  );
}

/** A closure may keep state, so by default it sees its rows one block at a time, in order. */
function sizeOf(place: StageInfo["place"], transform: Transform | undefined): { concurrency: number; cpus: number } {
  const { concurrency, cpus } = transform?.options ?? {};
  if (place === "caller") return { concurrency: concurrency ?? 1, cpus: 0 };
  const machine = availableParallelism();
  return {
    concurrency: concurrency ?? (cpus === 0 ? machine : Infinity),
    cpus: cpus ?? Math.min(1, machine / (concurrency ?? 1)),
  };
}
